"""Choose what a gate's result is held against."""

from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.columns import ReferenceFacts
from orchestrator.evidence.models import Attempt
from orchestrator.plan.conditions import differences
from orchestrator.plan.planner import Planner
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.git import CommitId, TreeId
from orchestrator.source.stack.compose import base_of
from orchestrator.source.stack.merging import Merged, merge
from orchestrator.source.stack.model import Stack

_ANCESTORS_SEARCHED = 5000
_LANDED_STACKS_TRIED = 8


@dataclass(frozen=True)
class ReferenceChoice:
    stored: Attempt | None = None
    measure: Stack | None = None
    facts: ReferenceFacts = field(default_factory=ReferenceFacts)


class References:
    def __init__(self, session: Session, planner: Planner, stack: Stack, against: Stack | None, rerun: bool) -> None:
        self._session, self._planner = session, planner
        self._stack, self._against, self._rerun = stack, against, rerun
        self._landed: dict[CommitId, bool] = {}
        self._is_base = stack.tree == stack.base_tree

    def choose(self, spec: StepSpec) -> ReferenceChoice:
        assert spec.job
        decides_itself = spec.job.passes_on_exit_code and not limits.relative_metrics(spec.expect)
        if spec.job.compared_across_targets or (decides_itself and not spec.expect):
            return ReferenceChoice()
        if self._against:
            stored = None if self._rerun and not decides_itself else self._result_of(spec, self._against.tree)
            measure = None if stored or decides_itself else self._against
            return ReferenceChoice(
                stored, measure, {"spec": self._against.spec, "how": "as asked"} if stored or measure else {}
            )
        for way in (self._as_before, self._base, self._ancestor, self._imported):
            if (choice := way(spec)) and choice.stored and choice.stored.is_reference_for(spec.expect):
                return choice
        if limits.relative_metrics(spec.expect) and not limits.has_floor(spec.expect) and not self._is_base:
            return ReferenceChoice(measure=self._base_stack, facts={"spec": self._stack.base_name, "how": "the base"})
        checks = self._planner.config.settings.targets[spec.target].checks
        beside = {check.profile for check in checks if check.profile and check.profile != spec.profile_name}
        unlike = queries.newest_unlike(self._session, spec.target, spec.job_name, spec.series, beside)
        if not unlike:
            return ReferenceChoice()
        named = differences(spec.conditions, unlike.conditions) or [f"its profile was {unlike.profile}"]
        return ReferenceChoice(facts={"withheld": f"{unlike.spec} is not like for like: {'; '.join(named[:4])}"})

    def _result_of(self, spec: StepSpec, tree: TreeId) -> Attempt | None:
        stored = queries.whole_result(self._session, self._planner.source_key(spec, tree))
        return stored if stored and stored.is_reference_for(spec.expect) else None

    def _base(self, spec: StepSpec) -> ReferenceChoice | None:
        stored = None if self._is_base else self._result_of(spec, self._stack.base_tree)
        return ReferenceChoice(stored, facts={"spec": self._stack.base_name, "how": "the base"}) if stored else None

    def _as_before(self, spec: StepSpec) -> ReferenceChoice | None:
        """Where the target sees just the base, the base's newest result may be this very one, which proves nothing.

        Content that was judged before it landed, and a stack that was judged before, keep the reference they had.
        """
        key = self._planner.source_key(spec, self._stack.tree)
        if key != self._planner.source_key(spec, self._stack.base_tree):
            return None
        for cell in queries.judged_cells(self._session, key):
            if not cell.reference or cell.reference is cell.attempt:
                continue
            if cell.reference.source_key != key if self._is_base else cell.tree == self._stack.tree:
                return ReferenceChoice(
                    cell.reference, facts={"spec": cell.reference.spec, "how": f"as in gate {cell.gate_id}"}
                )
        return None

    def _ancestor(self, spec: StepSpec) -> ReferenceChoice | None:
        own_key = self._planner.source_key(spec, self._stack.tree) if self._is_base else None
        passes = [row for row in queries.recent_passes(self._session, spec.series) if row.source_key != own_key]
        if not passes:
            return None
        age = self._ages
        # By tree, not by commit: a squash merge keeps only the tree.
        nearest = min((row for row in passes if row.tree in age), key=lambda row: age[row.tree], default=None)
        limit = age[nearest.tree] if nearest else len(age)
        later = {
            row.tree: row for row in reversed(passes) if row.tree not in age and age.get(row.base, limit + 1) <= limit
        }
        recent = sorted(later.values(), key=lambda row: (age[row.base], -row.attempt_id))[:_LANDED_STACKS_TRIED]
        chosen = next((row for row in recent if self._has_landed(row.commit)), nearest)
        if not chosen:
            return None
        return ReferenceChoice(
            self._session.get(Attempt, chosen.attempt_id), facts={"spec": chosen.spec, "how": "an earlier base"}
        )

    def _imported(self, spec: StepSpec) -> ReferenceChoice | None:
        stored = queries.newest_import(self._session, spec.series)
        return ReferenceChoice(stored, facts={"spec": stored.spec, "how": "imported"}) if stored else None

    def _has_landed(self, commit: CommitId) -> bool:
        if commit not in self._landed:
            repo, stack = self._planner.repo, self._stack
            in_mirror = commit != stack.commit and repo.commit(commit)
            self._landed[commit] = bool(in_mirror) and merge(repo, stack.base, commit) == Merged(stack.base_tree, [])
        return self._landed[commit]

    @cached_property
    def _ages(self) -> dict[str, int]:
        """How far back each commit and tree of the base's history is."""
        history = self._planner.repo.text(
            "log", "--format=%H %T", f"-{_ANCESTORS_SEARCHED}", self._stack.base
        ).splitlines()
        return {name: age for age, line in reversed(list(enumerate(history))) for name in line.split()}

    @cached_property
    def _base_stack(self) -> Stack:
        return base_of(self._planner.repo, self._stack)
