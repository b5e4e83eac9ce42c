"""Judge a parity job: every target must print the same cases with the same values."""

from orchestrator.evidence.models import Cell
from orchestrator.verdict.cells import Judgement


def judge_parity(cell: Cell, peers: list[Cell], required: set[str]) -> Judgement:
    """`peers` are the other targets' measured cells of this job. An optional target cannot fail a required one."""
    assert cell.attempt
    ours, expected = cell.attempt.result.cases, cell.rules["cases"]
    theirs = {peer.target: peer.attempt.result.cases for peer in peers if peer.attempt}
    binding = {name: cases for name, cases in theirs.items() if name in required or cell.target not in required}
    mismatches = []
    for case in sorted({*ours, *expected, *(case for cases in binding.values() for case in cases)}):
        value = ours.get(case, "nothing")
        others = {
            name: cases.get(case, "nothing") for name, cases in theirs.items() if cases.get(case, "nothing") != value
        }
        if expected[case] != value if case in expected else others.keys() & binding.keys():
            against = [f"{other} on {name}" for name, other in others.items()]
            against += [f"{expected[case]} expected"] if case in expected else []
            mismatches.append(f"{case} is {value} on {cell.target}, against {' and '.join(against)}")
    if mismatches:
        more = f"; and {len(mismatches) - 3} more" if len(mismatches) > 3 else ""
        return Judgement("fail", "; ".join(mismatches[:3]) + more)
    if not expected and not binding and ours not in theirs.values():
        return Judgement("incomplete", "no other target gave the same values, and the job names no expected `cases`")
    return Judgement("pass")
