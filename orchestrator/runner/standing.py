"""Where a run stands, going by the results that it has saved. A box needs this while its controller is away."""

from __future__ import annotations

from dataclasses import replace

from orchestrator.contract import limits
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.messages import RunEnd
from orchestrator.contract.plan import BUILD, Plan, Step, long_enough
from orchestrator.contract.result import Result
from orchestrator.runner.folder import RunFolder


class Standing:
    def __init__(self, run: RunFolder, plan: Plan) -> None:
        self._run, self._plan = run, plan
        self._latest = {result.step: result for result in run.saved().values()}

    @property
    def pending(self) -> list[Step]:
        latest = self._latest
        return [check for check in self._plan.checks if check.name not in latest or latest[check.name].retry]

    @property
    def early_steps_are_pending(self) -> bool:
        return any(check.early for check in self.pending)

    @property
    def work_is_left(self) -> bool:
        built = self._latest.get(BUILD)
        if not built or built.retry:
            return not self._run.signalled("cancel")
        return built.outcome in ("measured", "reused") and bool(self.pending) and not self.reason_to_skip

    @property
    def failure(self) -> str | None:
        for step in (self._plan.build, *([] if self._plan.keep_going else self._plan.checks)):
            if step.name in self._latest and fails(step, self._latest[step.name]):
                return f"{self._plan.name} does not build" if step.name == BUILD else f"{step.label} failed"
        return None

    @property
    def reason_to_skip(self) -> str | None:
        return self.failure or self._run.signalled("cancel", "stop", "skip")

    def end(self, trouble: str | None) -> RunEnd:
        doubtful: dict[str, float | None] = {}
        for step in (self._plan.build, *self._plan.checks):
            result = self._latest.get(step.name)
            if result and result.outcome == "failed":
                doubtful[step.name] = result.seconds
            elif result and result.outcome == "measured" and _needs_a_control(step, result):
                doubtful[step.name] = None
        failed = bool(self.failure or trouble)
        return RunEnd(trouble=trouble, runner_died=False, failed=failed, doubtful=doubtful)


def fails(step: Step, result: Result) -> bool:
    if result.outcome == "reused":
        return any(known["fails"] for known in step.known.values() if known["attempt"] == result.reused_attempt)
    if result.outcome != "measured" or result.stopped:
        return result.outcome == "failed" or result.stopped == "regression"
    step = for_identity(step, result.identity)
    return _falls_short(step, result, with_reference=step.reference_decides)


def for_identity(step: Step, identity: dict[str, str]) -> Step:
    """The step without its reference, if that was measured under another compiler, driver or checkpoint."""
    if step.reference_identity in (None, identity):
        return step
    return replace(step, reference_metrics={}, reference_samples=None, may_pass_early=False)


def held_against(plan: Plan, control: RunFolder) -> Plan:
    """The plan, with what a control's run has just measured as its steps' references."""
    found = {result.step: result for result in control.saved().values() if result.outcome == "measured"}

    def with_control(step: Step, result: Result) -> Step:
        return replace(
            step,
            reference_metrics=result.metrics,
            reference_samples=result.samples,
            reference_identity=result.identity,
            reference_decides=True,
        )

    return replace(
        plan, checks=[with_control(step, found[step.name]) if step.name in found else step for step in plan.checks]
    )


def controls_wanted(plan: Plan, candidate: RunEnd) -> Plan:
    """Narrow a control's plan to the steps that the stack's own run has left open."""
    doubtful, checks = candidate["doubtful"], []
    for check in plan.checks:
        if (failed_after := doubtful.get(check.name)) is not None:
            # A stored pass says nothing of the box as it is now.
            checks.append(replace(check, known={}, outlast=long_enough(failed_after) if check.standby else None))
        elif check.name in doubtful or not (check.standby or candidate["failed"]):
            checks.append(check)
    if BUILD in doubtful or any(doubtful.get(check.name) is not None for check in checks):
        return replace(plan, checks=checks, build=replace(plan.build, known={}), share_results=False)
    return replace(plan, checks=checks)


def _needs_a_control(step: Step, result: Result) -> bool:
    if step.reference_identity not in (None, result.identity):
        return not all(map(limits.is_bounded, step.expect.values())) or _falls_short(step, result, False)
    if step.reference_metrics and step.reference_decides:
        return False
    return result.stopped == "regression" or (not result.stopped and _falls_short(step, result, True))


def _falls_short(step: Step, result: Result, with_reference: bool) -> bool:
    ours = Scores(result.metrics, result.samples, result.throttled)
    reference = Scores(step.reference_metrics, step.reference_samples) if with_reference else None
    # The plan holds only those of the reference's metrics that may be compared on this host.
    return compare(ours, reference, step.expect, same_host=True).fails
