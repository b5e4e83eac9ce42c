"""Find the stored results of a step that hold for a tree."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from sqlalchemy.orm import Session

from orchestrator.evidence import queries
from orchestrator.evidence.columns import Ruling, StoredFinding
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.gating.prepare.findings_cache import FindingsCache
from orchestrator.gating.prepare.fit import Fit, Fitter
from orchestrator.plan.conditions import differences
from orchestrator.plan.planner import Planner
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.git import TreeId

_MOST_TRIED = 20


@dataclass(frozen=True)
class Match:
    key: str
    """With the identity of the box that it ran on."""
    attempt: Attempt
    fit: Fit
    cells: list[Cell]
    """Those that it has answered."""

    @property
    def rulings(self) -> list[Ruling]:
        return [cell.ruling for cell in self.cells if cell.ruling]

    @property
    def is_void(self) -> bool:
        return any(ruling.get("void") for ruling in self.rulings)


class StoredResults:
    def __init__(self, session: Session, planner: Planner) -> None:
        self.session, self.planner = session, planner
        self.fitter = Fitter(session, planner.survey)
        self._answered = cache(lambda key: _by_attempt(queries.answered_cells(session, key)))

    @cached_property
    def findings_cache(self) -> FindingsCache:
        return FindingsCache(self.planner.config, self.planner.survey)

    def by_sources(self, source_key: str, tree: TreeId) -> Iterator[Match]:
        """Each attempt at this key, newest first, whether or not it fits."""
        for attempt, cells in self._answered(source_key)[:_MOST_TRIED]:
            cell = next((cell for cell in cells if cell.tree == tree), cells[0])
            yield Match(str(cell.key), attempt, self.fitter.by_sources(cell, tree), cells)

    def by_objects(self, kernel_free_key: str, tree: TreeId) -> Iterator[Match]:
        """The newest attempt with each set of objects."""
        newest: dict[str, tuple[Attempt, list[Cell]]] = {}
        for attempt, cells in _by_attempt(queries.cells_but_for_kernels(self.session, kernel_free_key)):
            if attempt.result.objects_key and attempt.result.stopped != "outlasted" and len(newest) < _MOST_TRIED:
                newest.setdefault(attempt.result.objects_key, (attempt, cells))
        for key, (attempt, cells) in newest.items():
            yield Match(key, attempt, self.fitter.by_objects(cells[0], tree), cells)

    def sure(self, source_key: str, tree: TreeId) -> list[Attempt]:
        """The attempts that hold with no new build, newest first."""
        return [match.attempt for match in self.by_sources(source_key, tree) if match.fit.is_sure and not match.is_void]

    def what_changed(self, spec: StepSpec, tree: TreeId) -> str | None:
        """The settings or files that set this step apart from its latest result."""
        last = queries.newest_cell(self.session, spec.target, spec.job_name, spec.profile_name)
        if not last:
            return None
        named = differences(spec.conditions, last.conditions)
        if not named and (changes := self.fitter.changes(last.tree, tree)):
            view = self.planner.survey.view(tree, spec.target)
            folders = {path.rpartition("/")[0] for path in changes["added_or_removed"]}
            paths = [path for path in (*changes["edited"], *changes["added_or_removed"]) if path not in folders]
            named = [f"{path} differs" for path in paths if view.sees(path)]
        more = f"; and {len(named) - 3} more" if named[3:] else ""
        return f"against gate {last.gate_id}, {'; '.join(named[:3]) or 'its settings differ'}{more}"

    def compiled_only(self, findings: list[StoredFinding], build: Cell | None, tree: TreeId) -> list[StoredFinding]:
        """Leave out the findings in files that a whole build of this target had, and did not open."""
        seen = queries.reads_of(self.session, build.attempt) if findings and build else None
        changes = self.fitter.changes(build.tree, tree) if build and seen else None
        if not seen or not changes:
            return findings
        possible = {*seen["files"], *changes["added_or_removed"], *changes["links"]}
        return [
            finding
            for finding in findings
            if finding["line"] is None or not possible.isdisjoint((finding["file"], finding["via"]))
        ]


def _by_attempt(cells: Iterable[Cell]) -> list[tuple[Attempt, list[Cell]]]:
    grouped: dict[Attempt, list[Cell]] = {}
    for cell in cells:
        assert cell.attempt
        grouped.setdefault(cell.attempt, []).append(cell)
    return sorted(grouped.items(), key=lambda pair: pair[0].order, reverse=True)
