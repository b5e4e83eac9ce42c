"""What came before a stack: the states of its base that have results, and the parts of it that have passed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.evidence.queries import StoredState
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.git import CommitId, Repo, TreeId
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.merging import Merged, merge
from orchestrator.source.stack.model import Stack, lone_commit

_ANCESTORS_SEARCHED = 5000
_LANDED_STACKS_TRIED = 8
_PARTS_TRIED = 2


@dataclass(frozen=True)
class State:
    """A stack that can be measured again, with the result that it had."""

    stack: Stack
    cell: Cell
    attempt: Attempt
    is_part: bool = False
    """Some of the stack's own PRs on today's base, as against an earlier base."""

    @property
    def how(self) -> str:
        return "the longest part of the stack that has passed" if self.is_part else "an earlier base"


class Earlier:
    def __init__(self, session: Session, repo: Repo, stack: Stack) -> None:
        self._session, self._repo, self._stack = session, repo, stack
        self._landed: dict[CommitId, bool] = {}
        self._part = cache(self._merge)

    def passes(self, spec: StepSpec) -> Iterator[State]:
        """The parts of the stack that have passed this step, longest first; then the nearest ancestor that has."""
        rows = [row for row in self._rows(spec) if row.passed or row.accepted]
        yield from self._parts([row for row in rows if row.role == "candidate"])
        for row in self._ancestors(rows):
            if row.tree != self._stack.base_tree:
                yield self._state(row)
                return

    def last_good_state(self, spec: StepSpec, judged: Cell | None = None) -> State | None:
        """The last state of a bare base that passed or was accepted. `judged` is the cell that asks.

        A stack passes against its own base, however far that has fallen. So once landed, it counts only if it also
        holds against the good state before it.
        """
        chain: list[State] = []
        for row in self._ancestors(
            [row for row in self._rows(spec) if row.accepted or not judged or row.cell_id != judged.id]
        ):
            state = self._state(row)
            if state.attempt.is_reference_for(spec.expect):
                chain.append(state)
                if _passed_as_a_base(state.cell):
                    break
        if not chain:
            return None
        good = chain.pop()
        for state in reversed(chain):
            if (has_passed(state.cell) or not has_passed(good.cell)) and _follows(state, good, spec):
                good = state
        return good

    def _rows(self, spec: StepSpec) -> list[StoredState]:
        return queries.recent_states(self._session, spec.target, spec.job_name, spec.profile_name)

    def _parts(self, rows: list[StoredState]) -> Iterator[State]:
        ours = {pr.head for pr in self._stack.merged}
        parts: dict[frozenset[CommitId], Cell] = {}
        names = {str(pr.number or pr.branch) for pr in self._stack.prs}
        newest_of_each = {row.commit: row for row in reversed(rows)}
        for row in sorted(newest_of_each.values(), reverse=True):
            theirs = {word.partition("@")[0] for word in row.spec.split("+")[1:]}
            if row.commit not in (row.base, self._stack.commit) and theirs <= names and row.base in self._ages:
                cell = self._session.get_one(Cell, row.cell_id)
                heads = frozenset(pr.head for pr in cell.gate.stack.merged) if cell.gate else frozenset()
                if heads < ours:
                    parts.setdefault(heads, cell)
        by_length = sorted(parts, key=len, reverse=True)
        # The shortest too, or a stack that grows PR by PR could lose a little with each.
        for heads in dict.fromkeys([*by_length[:_PARTS_TRIED], *by_length[-1:]]):
            part, cell = self._part(heads), parts[heads]
            if cell.attempt and not part.conflicts:
                yield State(part, cell, cell.attempt, is_part=True)

    def _merge(self, heads: frozenset[CommitId]) -> Stack:
        return restack(self._repo, self._stack, [pr for pr in self._stack.prs if pr.head in heads])

    def _ancestors(self, rows: list[StoredState]) -> Iterator[StoredState]:
        """Nearest first. By tree, not by commit, since a squash merge keeps only the tree."""
        if not rows:
            return
        ages = self._ages
        placed = [(age, row) for row in rows if (age := self._age_of(row)) is not None]
        tried: set[CommitId] = set()
        for _, row in sorted(placed, key=lambda pair: (pair[0], -pair[1].cell_id)):
            if row.tree not in ages and len(tried) < _LANDED_STACKS_TRIED:
                tried.add(row.commit)
            if row.tree in ages or (row.commit in tried and self._has_landed(row.commit)):
                yield row

    def _age_of(self, row: StoredState) -> float | None:
        """How far back it stands in the base's history, if it may be there. A revert brings an old tree back."""
        ages = self._ages
        if row.commit in ages:
            return ages[row.commit]
        if row.base not in ages:
            return ages.get(row.tree)
        since_its_base = [age for age in self._ages_of_trees.get(row.tree, ()) if age <= ages[row.base]]
        # A stack that landed after other commits has a tree of its own, and stands just after its base.
        may_have_landed = row.passed and row.tree not in ages and row.base != self._stack.base
        return max(since_its_base, default=ages[row.base] - 0.5 if may_have_landed else None)

    def _state(self, row: StoredState) -> State:
        cell = self._session.get_one(Cell, row.cell_id)
        assert cell.attempt
        commit = CommitId(self._history[self._ages[row.tree]][0]) if row.tree in self._ages else row.commit
        name = f"{row.spec}@{row.commit[:7]}" if row.spec == self._stack.base_name else row.spec
        return State(lone_commit(name, commit, TreeId(row.tree)), cell, cell.attempt)

    def _has_landed(self, commit: CommitId) -> bool:
        if commit not in self._landed:
            repo, stack = self._repo, self._stack
            in_mirror = commit != stack.commit and repo.commit(commit)
            self._landed[commit] = bool(in_mirror) and merge(repo, stack.base, commit) == Merged(stack.base_tree, [])
        return self._landed[commit]

    @cached_property
    def _history(self) -> list[list[str]]:
        """The commit and tree of each ancestor of the base, newest first."""
        return _history_of(self._repo, self._stack.base)

    @cached_property
    def _ages_of_trees(self) -> dict[str, list[int]]:
        ages: dict[str, list[int]] = {}
        for age, (_, tree) in enumerate(self._history):
            ages.setdefault(tree, []).append(age)
        return ages

    @cached_property
    def _ages(self) -> dict[str, int]:
        return {name: age for age, names in reversed(list(enumerate(self._history))) for name in names}


@lru_cache(maxsize=2)
def _history_of(repo: Repo, commit: CommitId) -> list[list[str]]:
    log = repo.text("log", "--date-order", "--format=%H %T", f"-{_ANCESTORS_SEARCHED}", commit)
    return [line.split() for line in log.splitlines()]


def has_passed(cell: Cell) -> bool:
    return cell.role == "candidate" and bool(cell.status == "pass" or cell.acceptance)


def _passed_as_a_base(cell: Cell) -> bool:
    gate = cell.gate
    return bool(gate and has_passed(cell) and gate.stack.is_bare and (cell.acceptance or not gate.options.against))


def _follows(state: State, good: State, spec: StepSpec) -> bool:
    ours, theirs = state.attempt, good.attempt
    same_series = ours.series == theirs.series
    comparison = ours.compared_with(theirs, spec.expect, spec.keeps_tests)
    confirmed = {ratio["metric"] for ratio in state.cell.reference_facts.get("speeds", [])}
    if same_series and (comparison.regressions.keys() - confirmed or comparison.lopsided):
        return False
    same_host = ours.shares_host_with(theirs) or not limits.speed_metrics(spec.expect)
    if same_series and same_host and not comparison.regressions and not ours.box_changes_since(theirs):
        return True
    # The two cannot be compared, or not by one start each, so it must have passed against that very state.
    gate = state.cell.gate
    return bool(gate and has_passed(state.cell) and not gate.against and gate.stack.base_tree == good.stack.tree)
