"""Join a plan with the evidence: what is known already, what each result is held against, and how long it takes."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt
from orchestrator.gating.prepare.references import ReferenceChoice
from orchestrator.plan.options import Options
from orchestrator.plan.planner import Planner, TargetPlan
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.cells import judge, needs_reference

_GUESSED_SECONDS = {"build": 300.0, "served": 1800.0, "plain": 120.0}


@dataclass(frozen=True)
class PlannedStep:
    spec: StepSpec
    source_key: str
    kernel_free_key: str
    reference: ReferenceChoice
    known: dict[str, Attempt]
    likely_reused: Attempt | None
    """The box's identity still has to match."""
    seconds: float
    from_history: bool
    chance_of_failure: float

    @property
    def cannot_be_judged(self) -> bool:
        return needs_reference(self.spec.rules) and not (self.reference.stored or self.reference.measure)

    def fails(self, attempt: Attempt) -> bool:
        return judge(attempt, self.spec.expect, self.reference.stored).status == "fail"


def planned_step(
    session: Session,
    planner: Planner,
    plan: TargetPlan,
    spec: StepSpec,
    stack: Stack,
    options: Options,
    reference: ReferenceChoice,
    by_objects: bool = True,
) -> PlannedStep:
    source_key = planner.source_key(spec, stack.tree)
    kernel_free_key = planner.kernel_free_key(spec, stack.tree) if by_objects else ""
    known = {
        key: attempt
        for key, attempt in ([] if options.rerun else queries.reusable(session, source_key, kernel_free_key))
        if attempt.host in plan.target.host and _answers(attempt, spec, options, reference)
    }
    by_sources = [attempt for key, attempt in known.items() if key != attempt.result.objects_key]
    usual = queries.usual_seconds(session, spec.series)
    guess = _GUESSED_SECONDS["build" if not spec.job else "served" if spec.profile else "plain"]
    return PlannedStep(
        spec,
        source_key,
        kernel_free_key,
        reference,
        known,
        max(by_sources, key=lambda attempt: attempt.order, default=None),
        usual or (spec.job and spec.job.typical) or guess,
        usual is not None,
        queries.chance_of_failure(session, spec.series) if spec.job else 0,
    )


def soonest_failure_first(steps: list[PlannedStep]) -> list[PlannedStep]:
    return sorted(steps, key=lambda step: step.seconds / step.chance_of_failure)


def _answers(attempt: Attempt, spec: StepSpec, options: Options, reference: ReferenceChoice) -> bool:
    """A run that stopped early answers only the question that stopped it, and a throttled one says nothing of speed."""
    result = attempt.result
    if result.stopped:
        same_reference = bool(reference.stored and reference.stored.id == attempt.stopped_against)
        return same_reference and (result.stopped == "regression" or options.fast)
    suspect = result.throttled and limits.speed_metrics(spec.expect)
    return not suspect or judge(attempt, spec.expect, reference.stored).status == "fail"
