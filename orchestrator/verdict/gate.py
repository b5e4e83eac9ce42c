"""Judge a whole gate: may this stack land?"""

from dataclasses import dataclass, replace

from orchestrator.evidence.columns import GateState, Word
from orchestrator.evidence.models import Cell, Gate
from orchestrator.kinds import kind_of
from orchestrator.verdict.cells import Judgement, judge_cell
from orchestrator.verdict.parity import judge_parity

EXIT_CODES: dict[str, int] = {"pass": 0, "fail": 1, "incomplete": 3, "stale": 4}


@dataclass(frozen=True)
class Verdict:
    word: Word
    reason: str
    cells: dict[int, Judgement]
    broken_build: str | None = None
    """Why, if a required build has failed."""


def decide(gate: Gate) -> Verdict:
    judged = _judge_cells(gate)
    required = set(gate.required_targets)
    cells = [cell for cell in gate.cells if cell.role == "candidate" and cell.target in required]
    if conflicts := gate.stack.conflicts:
        return Verdict(
            "fail", "; ".join(f"{pr.label} {pr.note} in {_some(pr.conflicts)}" for pr in conflicts[:3]), judged
        )
    failed = [cell for cell in cells if judged[cell.id].status == "fail"]
    if broken := list(dict.fromkeys(cell.target for cell in failed if cell.is_build)):
        reason = f"{_some(broken)} {'does' if len(broken) == 1 else 'do'} not build"
        return Verdict("fail", reason, judged, reason)
    if failed:
        first_cause = judged[failed[0].id].reason.partition("; ")[0]
        return Verdict("fail", f"{failed[0].target} fails {failed[0].label}: {first_cause}", judged)
    if gate.state is GateState.RUNNING and not gate.cancelled:
        return Verdict("incomplete", "still running", judged)
    unanswered = [cell for cell in cells if judged[cell.id].status != "pass"]
    if gate.cancelled and (unanswered or gate.state is GateState.RUNNING):
        return Verdict("incomplete", "cancelled", judged)
    if unanswered or not cells:
        return Verdict("incomplete", _first_gap(unanswered, judged), judged)
    heads = gate.heads or {}
    if heads.get("stale"):
        return Verdict("stale", f"it passed, but {heads['stale']}; gate it again", judged)
    if heads.get("unknown"):
        reason = (
            f"it passed, but its heads could not be checked again; run `train resume {gate.id}`. {heads['unknown']}"
        )
        return Verdict("incomplete", reason, judged)
    return Verdict("pass", _why_it_passes(gate, cells, judged), judged)


def _judge_cells(gate: Gate) -> dict[int, Judgement]:
    judged = {cell.id: judge_cell(cell) for cell in gate.cells}
    builds = {cell.run_id: judged[cell.id] for cell in gate.cells if cell.is_build and cell.run_id}
    parity = [
        cell for cell in gate.cells if kind_of(cell.rules).compared_across_targets and judged[cell.id].status == "pass"
    ]
    for cell in parity:
        peers = [peer for peer in parity if peer.job == cell.job and peer.target != cell.target]
        judged[cell.id] = judge_parity(cell, peers, set(gate.required_targets))
    for cell in gate.cells:
        if cell.job and not cell.attempt and cell.run_id and builds[cell.run_id].status == "fail":
            judged[cell.id] = Judgement("skipped", f"{cell.target} does not build")
        elif gate.cancelled and not cell.attempt and judged[cell.id].status == "incomplete":
            judged[cell.id] = replace(judged[cell.id], status="skipped", reason="cancelled")
    return judged


def _first_gap(unanswered: list[Cell], judged: dict[int, Judgement]) -> str:
    if not unanswered:
        return "no required target was checked"
    cell = min(unanswered, key=lambda cell: (bool(cell.job), not cell.attempt, judged[cell.id].status == "skipped"))
    return f"{cell.target}{f' {cell.label}' if cell.job else ''}: {judged[cell.id].reason}"


def _why_it_passes(gate: Gate, cells: list[Cell], judged: dict[int, Judgement]) -> str:
    names = _some(list(dict.fromkeys(cell.target for cell in cells)))
    checks = [cell for cell in cells if cell.job]
    count = {1: "its gate passes", 2: "both required gates pass"}.get(
        len(checks), f"all {len(checks)} required gates pass"
    )
    parts = [f"it builds on {names}" + (f", and {count}" if checks else "; no workload was run")]
    parts += dict.fromkeys(judged[cell.id].reason for cell in checks if judged[cell.id].reason)
    optional = [
        cell for cell in gate.cells if cell.role == "candidate" and cell.target not in set(gate.required_targets)
    ]
    for status, verb in (("fail", "failed"), ("incomplete", "gave no answer")):
        if others := list(dict.fromkeys(cell.target for cell in optional if judged[cell.id].status == status)):
            parts.append(f"optional {_some(others)} {verb}")
    return "; ".join(parts)


def _some(names: list[str]) -> str:
    shown = names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
