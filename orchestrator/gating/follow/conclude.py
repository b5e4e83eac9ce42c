"""Look at the origin once more, then store the verdict."""

import logging

from orchestrator.evidence.drift import drift_of
from orchestrator.evidence.models import Gate
from orchestrator.gating import lifecycle
from orchestrator.gating.follow.heads import check_heads
from orchestrator.gating.follow.pruning import prune_logs
from orchestrator.gating.workspace import Workspace
from orchestrator.verdict.gate import decide

log = logging.getLogger(__name__)


def conclude(workspace: Workspace, gate_id: int) -> None:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        settings = gate.settings
    heads = {} if gate.stack.conflicts else check_heads(workspace, settings, gate)
    with workspace.db.write() as session:
        gate = session.get_one(Gate, gate_id)
        lifecycle.concluded(gate, heads)
        verdict = decide(gate)
        log.debug("gate %s: %s: %s", gate_id, verdict.word, verdict.reason)
        gate.verdict, gate.reason = verdict.word, verdict.reason
        for cell in gate.cells:
            cell.status = verdict.cells[cell.id].status
            if cell.attempt and cell.attempt.whole and not cell.is_build:
                cell.drift = drift_of(session, cell.attempt, cell.expect, cell.reference)
    prune_logs(workspace, gate_id, settings.keep_logs)
