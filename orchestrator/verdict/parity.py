"""Judge a parity job: every target must print the same cases with the same values."""

from collections.abc import Mapping

from orchestrator.evidence.models import Cell
from orchestrator.verdict.cells import Judgement

Printed = Mapping[str, Mapping[str, str]]
"""By target, each case's value."""


def judge_parity(cell: Cell, printed: Printed, required: set[str]) -> Judgement:
    if found := list(mismatches(cell, printed, required).values()):
        more = f"; and {len(found) - 3} more" if len(found) > 3 else ""
        return Judgement("fail", "; ".join(found[:3]) + more)
    others = [cases for name, cases in printed.items() if name != cell.target]
    if not cell.rules["cases"] and not _binding(cell, printed, required) and printed[cell.target] not in others:
        return Judgement("incomplete", "no other target gave the same values, and the job names no expected `cases`")
    unexpected = printed[cell.target].keys() - cell.rules["cases"].keys()
    if unexpected and cell.ruling is not None and (absent := _absent_peers(cell, printed)):
        return Judgement("incomplete", f"its cases must agree with those of {absent[0]}, which has not given them here")
    return Judgement("pass")


def _absent_peers(cell: Cell, printed: Printed) -> list[str]:
    assert cell.gate
    targets = cell.gate.settings.targets
    running_it = [name for name, target in targets.items() if any(check.job == cell.job for check in target.checks)]
    return [name for name in running_it if targets[name].required and name not in printed]


def mismatches(cell: Cell, printed: Printed, required: set[str]) -> dict[str, str]:
    """A sentence for each case in which the cell's target is out of line."""
    ours, expected, binding = printed[cell.target], cell.rules["cases"], _binding(cell, printed, required)
    found = {}
    for case in sorted({*ours, *expected, *(case for name in binding for case in printed[name])}):
        value = ours.get(case, "nothing")
        values = {name: cases.get(case, "nothing") for name, cases in printed.items()}
        others = {name: other for name, other in values.items() if other != value}
        if expected[case] != value if case in expected else others.keys() & binding:
            against = [f"{other} on {name}" for name, other in others.items()]
            against += [f"{expected[case]} expected"] if case in expected else []
            found[case] = f"{case} is {value} on {cell.target}, against {' and '.join(against)}"
    return found


def peers_of(cell: Cell) -> list[Cell]:
    """This job on every target that has measured it, the cell's own included."""
    assert cell.gate
    same_job = [
        peer for peer in cell.gate.own_cells if peer.job == cell.job and (peer is cell or peer.target != cell.target)
    ]
    return [peer for peer in same_job if peer.attempt and peer.attempt.outcome == "measured" and not peer.skipped]


def printed_by(cells: list[Cell]) -> Printed:
    return {cell.target: cell.attempt.result.cases for cell in cells if cell.attempt}


def _binding(cell: Cell, printed: Printed, required: set[str]) -> set[str]:
    """The targets that it must agree with. An optional target cannot fail a required one."""
    return {name for name in printed if name != cell.target and (name in required or cell.target not in required)}
