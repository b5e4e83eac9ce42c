"""Store a result that a box has sent. Any number of controllers may store the same one."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from orchestrator.contract.result import Result
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt, Cell, Run
from orchestrator.gating.follow.culprits import explain_build
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import draw_of
from orchestrator.schema.settings import Settings

_ROUNDING = 0.011


def ingest(workspace: Workspace, settings: Settings, run_id: int, name: str, result: Result) -> None:
    with workspace.db.read() as session:
        run = session.get_one(Run, run_id)
        cell = next((cell for cell in run.gate.cells if cell.run_id == run_id and cell.step == result.step), None)
        if not cell:
            return
        folder = workspace.state / run.folder / "attempts" / name
        if result.outcome == "measured" and cell.rules.get("draw") is not None:
            _rescore(result, folder / "out/responses.jsonl", cell.rules["draw"])
        if not cell.job and result.outcome == "failed":
            result.diagnostics = _first_causes(folder / "build.log", result)
        found = session.get_one(Attempt, result.reused_attempt).result if result.reused_attempt else result
        diagnostics = explain_build(workspace.repo, settings, cell, run.gate.stack, found.diagnostics)
    with workspace.db.write() as session:
        cell = session.get_one(Cell, cell.id)
        run = session.get_one(Run, run_id)
        if name in run.received:
            return
        run.received = [*run.received, name]
        attempt = _attempt_for(session, cell, name, result)
        if attempt:
            session.add(attempt)
        run.gate.heads = None
        # A rebuild after an interruption takes nothing away from a step that has its answer.
        answered = cell.attempt and cell.attempt.outcome != "trouble"
        if answered and (not attempt or attempt.outcome == "trouble" or cell.job):
            return
        cell.attempt, cell.key, cell.reused_by = attempt or cell.attempt, result.key, result.reused_by
        cell.skipped = None if attempt else result.reason
        cell.hardware, cell.diagnostics = result.hardware or None, diagnostics


def _attempt_for(session: Session, cell: Cell, name: str, result: Result) -> Attempt | None:
    if result.outcome == "skipped":
        return None
    if result.outcome == "reused":
        return session.get_one(Attempt, result.reused_attempt)
    owner = cell
    if result.copied_from:
        uid, name = result.copied_from
        theirs = select(Cell).join(Cell.run).where(Run.uid == uid, Cell.step == result.step)
        owner = session.scalar(theirs) or cell
    assert owner.run
    stored = session.scalar(select(Attempt).where(Attempt.run_id == owner.run_id, Attempt.name == name))
    facts = ("run_id", "spec", "target", "job", "profile", "series", "conditions", "source_key", "kernel_free_key")
    return stored or queries.new_attempt(
        result,
        owner.rules.get("expect"),
        name=name,
        host=owner.run.host,
        stopped_against=owner.reference_id if result.stopped else None,
        **{fact: getattr(owner, fact) for fact in facts},
    )


def _first_causes(log: Path, result: Result) -> list[dict[str, Any]]:
    from orchestrator.source.diagnostics import Diagnostic, first_causes

    if not result.excerpt or not log.exists():
        return [asdict(Diagnostic(None, None, result.reason, result.excerpt))]
    with log.open(errors="replace") as lines:
        return [asdict(diagnostic) for diagnostic in first_causes(lines)]


def _rescore(result: Result, responses: Path, params: dict[str, str]) -> None:
    """Atlas stores no per-sample correctness, and its scorer is part of the code under test."""
    from orchestrator.kinds.bfcl import rescore

    try:
        rescored = rescore(responses, draw_of(params)) if responses.exists() else None
    except TrainError as error:
        result.notes.append(f"only the totals were compared: {error}")
        return
    if rescored:
        result.samples = dict(rescored.samples)
        for metric, value in rescored.metrics.items():
            if abs(result.metrics.get(metric, value) - value) > _ROUNDING:
                result.notes.append(
                    f"the stack's own scorer gives {metric} {result.metrics[metric]:g}, and train's gives {value:g}"
                )
