"""Judge one build or one check."""

from dataclasses import dataclass, field

from orchestrator.contract import limits, paired
from orchestrator.evidence.columns import Status
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.kinds import kind_of
from orchestrator.kinds.base import Rules

_OLD_REFERENCE_DAYS = 28


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str = ""
    notes: list[str] = field(default_factory=list)


def judge_cell(cell: Cell) -> Judgement:
    """Judge one step alone. Parity across targets, and why a check never ran, are for the whole gate to say."""
    attempt, run = cell.attempt, cell.run
    running = bool(run and not run.is_over)
    if cell.skipped:
        return Judgement("skipped", cell.skipped)
    if not attempt or (attempt.outcome == "trouble" and run and run.trouble):
        return Judgement("incomplete", (run and run.trouble) or ("not finished yet" if running else "it did not run"))
    judged = judge(attempt, cell.expect, cell.reference)
    if judged.status != "pass" or cell.is_build or cell.role != "candidate":
        return judged
    if not cell.reference:
        return _without_reference(cell, attempt, judged)
    compared = limits.relative_metrics(cell.expect) or attempt.compared_with(cell.reference, cell.expect).flips
    return judged if compared else _without_reference(cell, attempt, judged)


def judge(attempt: Attempt, expect: limits.Expect, reference: Attempt | None) -> Judgement:
    if attempt.imported:
        return Judgement("incomplete", "an imported result can be a reference, and never a pass")
    if attempt.outcome != "measured":
        return Judgement("fail" if attempt.outcome == "failed" else "incomplete", attempt.result.reason)
    if attempt.result.stopped:
        return _stopped_early(attempt, expect, reference)
    comparison = attempt.compared_with(reference, expect)
    notes = _notes_on(attempt, expect, reference) if reference else []
    if comparison.fails:
        return Judgement("fail", "; ".join(comparison.problems), notes)
    if comparison.excused:
        return Judgement("incomplete", f"the GPU was throttled, so this says little: {comparison.problems[0]}", notes)
    relative = limits.relative_metrics(expect)
    if reference and relative and not limits.has_floor(expect) and not comparison.before.keys() & relative:
        return Judgement("incomplete", "its reference cannot be compared; add `--against BASE --rerun`", notes)
    return Judgement("pass", "", notes)


def _stopped_early(attempt: Attempt, expect: limits.Expect, reference: Attempt | None) -> Judgement:
    result, flips = attempt.result, attempt.compared_with(reference, expect).flips
    if not reference or reference.id != attempt.stopped_against or flips is None:
        return Judgement("incomplete", "it stopped early against another reference")
    answered, total = len(attempt.samples or {}), result.total or 0
    if result.stopped == "regression":
        return Judgement("fail", f"stopped at sample {answered} of {total}: {flips.describe()}")
    if broken := limits.breaches(reference.result.metrics, expect):
        return Judgement("fail", f"its answers match the reference's, where {broken[0]}")
    bound = f"{paired.changed_ruled_out(total)} or more changed answers of {total} at {paired.FAST_CONFIDENCE:.0%}"
    return Judgement("pass", f"{answered} identical answers rule out {bound}", _notes_on(attempt, expect, reference))


def _notes_on(attempt: Attempt, expect: limits.Expect, reference: Attempt) -> list[str]:
    ours, theirs = attempt.result, reference.result
    notes = [
        f"the {name} differs from the reference's: it was {_changed_line(theirs.identity[name], now)}"
        f" and is {_changed_line(now, theirs.identity[name])}"
        for name, now in ours.identity.items()
        if theirs.identity.get(name, now) != now
    ]
    notes += [f"the reference has no {name}" for name in limits.relative_metrics(expect) if name not in theirs.metrics]
    if speeds := ", ".join(limits.speed_metrics(expect)):
        days = (attempt.created - reference.created) / 86400
        if not attempt.shares_host_with(reference):
            notes.append(f"{speeds} is not judged: the reference ran on another host, {reference.host}")
        elif ours.throttled or theirs.throttled:
            notes.append(
                f"{speeds} is suspect: the GPU was throttled during {'this run' if ours.throttled else 'the reference'}"
            )
        elif days > _OLD_REFERENCE_DAYS:
            notes.append(
                f"the reference for {speeds} is old ({days:.0f} days); `--against BASE --rerun` measures a fresh pair"
            )
    return notes


def _changed_line(text: str, other: str) -> str:
    return next((line for line in text.splitlines() if line not in other.splitlines()), "shorter")[:120]


def _without_reference(cell: Cell, attempt: Attempt, judged: Judgement) -> Judgement:
    expect, wanted = cell.expect, cell.reference_cell
    if wanted and not cell.reference:
        if wanted.run and not wanted.run.is_over and not wanted.run.trouble:
            return Judgement("incomplete", f"waiting for its reference, {wanted.spec}")
        if wanted.skipped and wanted.run and not wanted.run.trouble and _build_of(wanted).status != "fail":
            return Judgement("incomplete", f"its reference, {wanted.spec}, was skipped: {wanted.skipped}")
        fix = f"settle it with `train gate {cell.spec} --against STACK`, naming a stack that works"
        return Judgement("incomplete", f"nothing to judge against: {_why_no_result(wanted)}; {fix}")
    if needs_reference(cell.rules) and (
        limits.relative_metrics(expect) or not _passes_by_its_own_verdict(cell, attempt)
    ):
        fix = f"give it a `min`, or run `train gate {cell.spec} --against STACK`"
        return Judgement("incomplete", f"measured, but there is nothing to judge against; {fix}")
    if limits.relative_metrics(expect):
        return Judgement("pass", notes=["there is no reference, so the absolute limits alone decided"])
    return judged


def needs_reference(rules: Rules) -> bool:
    """Whether it cannot pass by its own limits, or by its exit code."""
    expect = rules["expect"]
    if limits.has_floor(expect):
        return False
    return bool(limits.relative_metrics(expect)) or not kind_of(rules).passes_on_exit_code


def _passes_by_its_own_verdict(cell: Cell, attempt: Attempt) -> bool:
    return attempt.record is not None and kind_of(cell.rules).passes_by_own_verdict(attempt.record)


def _build_of(cell: Cell) -> Judgement:
    assert cell.gate
    return judge_cell(next(other for other in cell.gate.cells if other.run is cell.run and other.is_build))


def _why_no_result(wanted: Cell) -> str:
    built = _build_of(wanted)
    if built.status == "fail":
        return f"{wanted.spec} does not build"
    return f"{wanted.spec} gave no valid result ({(judge_cell(wanted) if built.status == 'pass' else built).reason})"
