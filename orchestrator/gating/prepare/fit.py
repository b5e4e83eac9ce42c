"""Does a stored result hold for another tree? Its key goes by the user's claims, and this by what was seen read."""

import posixpath
import re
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

_MOST_NAMES_SEARCHED = 200
_PROSE = (".md", ".rst")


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
        come_or_gone, links = changes["added_or_removed"], self._links_to_what_was_read(cell, changes, seen)
        if cell.attempt.outcome == "failed" and come_or_gone:
            return Fit(f"it failed, and {come_or_gone[0]} has come or gone since")
        named = seen and self._named(cell, tree, come_or_gone, seen["files"])
        # Looking for a file cannot be observed, so only a new build shows what one that came or went does.
        folders = {posixpath.dirname(path) for path in come_or_gone}
        only_prose = all(path in folders or path.endswith(_PROSE) for path in come_or_gone)
        if seen and only_prose and not (links or named or reads.listed(seen, changes)):
            return Fit()
        return Fit(doubt=Doubt(changes=changes, outputs=_outputs(cell), same_outputs=bool(links or named)))

    def by_objects(self, cell: Cell, tree: TreeId) -> Fit:
        """Equal objects are not enough: all else that the job took from the build must be equal too."""
        assert cell.attempt
        changes = self.changes(cell.tree, tree)
        if changes is None or not (cell.attempt.result.outputs or (_is_from_0_1(cell) and _outputs(cell))):
            return Fit("nothing shows what else the build gave it")
        # The kernels' sources have changed, and without its reads nothing tells the job's files from the build's.
        if (cell.attempt.reads_digest or not _is_from_0_1(cell)) and (
            reason := self._touches_the_job(cell, tree, changes)
        ):
            return Fit(reason)
        return Fit(doubt=Doubt(changes=reads.parse_changes(""), outputs=_outputs(cell), same_outputs=True))

    def _touches_the_job(self, cell: Cell, tree: TreeId, changes: Changes) -> str:
        if cell.is_build:
            return ""
        seen = queries.reads_of(self._session, cell.attempt)
        if not seen and not _is_from_0_1(cell):
            return "what the job read could not be observed"
        # Release 0.1.0 observed nothing. Its results stand unless a later run or the project's text says otherwise.
        seen = seen or queries.reads_of(self._session, queries.newest_whole(self._session, cell.series))
        if not seen:
            named = self._named(cell, tree, [*changes["edited"], *changes["added_or_removed"]], None)
            return f"the job may read {named[0]}, which has changed" if named else ""
        if opened := reads.opened(seen, changes) or self._links_to_what_was_read(cell, changes, seen):
            return f"the job reads {opened[0]}, which has changed"
        kinds_read = {posixpath.splitext(path)[1] for path in seen["files"]}
        prose = tuple(suffix for suffix in _PROSE if suffix not in kinds_read)
        if listed := [path for path in reads.listed(seen, changes) if not path.endswith(prose)]:
            return f"{listed[0]} has come or gone, in a folder that the job lists"
        named = self._named(cell, tree, changes["added_or_removed"], seen["files"])
        return f"{named[0]} has come or gone, and the job may look for it" if named else ""

    def _links_to_what_was_read(self, cell: Cell, changes: Changes, seen: Reads | None) -> list[str]:
        """Opening a link shows only as opening the file that it leads to."""
        read = (*seen["files"], *seen["folders"]) if seen else ()
        found = []
        for link in changes["links"] if read else ():
            real = self._survey.view(TreeId(cell.tree), cell.target).tree.follow(link).real
            if real is None or any(is_within(path, [real]) for path in read):
                found.append(link)
        return found

    def _named(self, cell: Cell, tree: TreeId, paths: list[str], among: list[str] | None) -> list[str]:
        """These paths, if the step's commands or one of those files spell any. With no list, any of the target's."""
        if not paths or len(paths) > _MOST_NAMES_SEARCHED:
            return paths
        keys = ("job.run", "profile.serve") if among is None else ("target.build.run", "job.run", "profile.serve")
        pattern = _spelling_of(paths)
        if re.search(pattern, "\n".join(cell.conditions.get(key, "") for key in keys), re.MULTILINE):
            return paths
        naming = self._files_naming(tree, pattern) if among != [] else set()
        counts = self._survey.view(tree, cell.target).sees if among is None else set(among).__contains__
        return paths if any(counts(path) and not path.endswith(_PROSE) for path in naming) else []

    def _changes(self, before: str, after: str) -> Changes | None:
        if before == after:
            return reads.parse_changes("")
        try:
            output = self._repo.call(*reads.DIFF_COMMAND, before, after).stdout
        except GitError:
            return None
        return reads.parse_changes(output.decode(errors="surrogateescape"))

    def _search(self, tree: TreeId, pattern: str) -> set[str]:
        found = self._repo.text("grep", "-lzIE", "-e", pattern, tree, ok=(0, 1))
        return {entry.partition(":")[2] for entry in found.split("\0") if entry}


def _spelling_of(paths: list[str]) -> str:
    """A pattern, for git and for Python, for a line that has one of these outside a comment.

    It may have the whole path, a file's name, or the folder followed by a variable or a glob. Unless the file is prose,
    the folder may also stand alone as a value, to be joined with a name elsewhere.
    """
    spellings = set()
    for path in paths:
        folder, name = posixpath.split(path)
        spellings.add(_literal(name) if "." in name else _literal(path if folder else f"{path}/"))
        if folder:
            spellings.add(f"{_literal(posixpath.basename(folder))}/[^ ]*[$*{{%]")
        if folder and not path.endswith(_PROSE):
            spellings.add(
                f"""(["'=]|cd )(\\./)?({_literal(folder)}|{_literal(posixpath.basename(folder))})/?(["'; )]|$)"""
            )
    return f"^([^#/]|/[^/#])*/?({'|'.join(sorted(spellings))})"


def _literal(text: str) -> str:
    return re.sub(r"([][.*+?^$(){}|\\])", r"\\\1", text.replace("\n", " "))


def _is_from_0_1(cell: Cell) -> bool:
    run = cell.attempt.run if cell.attempt else None
    return bool(run and not run.gate.jobs_digest)


def _outputs(cell: Cell) -> dict[str, str]:
    assert cell.attempt
    return cell.attempt.result.outputs or cell.attempt.result.artifacts
