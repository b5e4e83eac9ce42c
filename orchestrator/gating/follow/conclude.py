"""Look at the origin once more, then store the verdict."""

import shutil
import time
from typing import Any

from sqlalchemy.orm import Session

from orchestrator.contract.files import read_json, write_json
from orchestrator.evidence import queries
from orchestrator.evidence.drift import drift_of
from orchestrator.evidence.models import Gate
from orchestrator.gating.follow.heads import check_heads
from orchestrator.gating.workspace import Workspace
from orchestrator.schema.settings import Settings
from orchestrator.verdict.gate import decide


def conclude(workspace: Workspace, settings: Settings, gate_id: int) -> None:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
    heads: dict[str, Any] = {} if gate.stack.conflicts else check_heads(workspace, settings, gate)
    with workspace.db.write() as session:
        gate = session.get_one(Gate, gate_id)
        gate.heads = heads
        if gate.finished is None and all(run.state == "done" for run in gate.runs):
            gate.finished = time.time()
        verdict = decide(gate)
        gate.verdict, gate.reason = verdict.word, verdict.reason
        for cell in gate.cells:
            cell.status = verdict.cells[cell.id].status
            if cell.attempt and cell.attempt.whole and cell.job:
                cell.drift = drift_of(session, cell.attempt, cell.rules["expect"], cell.reference)
    with workspace.db.read() as session:
        _prune_logs(workspace, session, gate_id, settings.keep_logs)


def _prune_logs(workspace: Workspace, session: Session, latest: int, budget: float) -> None:
    """Scores, samples and raw records are in the database, and stay. The ledger saves walking old folders."""
    ledger = workspace.state / "runs/sizes.json"
    folder = ledger.parent / str(latest)
    if not folder.is_dir():
        return
    sizes: dict[str, int] = read_json(ledger) or {}
    sizes[str(latest)] = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    spared = {str(latest), *(str(gate.id) for gate in queries.open_gates(session))}
    excess = sum(sizes.values()) - budget
    for name in sorted(sizes.keys() - spared, key=int):
        if excess <= 0:
            break
        shutil.rmtree(ledger.parent / name, ignore_errors=True)
        excess -= sizes.pop(name)
    write_json(ledger, sizes)
