"""Store a result that a box has sent. Any number of controllers may store the same one."""

from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from orchestrator.contract.result import BuildError, Result
from orchestrator.evidence import queries
from orchestrator.evidence.columns import untraced
from orchestrator.evidence.models import Attempt, Cell, Run
from orchestrator.gating import lifecycle
from orchestrator.gating.follow.culprits import explain_build, misses_a_removed_name
from orchestrator.gating.workspace import Workspace
from orchestrator.kinds import kind_of
from orchestrator.schema.settings import Settings
from orchestrator.source.git import GitError


def ingest(workspace: Workspace, settings: Settings, run_id: int, name: str, result: Result) -> None:
    with workspace.db.read() as session:
        run = session.get_one(Run, run_id)
        cell = next((cell for cell in run.gate.cells if cell.run_id == run_id and cell.step == result.step), None)
        if not cell:
            return
        folder = workspace.state / run.folder / "attempts" / name
        if result.outcome == "measured":
            kind_of(cell.rules).complete(result, folder / "out", cell.rules)
        if cell.is_build and result.outcome == "failed":
            result.diagnostics = _first_causes(folder / "build.log", result)
        found = session.get_one(Attempt, result.reused_attempt).result if result.reused_attempt else result
        try:
            diagnostics = explain_build(workspace.repo, settings, cell, run.gate.stack, found.diagnostics)
            if cell.role == "candidate" and misses_a_removed_name(workspace.repo, run.gate.stack, result.diagnostics):
                result.lasting = not result.sign
        except GitError:
            diagnostics = [untraced(error) for error in found.diagnostics]
    with workspace.db.write() as session:
        cell = session.get_one(Cell, cell.id)
        run = session.get_one(Run, run_id)
        if name in run.received:
            return
        lifecycle.received(run, name)
        attempt = _attempt_for(session, cell, name, result)
        if attempt and not attempt.id:
            attempt.reads_digest = queries.store_blob(session, result.reads) if result.reads else None
            session.add(attempt)
        # A second build in one run takes nothing away from a step that has its answer.
        answered = cell.attempt and cell.attempt.outcome != "trouble"
        if answered and (not attempt or attempt.outcome != "measured" or cell.job):
            return
        cell.attempt, cell.key, cell.reused_by = attempt or cell.attempt, result.key, result.reused_by
        cell.skipped = None if attempt else result.reason
        if cell.ruling is not None:
            lifecycle.ruled(cell, {"waiting": "waiting for its control"})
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
    return stored or queries.new_attempt(owner, result, name, owner.run.host)


def _first_causes(log: Path, result: Result) -> list[BuildError]:
    from orchestrator.source.diagnostics import first_causes

    if not result.excerpt or not log.exists():
        return [BuildError(file=None, line=None, message=result.reason, excerpt=result.excerpt)]
    with log.open(errors="replace") as lines:
        causes = first_causes(lines)
    return [BuildError(file=it.file, line=it.line, message=it.message, excerpt=it.excerpt) for it in causes]
