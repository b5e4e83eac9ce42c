"""What a pass under `--fast` rules out, and what it does not."""

from collections.abc import Iterator

from orchestrator.contract import limits, paired
from orchestrator.contract.stopping import DROP_RULED_OUT
from orchestrator.evidence.models import Cell, Gate
from orchestrator.figures import some
from orchestrator.kinds import kind_of
from orchestrator.report.model import FastReport
from orchestrator.verdict.gate import Verdict

_CONFIDENCE = f"at {paired.FAST_CONFIDENCE:.0%}"
Claim = tuple[str | None, str | None]
"""What is ruled out, and what is not."""


def fast_reports(gate: Gate, verdict: Verdict) -> list[FastReport]:
    if not gate.options.fast or gate.options.build_only or verdict.word != "pass":
        return []
    reports = []
    for target in gate.required_targets:
        ran = [cell for cell in gate.own_cells if cell.target == target and cell.job and cell.attempt]
        claims = [claim for cell in ran for claim in _claims(cell)]
        listed = dict.fromkeys(check.job for check in gate.settings.targets[target].checks)
        if left_out := [job for job in listed if job not in {cell.job for cell in ran}]:
            claims.append((None, f"a failure of {', '.join(left_out)}, which did not run"))
        if claims:
            shown, left_open = (list(filter(None, side)) for side in zip(*claims, strict=True))
            reports.append(FastReport(target=target, ruled_out=shown, not_ruled_out=left_open))
    return reports


def _claims(cell: Cell) -> Iterator[Claim]:
    assert cell.attempt
    kind, result = kind_of(cell.rules), cell.attempt.result
    if not cell.reference:
        if kind.screens or limits.relative_metrics(cell.expect):
            yield None, f"any change in {cell.label}, which had no control"
    elif kind.screens:
        yield _of_a_screen(cell)
    elif kind.measures_speed:
        yield _of_speeds(cell)
    elif result.stopped == "no_drop":
        yield (
            f"a drop of {DROP_RULED_OUT} points in {cell.label}'s share of right answers, {_CONFIDENCE}",
            "a smaller drop, a larger one in a single subset or the normalized score, or a score just under its floor",
        )
    elif result.stopped == "identical":
        changed = paired.changed_ruled_out(result.total or 0)
        yield f"{changed} or more changed answers in {cell.label}, {_CONFIDENCE}", "fewer changed answers"
    else:
        yield f"a breach of {cell.label}'s limits", None


def _of_a_screen(cell: Cell) -> Claim:
    assert cell.attempt
    replies = f"the {len(cell.attempt.samples or {})} replies of {cell.label}"
    if cell.attempt.compared_with(cell.reference, cell.expect).identical:
        return f"any change in {replies}", "a fault that none of those requests reaches"
    return f"a sound one of {replies} turning degenerate, invalid or forgetful", "a subtler harm to those replies"


def _of_speeds(cell: Cell) -> Claim:
    speeds = [cell.expect[name] for name in limits.speed_metrics(cell.expect)]
    allowed = {str(own.get("max_drop", own.get("max_rise"))) for own in speeds}
    if not allowed:
        return None, "any loss of speed, since no speed has a relative limit"
    loss = f"a loss of speed over {some(sorted(allowed))}"
    if ratios := cell.reference_facts.get("speeds"):
        return f"{loss}, by {ratios[0]['starts']} starts of each side", None
    return f"{loss}, by one start that was within half of that", "a loss that the box's own drift has hidden"
