"""Judge one build or one check."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from orchestrator.contract import limits, paired
from orchestrator.contract.stopping import DROP_RULED_OUT
from orchestrator.evidence.columns import Blame, Ruling, SpeedRatio, Status
from orchestrator.evidence.models import Attempt, Cell, changed_line
from orchestrator.kinds import kind_of
from orchestrator.kinds.base import Rules
from orchestrator.verdict import speeds, start_errors

_OLD_REFERENCE_DAYS = 28
_MOST_METRICS_LISTED = 20


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    blame: Blame | None = None
    because: str = ""
    """Why that one is to blame, or why a limit has no control."""
    unjudged: list[str] = field(default_factory=list)
    """The metrics of a pass whose relative limits had no control."""
    spared: bool = False
    """Skipped, since `--fast` has settled its question otherwise."""


def judge_cell(cell: Cell) -> Judgement:
    """Judge one step alone. Parity across targets, and why a check never ran, are for the whole gate to say."""
    attempt, run = cell.attempt, cell.run
    running = bool(run and not run.is_over)
    if cell.skipped:
        return Judgement("skipped", cell.skipped)
    if not attempt or (attempt.outcome == "trouble" and run and run.trouble):
        reason = (run and run.trouble) or ("not finished yet" if running else "it did not run")
        return Judgement("incomplete", reason, blame="box" if run and run.trouble else None)
    judged = judge(attempt, cell.expect, cell.reference, cell.keeps_tests, cell.reference_facts.get("speeds", []))
    if cell.ruling is not None and attempt.outcome != "trouble":
        judged = with_ruling(judged, cell.ruling)
    elif attempt.result.sign:
        return Judgement("incomplete", f"{judged.reason}: {attempt.result.sign}")
    if judged.status != "pass" or cell.is_build or cell.role != "candidate":
        return judged
    judged = replace(judged, notes=[*judged.notes, *start_errors.notes(attempt, cell.reference)])
    # A base's first result has nothing before it, and is what later ones are held against.
    if cell.gate and not cell.gate.stack.is_bare and start_errors.unexplained(attempt, cell.reference):
        return Judgement("incomplete", f"{judged.notes[-1]}; if it is harmless, list it under `faults.allow`")
    comparison = attempt.compared_with(cell.reference, cell.expect)
    relative = limits.relative_metrics(cell.expect)
    judged = replace(judged, unjudged=[name for name in relative if name not in comparison.before])
    if cell.reference and (relative or comparison.flips):
        return judged
    return _without_reference(cell, attempt, judged)


def with_ruling(judged: Judgement, ruling: Ruling) -> Judgement:
    """A result counts, for better or worse, only once its control has spoken."""
    blame, because = ruling.get("blame"), ruling.get("because", "")
    gap = ruling.get("waiting") or ruling.get("unanswered") or (because if blame == "box" else "")
    if not gap:
        return replace(judged, blame=blame or judged.blame, because=because)
    seen = judged.reason if judged.status == "fail" else ""
    return Judgement("incomplete", "; ".join(filter(None, [seen, gap])), judged.notes, blame)


def judge(
    attempt: Attempt,
    expect: limits.Expect,
    reference: Attempt | None,
    keep_tests: bool = False,
    ratios: Sequence[SpeedRatio] = (),
) -> Judgement:
    if attempt.imported:
        return Judgement("incomplete", "an imported result can be a reference, and never a pass")
    if attempt.outcome == "failed":
        return Judgement("fail", attempt.result.reason)
    if attempt.outcome != "measured":
        return Judgement("incomplete", attempt.result.reason, blame="box")
    if fault := start_errors.fault(attempt, reference):
        return Judgement("fail", fault)
    if attempt.result.stopped:
        return _stopped_early(attempt, expect, reference)
    if slower := [_slower(ratio, expect) for ratio in ratios if ratio["answer"] == "slower"]:
        return Judgement("fail", "; ".join(slower))
    expect = speeds.without_relative_limits(expect, [ratio["metric"] for ratio in ratios])
    comparison = attempt.compared_with(reference, expect, keep_tests)
    notes = _notes_on(attempt, expect, reference) if reference else []
    if comparison.fails:
        return Judgement("fail", "; ".join(comparison.problems), notes)
    if comparison.excused:
        reason = f"the GPU was throttled, so this says little: {comparison.problems[0]}"
        return Judgement("incomplete", reason, notes, "box")
    relative = limits.relative_metrics(expect)
    if reference and relative and not limits.has_floor(expect) and not comparison.before.keys() & relative:
        return Judgement("incomplete", "its reference cannot be compared; add `--against BASE --rerun`", notes)
    return Judgement("pass", "", notes)


def _slower(ratio: SpeedRatio, expect: limits.Expect) -> str:
    name = ratio["metric"]
    problem = limits.regression(name, ratio["value"], ratio["control"], expect[name])
    return f"{problem}, over {ratio['starts']} starts of each"


def missing_metrics(attempt: Attempt, expect: limits.Expect) -> list[str]:
    """Those that have limits, and that a whole result does not even name."""
    named = {*attempt.result.metrics, *attempt.result.unusable_metrics}
    return [name for name in expect if name not in named] if attempt.whole else []


def never_given(attempt: Attempt, missing: list[str]) -> str:
    given = ", ".join(list(attempt.result.metrics)[:_MOST_METRICS_LISTED]) or "none at all"
    return f"the job gives no metric named {' or '.join(missing)}; correct `expect`. It gives {given}"


def _stopped_early(attempt: Attempt, expect: limits.Expect, reference: Attempt | None) -> Judgement:
    result, comparison = attempt.result, attempt.compared_with(reference, expect)
    if result.stopped == "outlasted":
        return Judgement("incomplete", result.reason)
    flips, still_certain = comparison.flips, result.stopped == "regression" and comparison.lopsided
    if not reference or flips is None or not (reference.id == attempt.stopped_against or still_certain):
        return Judgement("incomplete", "it stopped early against another reference")
    answered, total = len(attempt.samples or {}), result.total or 0
    if result.stopped == "regression":
        return Judgement("fail", f"stopped at sample {answered} of {total}: {flips.describe()}")
    if broken := limits.breaches(reference.result.metrics, expect):
        return Judgement("fail", f"its answers match the reference's, where {broken[0]}")
    if result.stopped == "identical":
        changed = paired.changed_ruled_out(total)
        shown = f"{answered} identical answers rule out {changed} or more changed answers of {total}"
    else:
        shown = f"{answered} paired samples of {total} rule out a drop of {DROP_RULED_OUT} points overall"
    return Judgement("pass", f"{shown} at {paired.FAST_CONFIDENCE:.0%}", _notes_on(attempt, expect, reference))


def _notes_on(attempt: Attempt, expect: limits.Expect, reference: Attempt) -> list[str]:
    ours, theirs = attempt.result, reference.result
    notes = [
        f"the {name} differs from the reference's: it was {changed_line(theirs.identity[name], now)}"
        f" and is {changed_line(now, theirs.identity[name])}"
        for name, now in ours.identity.items()
        if theirs.identity.get(name, now) != now
    ]
    notes += [f"the reference has no {name}" for name in limits.relative_metrics(expect) if name not in theirs.metrics]
    if names := ", ".join(limits.speed_metrics(expect)):
        days = (attempt.created - reference.created) / 86400
        if not attempt.shares_host_with(reference):
            notes.append(f"{names} is not judged: the reference ran on another host, {reference.host}")
        elif ours.throttled or theirs.throttled:
            notes.append(
                f"{names} is suspect: the GPU was throttled during {'this run' if ours.throttled else 'the reference'}"
            )
        elif days > _OLD_REFERENCE_DAYS:
            notes.append(
                f"the reference for {names} is old ({days:.0f} days); `--against BASE --rerun` measures a fresh pair"
            )
    return notes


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
        why = f": {judged.because}" if judged.because else ""
        is_bare = cell.ruling is not None and cell.gate and cell.gate.stack.is_bare and limits.relative_metrics(expect)
        fix = f"train accept {cell.gate_id} --why TEXT" if is_bare else f"train gate {cell.spec} --against STACK"
        reason = f"measured, but there is nothing to judge against{why}; give it a `min`, or run `{fix}`"
        return Judgement("incomplete", reason)
    if limits.relative_metrics(expect):
        return replace(judged, notes=[*judged.notes, "there is no reference, so the absolute limits alone decided"])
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
    assert cell.build
    return judge_cell(cell.build)


def _why_no_result(wanted: Cell) -> str:
    built = _build_of(wanted)
    if built.status == "fail":
        return f"{wanted.spec} does not build"
    return f"{wanted.spec} gave no valid result ({(judge_cell(wanted) if built.status == 'pass' else built).reason})"
