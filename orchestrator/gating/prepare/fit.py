"""Does a stored result hold for another tree? Its key goes by the user's claims, and this by what was seen read."""

import posixpath
from dataclasses import dataclass
from functools import cache

from sqlalchemy.orm import Session

from orchestrator.contract import reads
from orchestrator.contract.plan import Doubt
from orchestrator.contract.reads import Changes, Reads
from orchestrator.evidence import queries
from orchestrator.evidence.models import Cell
from orchestrator.source.git import GitError, TreeId
from orchestrator.source.reach import Survey
from orchestrator.source.reach.view import is_within

_MOST_NAMES_SEARCHED = 500


@dataclass(frozen=True)
class Fit:
    ruled_out: str = ""
    """Why it does not hold."""
    doubt: Doubt | None = None
    """A new build can tell whether it holds."""

    @property
    def is_sure(self) -> bool:
        return not self.ruled_out and not self.doubt


class Fitter:
    def __init__(self, session: Session, survey: Survey) -> None:
        self._session, self._survey, self._repo = session, survey, survey.repo
        self.changes = cache(self._changes)
        self._files_naming = cache(self._search)

    def by_sources(self, cell: Cell, tree: TreeId) -> Fit:
        """`cell` has an attempt, and the source key that this tree would give it."""
        assert cell.attempt
        if cell.tree == tree:
            return Fit()
        if (changes := self.changes(cell.tree, tree)) is None:
            return Fit("the mirror no longer has the tree that it ran on")
        if reason := self._touches_the_job(cell, tree, changes):
            return Fit(reason)
        built = cell.build.attempt if cell.build else None
        seen = queries.reads_of(self._session, built)
        if seen and (opened := reads.opened(seen, changes)):
            return Fit(f"the build reads {opened[0]}, which has changed")
        unseen_use = seen and self._used_unseen(cell, tree, changes, seen)
        # A failure may be for want of a file, and a file that is missing cannot be seen opened.
        lacked = cell.attempt.outcome == "failed" and changes["added_or_removed"]
        if seen and not (unseen_use or lacked or reads.listed(seen, changes)):
            return Fit()
        if lacked:
            return Fit(f"it failed, and {lacked[0]} has come or gone since")
        return Fit(doubt=Doubt(changes=changes, outputs=_outputs(cell), same_outputs=bool(unseen_use)))

    def by_objects(self, cell: Cell, tree: TreeId) -> Fit:
        """Equal objects are not enough: all else that the job took from the build must be equal too."""
        changes = self.changes(cell.tree, tree)
        if changes is None or not _outputs(cell):
            return Fit("nothing shows what else the build gave it")
        if reason := self._touches_the_job(cell, tree, changes):
            return Fit(reason)
        return Fit(doubt=Doubt(changes=reads.parse_changes(""), outputs=_outputs(cell), same_outputs=True))

    def _touches_the_job(self, cell: Cell, tree: TreeId, changes: Changes) -> str:
        assert cell.attempt
        if cell.is_build:
            return ""
        seen = queries.reads_of(self._session, cell.attempt)
        if not seen:
            # Release 0.1.0 observed nothing, and nothing shows that its results are unsound.
            return "" if _is_from_0_1(cell) else "what the job read could not be observed"
        touched = reads.opened(seen, changes) or reads.listed(seen, changes)
        touched = touched or self._used_unseen(cell, tree, changes, seen)
        return f"the job reads {touched[0]}, which has changed" if touched else ""

    def _used_unseen(self, cell: Cell, tree: TreeId, changes: Changes, seen: Reads) -> list[str]:
        """Changes that no open would show: a link to what was read, or a path that something read may look for."""
        used = []
        for link in changes["links"]:
            real = self._survey.view(TreeId(cell.tree), cell.target).tree.follow(link).real
            if real is None or any(is_within(path, [real]) for path in (*seen["files"], *seen["folders"])):
                used.append(link)
        come_or_gone = changes["added_or_removed"]
        if used or not come_or_gone:
            return used
        names = tuple(sorted({posixpath.basename(path) for path in come_or_gone}))
        commands = "\n".join(cell.conditions.get(key, "") for key in ("target.build.run", "job.run", "profile.serve"))
        if len(names) > _MOST_NAMES_SEARCHED or any(name in commands for name in names):
            return come_or_gone
        return come_or_gone if seen["files"] and self._files_naming(tree, names) & set(seen["files"]) else []

    def _changes(self, before: str, after: str) -> Changes | None:
        try:
            output = self._repo.call(*reads.DIFF_COMMAND, before, after).stdout
        except GitError:
            return None
        return reads.parse_changes(output.decode(errors="surrogateescape"))

    def _search(self, tree: TreeId, names: tuple[str, ...]) -> set[str]:
        patterns = [word for name in names for word in ("-e", name)]
        found = self._repo.text("grep", "-lzIwF", *patterns, tree, ok=(0, 1))
        return {entry.partition(":")[2] for entry in found.split("\0")}


def _is_from_0_1(cell: Cell) -> bool:
    run = cell.attempt.run if cell.attempt else None
    return bool(run and not run.gate.jobs_digest)


def _outputs(cell: Cell) -> dict[str, str]:
    assert cell.attempt
    return cell.attempt.result.outputs or cell.attempt.result.artifacts
