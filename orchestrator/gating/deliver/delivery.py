"""Hand a verdict to those who asked for it: the `on_verdict` command, and the PRs."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence

from sqlalchemy import select, update

from orchestrator.boxes.mode import Mode
from orchestrator.contract.files import locked
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.columns import GateState
from orchestrator.evidence.models import Gate
from orchestrator.gating.deliver.statuses import post, withdraw_contradicted
from orchestrator.gating.follow.conclude import conclude
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import Workspace
from orchestrator.report.document import document
from orchestrator.report.model import Report
from orchestrator.schema.settings import Settings

_HOOK_TIMEOUT = 300
_RETRIED_FOR = 7 * 86400


def deliver(
    workspace: Workspace, gate_id: int, watcher: Watcher, current: Settings | None = None, overrule: bool = False
) -> list[str]:
    """Run `on_verdict` and post, as far as each is due. Returns what went wrong, which stays due.

    `current` overrides the settings that were frozen with the gate.
    """
    with locked(workspace.state / "delivering.lock"):
        with workspace.db.read() as session:
            gate = session.get_one(Gate, gate_id)
            is_news = gate.announced != gate.verdict
            if gate.state is GateState.RUNNING or not (is_news or gate.wants_post):
                return []
            settings = current or gate.settings
            hook = settings.on_verdict if gate.settings.on_verdict and gate.origin.is_announced and is_news else None
            report = document(session, gate) if hook else None
            posts = gate.wants_post or queries.has_posted(session, gate_id)
        problems = _announce(workspace, hook, report) if hook and report else []
        if not problems:
            _record(workspace, gate_id, announced=gate.verdict)
        try:
            said = []
            if posts:
                _record(workspace, gate_id, wants_post=True)
                said = post(workspace, gate_id, settings, overrule)
                _record(workspace, gate_id, wants_post=gate.is_open)
            said += withdraw_contradicted(workspace, gate_id, settings) if gate.verdict == "fail" else []
        except TrainError as error:
            again = f"`train report {gate_id} --post` or the next `train cron`" if posts else "the next `train cron`"
            return [*problems, f"Not posted: {error} The verdict is stored; {again} tries again."]
    for text in said:
        watcher.notice(text)
    return problems


def undelivered(workspace: Workspace) -> Sequence[int]:
    due = Gate.wants_post | Gate.announced.is_distinct_from(Gate.verdict)
    with workspace.db.read() as session:
        recent = Gate.finished > time.time() - _RETRIED_FOR
        return session.scalars(select(Gate.id).where(recent, due).order_by(Gate.id)).all()


def deliver_late(
    workspace: Workspace, gate_id: int, watcher: Watcher, current: Settings | None, overrule: bool = False
) -> list[str]:
    """Deliver a gate that ended some time ago, after checking its heads again."""
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        frozen = gate.settings
    if gate.wants_post or (frozen.on_verdict and gate.origin.is_announced):
        conclude(workspace, gate_id, Mode.FOLLOW, watcher)
    return deliver(workspace, gate_id, watcher, current, overrule)


def post_again(workspace: Workspace, gate_id: int | None, watcher: Watcher, current: Settings | None) -> list[str]:
    """Post this gate, even over a newer one's comment."""
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        gate.wants_post = True
    if gate.state is GateState.RUNNING:
        return [f"Gate {gate.id} is still running; `train resume {gate.id}` posts it when it ends."]
    return deliver_late(workspace, gate.id, watcher, current, overrule=True)


def _record(workspace: Workspace, gate_id: int, **done: object) -> None:
    with workspace.db.write() as session:
        session.execute(update(Gate).where(Gate.id == gate_id).values(done))


def _announce(workspace: Workspace, hook: str, report: Report) -> list[str]:
    again = f"Check the command; `train resume {report.id}` or the next `train cron` runs it again."
    try:
        done = subprocess.run(
            ["bash", "-c", hook],
            input=f"{json.dumps(report.model_dump(mode='json'))}\n".encode(),
            cwd=workspace.folder,
            stdout=sys.stderr,
            timeout=_HOOK_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return [f"`on_verdict` was stopped after {_HOOK_TIMEOUT} s. {again}"]
    return [f"`on_verdict` exited with {done.returncode}. {again}"] if done.returncode else []
