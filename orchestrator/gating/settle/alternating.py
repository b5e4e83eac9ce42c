"""A speed is in doubt. Start the stack and its control in turn, on one box, until that is settled."""

from statistics import median

from orchestrator.contract import limits
from orchestrator.evidence.models import Attempt
from orchestrator.gating.settle.inquiry import AskAgain, Inquiry, Unanswered
from orchestrator.kinds import kind_of
from orchestrator.source.stack.model import Stack
from orchestrator.verdict import speeds


def is_in_doubt(inquiry: Inquiry, controls: list[Attempt]) -> bool:
    """Whether one start of each is too little to go by."""
    expect, ours = inquiry.cell.expect, inquiry.ours
    names = limits.speed_metrics(expect)
    if inquiry.takes_hours or not names:
        return False
    if len(_starts(inquiry, inquiry.gate.stack)) > 1:
        return True
    measured = [name for name in names if all(name in control.result.metrics for control in controls)]
    usual = {name: median(control.result.metrics[name] for control in controls) for name in measured}
    is_wary = kind_of(inquiry.cell.rules).measures_speed
    return speeds.has_moved(ours.result.metrics, usual, expect, is_wary) and not ours.result.throttled


def settle_speeds(inquiry: Inquiry, control: Stack) -> None:
    """Returns once the stack is known to be slower or not, with the ratios among the reference's facts."""
    if inquiry.ours.result.throttled:
        raise Unanswered("the GPU was throttled while its speed was being confirmed", "box")
    ours, theirs = _starts(inquiry, inquiry.gate.stack), _starts(inquiry, control)
    pairs = min(len(ours), len(theirs))
    if pairs > 1:
        trial = speeds.Trial(_metrics(ours[:pairs]), _metrics(theirs[:pairs]), inquiry.cell.expect)
        if trial.answer != "more":
            inquiry.facts["speeds"] = trial.ratios
        if trial.answer in ("same", "slower"):
            return
        if trial.answer == "noisy" and not inquiry.was_reused:
            raise Unanswered(
                f"{inquiry.ours.host} is too noisy to tell, after {pairs} starts of each side, whether the stack is"
                f" slower; as it is, it can support a limit of {trial.supported_percent}%",
                "box",
                void=True,
            )
    if len(theirs) < len(ours) and not inquiry.was_reused:
        inquiry.start_again(control, most=speeds.MOST_STARTS + 1)
    raise AskAgain(afresh=True, most=speeds.MOST_STARTS + 2)


def _starts(inquiry: Inquiry, stack: Stack) -> list[Attempt]:
    """Those of the gate that measured this result, oldest first. Another day's may be some percent off."""
    gate = inquiry.ours.run.gate if inquiry.ours.run else inquiry.gate
    attempts = inquiry.valid_results(stack)
    return [attempt for attempt in reversed(attempts) if attempt.run and attempt.run.gate is gate]


def _metrics(attempts: list[Attempt]) -> list[limits.Metrics]:
    return [attempt.result.metrics for attempt in attempts]
