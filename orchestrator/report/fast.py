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
            claims.append((None, f"a failure of {' or '.join(left_out)}, which did not run"))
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
        yield from _of_speeds(cell)
    elif result.stopped == "no_drop":
        yield (
            f"a drop of {DROP_RULED_OUT} points in {cell.label}'s share of right answers, {_CONFIDENCE}",
            "a smaller drop, a larger one in a single subset or the normalized score, or a score just under its floor",
        )
    elif result.stopped == "identical":
        changed = paired.changed_ruled_out(result.total or 0)
        yield f"{changed} or more changed answers in {cell.label}, {_CONFIDENCE}", "fewer changed answers"
    else:
        yield f"a breach of the limits of {cell.label}", None


def _of_a_screen(cell: Cell) -> Claim:
    assert cell.attempt
    replies = f"the {len(cell.attempt.samples or {})} replies of {cell.label}"
    if cell.attempt.compared_with(cell.reference, cell.expect).identical:
        return f"any change in {replies}", "a fault that none of those requests reaches"
    return f"a sound one of {replies} turning degenerate, invalid or forgetful", "a subtler harm to those replies"


def _of_speeds(cell: Cell) -> Iterator[Claim]:
    assert cell.attempt
    if cell.reference is cell.attempt:
        yield f"a loss of speed, since {cell.label} reads nothing that differs", None
        return
    compared = cell.attempt.compared_with(cell.reference, cell.expect).before
    judged = [name for name in limits.speed_metrics(cell.expect) if name in compared]
    unjudged = [name for name, own in cell.expect.items() if own.get("same_host") and name not in judged]
    by_limit: dict[str, list[str]] = {}
    for name in judged:
        limit = cell.expect[name].get("max_drop", cell.expect[name].get("max_rise"))
        by_limit.setdefault(limit if isinstance(limit, str) else f"{limit:,g}", []).append(name)
    if by_limit:
        is_uniform = len(by_limit) == 1 and not unjudged
        losses = [
            f"more than {limit} in {'any speed' if is_uniform else some(names)}" for limit, names in by_limit.items()
        ]
        loss = f"a loss of {', or of '.join(losses)}"
        if ratios := cell.reference_facts.get("speeds"):
            yield f"{loss}, by {ratios[0]['starts']} starts of each side", None
        else:
            yield f"{loss}, by one start that was within half of that", "a loss that the box's own drift has hidden"
    if unjudged:
        yield None, f"any loss in {some(unjudged)}"
