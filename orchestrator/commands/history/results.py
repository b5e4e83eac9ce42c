"""One stored result, as `history` and `compare` both show it."""

from typing import Any

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.evidence.drift import drift_of
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.report import figures
from orchestrator.verdict.cells import judge

Json = dict[str, Any]

UNKNOWN_HOST = "(unknown)"
"""No ssh alias can be spelled so."""


def described(attempt: Attempt, cell: Cell | None, expect: limits.Expect) -> Json:
    """`cell` is where it was judged, or linked to a stack."""
    result = attempt.result
    status = _status(attempt, cell)
    regressed = cell and status == "fail" and attempt.outcome == "measured"
    return {
        "attempt": attempt.id,
        "gate": attempt.run and attempt.run.gate_id,
        "spec": cell.spec if cell and attempt.imported else attempt.spec,
        "created": attempt.created,
        "host": attempt.host,
        "status": status,
        "reason": judge(attempt, cell.rules, cell.reference).reason if cell and regressed else result.reason,
        "imported": bool(attempt.imported),
        "whole": attempt.whole,
        "stopped": result.stopped,
        "metrics": result.metrics,
        "score": figures.score(result.metrics, dict(expect)),
        "n": figures.count(result.metrics),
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


def same_host(one: Attempt, other: Attempt) -> bool:
    return one.host == other.host != UNKNOWN_HOST


def drift(session: Session, attempt: Attempt, expect: limits.Expect, shown: Attempt | None = None) -> list[Json]:
    """`shown` is a result that stands beside this one already."""
    unknowable = limits.speed_metrics(expect) if attempt.host == UNKNOWN_HOST else []
    return drift_of(session, attempt, {name: expect[name] for name in expect if name not in unknowable}, shown)
