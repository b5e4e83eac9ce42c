"""Every change of a run's or a gate's state. docs/architecture.md has the table.

Call these inside a write session. Several controllers may follow one gate, so each is safe to repeat.
"""

import logging
import time

from orchestrator.contract.messages import Progress
from orchestrator.evidence.columns import Heads, Ruling, RunState
from orchestrator.evidence.models import Cell, Gate, Run

log = logging.getLogger(__name__)


def attending(run: Run, may_start: bool) -> None:
    """A controller is about to call the run's box."""
    run.trouble = None
    run.gate.heads = run.gate.finished = None
    if may_start and run.state is RunState.PENDING:
        _move(run, RunState.SENT)


def started(run: Run) -> None:
    """The box has the plan."""
    if _move(run, RunState.STARTED):
        run.plan = run.trouble = None


def progressed(run: Run, progress: Progress) -> None:
    if not run.is_over:
        run.progress = progress


def received(run: Run, attempt: str) -> None:
    """A new result outdates the gate's verdict."""
    log.debug("gate %s, %s: stored %s", run.gate_id, run.label, attempt)
    run.received = [*run.received, attempt]
    run.gate.heads = None


def ended(run: Run, trouble: str | None) -> None:
    if _move(run, RunState.DONE):
        run.plan = run.progress = None
        run.trouble = trouble


def lost(run: Run) -> None:
    """Its runner is gone, and this controller was not asked to start it again."""
    if _move(run, RunState.LOST):
        run.progress = {"phase": f"lost: its runner is gone; `train resume {run.gate_id}` starts it again"}


def absent(run: Run) -> None:
    """The box does not have the run, and was not given it."""
    if run.state in (RunState.STARTED, RunState.LOST):
        ended(run, f"its folder is gone from {run.workdir} on {run.host}; gate it again")
    elif run.gate.cancelled:
        ended(run, None)
    else:
        progressed(run, {"phase": f"not started; `train resume {run.gate_id}` starts it"})


def unreached(run: Run, cause: str) -> None:
    """This controller could not hand the plan over. Another one may have."""
    if run.state in (RunState.PENDING, RunState.SENT):
        _move(run, RunState.UNREACHED)
        run.trouble, run.progress = f"cannot use {run.host}: {cause}", None


def silent(run: Run, cause: str) -> None:
    """The box stopped answering. The run may well go on there, so its state stays."""
    if not run.is_over:
        run.trouble = f"no contact with {run.host}: {cause}; `train resume {run.gate_id}` collects its results"


def reopen(gate: Gate) -> None:
    """Give the runs that never reached their box another chance."""
    for run in gate.runs:
        if run.state is RunState.UNREACHED and not gate.cancelled:
            _move(run, RunState.PENDING)
            gate.finished = None


def ruled(cell: Cell, ruling: Ruling) -> None:
    if ruling != cell.ruling:
        log.debug("gate %s, %s %s: %s", cell.gate_id, cell.target, cell.step, ruling or "settled")
        cell.ruling = ruling


def extended(gate: Gate, superseded: list[Cell]) -> None:
    """The gate gets further runs: controls, or these steps over again."""
    gate.heads = gate.finished = None
    for cell in superseded:
        cell.role = "superseded"


def cancel(gate: Gate) -> bool:
    """Returns whether the gate was still open."""
    if gate.is_open:
        log.debug("gate %s: cancelled", gate.id)
        gate.cancelled = True
    return gate.is_open


def concluded(gate: Gate, heads: Heads) -> None:
    gate.heads = heads
    if heads.get("building"):
        gate.finished = None
    elif gate.is_open and all(run.is_over for run in gate.runs):
        gate.finished = time.time()
    log.debug("gate %s: %s", gate.id, gate.state)


def _move(run: Run, state: RunState) -> bool:
    """Returns False for a run that is done, which stays so."""
    if run.state is RunState.DONE:
        return False
    if run.state is not state:
        log.debug("gate %s, %s: %s -> %s", run.gate_id, run.label, run.state, state)
        run.state = state
    return True
