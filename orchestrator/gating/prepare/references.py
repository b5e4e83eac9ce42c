"""Foresee each check's control, so that its box can stop early and needs no second visit.

The box's identity is not known yet. `gating/settle` makes the choice that counts.
"""

from dataclasses import dataclass, field

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.columns import ReferenceFacts
from orchestrator.evidence.models import Attempt
from orchestrator.gating.prepare.earlier import Earlier, has_passed
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.prepare.support import supports
from orchestrator.plan.conditions import differences
from orchestrator.plan.step_spec import StepSpec, build_spec
from orchestrator.source.stack.model import Stack

_HOURS_BEGIN_AT = 1800


def takes_hours(spec: StepSpec, seconds: float | None) -> bool:
    return spec.job is not None and max(spec.job.typical or 0, seconds or 0) >= _HOURS_BEGIN_AT


@dataclass(frozen=True)
class ReferenceChoice:
    stored: Attempt | None = None
    measure: Stack | None = None
    standby: Stack | None = None
    """To be measured only if the stack's own result leaves a doubt."""
    facts: ReferenceFacts = field(default_factory=ReferenceFacts)


class References:
    def __init__(self, results: StoredResults, stack: Stack, against: Stack | None, rerun: bool) -> None:
        self._results, self._session, self._planner = results, results.session, results.planner
        self._stack, self._against, self._rerun = stack, against, rerun
        self._earlier = Earlier(self._session, self._planner.repo, stack)

    def choose(self, spec: StepSpec) -> ReferenceChoice:
        assert spec.job
        if spec.job.compared_across_targets:
            return ReferenceChoice()
        wanted = bool(limits.relative_metrics(spec.expect)) or not spec.job.passes_on_exit_code
        if self._against:
            stored = None if self._rerun else self._result_of(spec, self._against, or_import=True)
            measure = self._against if wanted and not stored else None
            facts = ReferenceFacts(spec=self._against.spec, how="as asked") if stored or measure else ReferenceFacts()
            return ReferenceChoice(stored, measure, facts=facts)
        if not self._stack.is_bare:
            return self._for_a_stack(spec, wanted)
        if not wanted:
            return ReferenceChoice()
        state = self._earlier.last_good_state(spec)
        is_itself = state and state.cell.source_key == self._planner.source_key(spec, self._stack.tree)
        if state and state.attempt.series == spec.series and (has_passed(state.cell) or not is_itself):
            return ReferenceChoice(state.attempt, facts={"spec": state.cell.spec, "how": state.how})
        return self._import(spec) or ReferenceChoice(facts=withheld(self._results, spec))

    def _for_a_stack(self, spec: StepSpec, wanted: bool) -> ReferenceChoice:
        base = self._stack.base_alone
        facts = ReferenceFacts(spec=base.spec, how="the base")
        is_long = takes_hours(spec, queries.usual_seconds(self._session, spec.series))
        if self._planner.source_key(spec, base.tree) == self._planner.source_key(spec, self._stack.tree):
            return ReferenceChoice(facts=facts)
        standby = base if is_long else None
        if stored := self._result_of(spec, base):
            return ReferenceChoice(stored, standby=standby, facts=facts)
        if self._did_not_build(spec.target, base):
            return self._support(spec, None) or ReferenceChoice(facts=withheld(self._results, spec))
        if is_long and (support := self._support(spec, standby)):
            return support
        if not wanted or (is_long and all(map(limits.is_bounded, spec.expect.values()))):
            return ReferenceChoice(standby=standby, facts=withheld(self._results, spec))
        return ReferenceChoice(measure=base, facts=facts)

    def _result_of(self, spec: StepSpec, stack: Stack, or_import: bool = False) -> Attempt | None:
        key = self._planner.source_key(spec, stack.tree)
        for match in self._results.by_sources(key, stack.tree):
            if not match.fit.ruled_out and not match.is_void and is_valid_control(match.attempt, spec):
                return match.attempt
        return queries.linked_import(self._session, key) if or_import else None

    def _did_not_build(self, target: str, stack: Stack) -> bool:
        key = self._planner.source_key(build_spec(target, self._planner.target(target)), stack.tree)
        return any(attempt.outcome == "failed" for attempt in self._results.sure(key, stack.tree)[:1])

    def _support(self, spec: StepSpec, standby: Stack | None) -> ReferenceChoice | None:
        for support in supports(self._results, self._earlier, spec, self._stack.base_alone):
            if is_valid_control(support.attempt, spec):
                facts = ReferenceFacts(spec=support.spec, how=support.how, only_supports=True)
                return ReferenceChoice(support.attempt, standby=standby, facts=facts)
        return self._import(spec, standby)

    def _import(self, spec: StepSpec, standby: Stack | None = None) -> ReferenceChoice | None:
        stored = queries.newest_import(self._session, spec.series)
        if not stored or not stored.is_reference_for(spec.expect):
            return None
        return ReferenceChoice(
            stored, standby=standby, facts={"spec": stored.spec, "how": "imported", "only_supports": True}
        )


def is_valid_control(attempt: Attempt, spec: StepSpec) -> bool:
    """Whole, and not a speed from a throttled GPU."""
    throttled = attempt.result.throttled and limits.speed_metrics(spec.expect)
    return attempt.job is not None and attempt.is_reference_for(spec.expect) and not throttled


def withheld(results: StoredResults, spec: StepSpec, ours: Attempt | None = None) -> ReferenceFacts:
    """Why there is no delta, if the job's other results all have other settings."""
    if queries.newest_whole(results.session, spec.series, besides=ours):
        return {}
    checks = results.planner.config.settings.targets[spec.target].checks
    beside = {check.profile for check in checks if check.profile and check.profile != spec.profile_name}
    unlike = queries.newest_unlike(results.session, spec.target, spec.job_name, spec.series, beside)
    if not unlike:
        return {}
    named = differences(spec.conditions, unlike.conditions) or [f"its profile was {unlike.profile}"]
    return {"withheld": f"{unlike.spec} is not like for like: {'; '.join(named[:4])}"}
