"""Take up or stop a gate that is already recorded."""

from orchestrator.evidence import queries
from orchestrator.gating.workspace import Workspace


def reopen(workspace: Workspace, gate_id: int | None) -> int:
    """Runs whose box could not be reached get another chance."""
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        for run in gate.runs:
            if run.state == "done" and run.plan and not gate.cancelled:
                run.state, gate.finished = "pending", None
        return gate.id


def mark_cancelled(workspace: Workspace, gate_id: int | None) -> tuple[int, bool]:
    """Also returns whether it was still running."""
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        running = gate.finished is None
        gate.cancelled |= running
        return gate.id, running
