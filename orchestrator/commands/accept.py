"""Take a bare base's results as its new reference."""

import getpass
import time

from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Acceptance, Cell, Gate
from orchestrator.gating import lifecycle
from orchestrator.gating.workspace import Workspace
from orchestrator.verdict.cells import judge

_LONGEST_REASON = 500


def accept(workspace: Workspace, gate_id: int | None, why: str) -> int:
    """Record it, and open the gate's rulings so that it is judged again. Returns the gate's number."""
    why = " ".join(why.split())
    if not why or len(why) > _LONGEST_REASON:
        raise UsageError(
            f"Say why in 1 to {_LONGEST_REASON} characters, such as --why 'int4 costs 2 points, as agreed'."
        )
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        for cell in _results_of(gate):
            lifecycle.ruled(cell, {"waiting": "waiting to be judged again"})
            cell.acceptance = cell.acceptance or Acceptance(who=getpass.getuser(), why=why, created=time.time())
        return gate.id


def _results_of(gate: Gate) -> list[Cell]:
    base = gate.stack.base_name
    if not gate.stack.is_bare or gate.stack.conflicts:
        raise UsageError(
            f"Gate {gate.id} is of {gate.spec}, and only a bare base can be accepted."
            f" Once it has landed, run `train gate {base}` and accept that."
        )
    if gate.cancelled:
        raise UsageError(f"Gate {gate.id} was cancelled. `train gate {base}` reuses its results; accept that.")
    if gate.is_open:
        raise UsageError(f"Gate {gate.id} is still running. Follow it with `train resume {gate.id}` first.")
    if gate.against or not gate.jobs_digest:
        raise UsageError(f"Gate {gate.id} cannot be judged again. `train gate {base}` reuses its results; accept that.")
    cells = [cell for cell in gate.own_cells if cell.job and cell.attempt and cell.attempt.whole]
    for cell in gate.required_cells:
        alone = judge(cell.attempt, cell.expect, None) if cell.attempt else None
        if alone and alone.status == "fail":
            fix = "Change that limit under `expect`" if cell in cells else "Mend that"
            what = f"{cell.target} {cell.label if cell.job else 'build'}"
            raise UsageError(f"No reference would let {what} pass: {alone.reason}. {fix}, and gate {base} again.")
    if not cells:
        raise UsageError(f"Gate {gate.id} has no scores. Run `train gate {base}`, and accept that.")
    return cells
