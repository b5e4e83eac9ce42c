"""One stored result, as `history` and `compare` both show it."""

from typing import TypedDict

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.contract.result import EarlyStop
from orchestrator.evidence.columns import Drift
from orchestrator.evidence.drift import drift_of
from orchestrator.evidence.models import UNKNOWN_HOST, Attempt, Cell
from orchestrator.report import wording
from orchestrator.verdict.cells import judge


class StoredResult(TypedDict):
    attempt: int
    gate: int | None
    spec: str
    created: float
    host: str
    status: str
    reason: str
    imported: bool
    whole: bool
    stopped: EarlyStop | None
    metrics: dict[str, float]
    score: str
    n: int | None
    run_id: str | None


def described(attempt: Attempt, cell: Cell | None, expect: limits.Expect) -> StoredResult:
    """`cell` is where it was judged, or linked to a stack."""
    result = attempt.result
    status = _status(attempt, cell)
    regressed = cell and status == "fail" and attempt.outcome == "measured"
    return {
        "attempt": attempt.id,
        "gate": attempt.run.gate_id if attempt.run else None,
        "spec": cell.spec if cell and attempt.imported else attempt.spec,
        "created": attempt.created,
        "host": attempt.host,
        "status": status,
        "reason": judge(attempt, cell.expect, cell.reference, cell.keeps_tests).reason
        if cell and regressed
        else result.reason,
        "imported": bool(attempt.imported),
        "whole": attempt.whole,
        "stopped": result.stopped,
        "metrics": result.metrics,
        "score": wording.score(result.metrics, expect),
        "n": wording.count(result.metrics),
        "run_id": result.run_id,
    }


def _status(attempt: Attempt, cell: Cell | None) -> str:
    if attempt.outcome != "measured":
        return "fail" if attempt.outcome == "failed" else "incomplete"
    if attempt.imported:
        return "imported"
    if cell and cell.role == "candidate" and cell.status in ("pass", "fail"):
        return cell.status
    return "reference" if attempt.run and attempt.run.role == "reference" else "measured"


def unlike(own: dict[str, str], wanted: dict[str, str]) -> list[str]:
    """How these conditions depart from the wanted ones."""
    return [
        f"{name} is {own.get(name, 'absent')[:80]}, not {wanted.get(name, 'absent')[:80]}"
        for name in sorted(own.keys() | wanted.keys(), key=lambda name: (name != "profile.model", name))
        if own.get(name) != wanted.get(name)
    ]


def drift(session: Session, attempt: Attempt, expect: limits.Expect, shown: Attempt | None = None) -> list[Drift]:
    """`shown` is a result that stands beside this one already."""
    unknowable = limits.speed_metrics(expect) if attempt.host == UNKNOWN_HOST else []
    return drift_of(session, attempt, {name: expect[name] for name in expect if name not in unknowable}, shown)
