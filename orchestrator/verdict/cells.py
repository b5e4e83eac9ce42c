"""Judge one build or one gate."""

from dataclasses import dataclass, field
from typing import Any, Literal

from orchestrator.contract import atlas_record, limits, paired
from orchestrator.evidence.models import Attempt, Cell

Status = Literal["pass", "fail", "incomplete", "skipped"]

_OLD_REFERENCE_DAYS = 28


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str = ""
    notes: list[str] = field(default_factory=list)


def judge_cell(cell: Cell) -> Judgement:
    """Parity across targets, and why a gate never ran, are for the whole gate to say."""
    attempt, run = cell.attempt, cell.run
    running = bool(run and run.state != "done")
    if cell.skipped:
        return Judgement("skipped", cell.skipped)
    if not attempt or (attempt.outcome == "trouble" and run and run.trouble):
        return Judgement("incomplete", (run and run.trouble) or ("not finished yet" if running else "it did not run"))
    judged = judge(attempt, cell.rules, cell.reference)
    if judged.status != "pass" or not cell.job or cell.role != "candidate":
        return judged
    if not cell.reference:
        return _without_reference(cell, attempt, judged)
    compared = limits.relative_metrics(cell.rules["expect"]) or flips_between(attempt, cell.reference)
    return judged if compared else _without_reference(cell, attempt, judged)


def judge(attempt: Attempt, rules: dict[str, Any], reference: Attempt | None) -> Judgement:
    result, expect = attempt.result, rules.get("expect", {})
    if attempt.imported:
        return Judgement("incomplete", "an imported result can be a reference, and never a pass")
    if attempt.outcome != "measured":
        return Judgement("fail" if attempt.outcome == "failed" else "incomplete", result.reason)
    if result.stopped:
        return _stopped_early(attempt, expect, reference)
    theirs = limits.comparable(reference.result.metrics, expect, reference.host == attempt.host) if reference else {}
    notes = _notes_on(attempt, expect, reference) if reference else []
    if broken := limits.breaches(result.metrics, expect, theirs):
        if result.throttled and not limits.breaches(result.metrics, expect, limits.comparable(theirs, expect, False)):
            return Judgement("incomplete", f"the GPU was throttled, so this says little: {broken[0]}", notes)
        return Judgement("fail", "; ".join(broken), notes)
    if (flips := flips_between(attempt, reference)) and paired.sign_test_fires(len(flips.lost), len(flips.gained)):
        return Judgement("fail", f"{_describe(flips)}, too lopsided for chance", notes)
    relative = limits.relative_metrics(expect)
    if reference and relative and not limits.has_floor(expect) and not theirs.keys() & relative:
        return Judgement("incomplete", "its reference cannot be compared; add `--against BASE --rerun`", notes)
    return Judgement("pass", "", notes)


def flips_between(attempt: Attempt, reference: Attempt | None) -> paired.Flips | None:
    return (
        paired.flips(reference.samples, attempt.samples)
        if reference and reference.samples and attempt.samples
        else None
    )


def _describe(flips: paired.Flips) -> str:
    return f"{len(flips.lost)} samples turned wrong and {len(flips.gained)} turned right"


def _stopped_early(attempt: Attempt, expect: limits.Expect, reference: Attempt | None) -> Judgement:
    result, flips = attempt.result, flips_between(attempt, reference)
    if not reference or reference.id != attempt.stopped_against or flips is None:
        return Judgement("incomplete", "it stopped early against another reference")
    answered, total = len(attempt.samples or {}), result.total or 0
    if result.stopped == "regression":
        return Judgement("fail", f"stopped at sample {answered} of {total}: {_describe(flips)}")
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
        if reference.host != attempt.host:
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
    expect, wanted = cell.rules["expect"], cell.reference_cell
    if wanted and not cell.reference:
        if wanted.run and wanted.run.state != "done" and not wanted.run.trouble:
            return Judgement("incomplete", f"waiting for its reference, {wanted.spec}")
        if wanted.skipped and wanted.run and not wanted.run.trouble and _build_of(wanted).status != "fail":
            return Judgement("incomplete", f"its reference, {wanted.spec}, was skipped: {wanted.skipped}")
        fix = f"settle it with `train gate {cell.spec} --against STACK`, naming a stack that works"
        return Judgement("incomplete", f"nothing to judge against: {_why_no_result(wanted)}; {fix}")
    if needs_reference(cell.rules) and (limits.relative_metrics(expect) or not _passes_by_its_own_verdict(attempt)):
        fix = f"give it a `min`, or run `train gate {cell.spec} --against STACK`"
        return Judgement("incomplete", f"measured, but there is nothing to judge against; {fix}")
    if limits.relative_metrics(expect):
        return Judgement("pass", notes=["there is no reference, so the absolute limits alone decided"])
    return judged


def needs_reference(rules: dict[str, Any]) -> bool:
    """A command can pass on its exit code, but a benchmark exits 0 with any score."""
    expect = rules["expect"]
    return not limits.has_floor(expect) and (
        bool(limits.relative_metrics(expect)) or rules["kind"] in ("atlas", "bfcl")
    )


def _passes_by_its_own_verdict(attempt: Attempt) -> bool:
    return bool(attempt.record) and atlas_record.parse(attempt.record or "").own_verdict == "pass"


def _build_of(cell: Cell) -> Judgement:
    assert cell.gate
    return judge_cell(next(other for other in cell.gate.cells if other.run is cell.run and not other.job))


def _why_no_result(wanted: Cell) -> str:
    built = _build_of(wanted)
    if built.status == "fail":
        return f"{wanted.spec} does not build"
    return f"{wanted.spec} gave no valid result ({(judge_cell(wanted) if built.status == 'pass' else built).reason})"
