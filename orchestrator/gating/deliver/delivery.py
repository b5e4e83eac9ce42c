"""Hand a verdict to those who asked for it: the `on_verdict` command, and the PRs."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select, update

from orchestrator.contract.files import locked
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate
from orchestrator.gating.deliver.posting import posting, posts_for
from orchestrator.gating.follow.conclude import conclude
from orchestrator.gating.workspace import Workspace
from orchestrator.report.document import document
from orchestrator.schema.settings import Settings

_HOOK_TIMEOUT = 300
_RETRIED_FOR = 7 * 86400
_WITHOUT_COMMENT_OR_HOOK = ("pick", "check")


def deliver(workspace: Workspace, gate_id: int, current: Settings | None = None, overrule: bool = False) -> list[str]:
    """Returns what went wrong; whatever failed stays due. `current` overrides the settings frozen with the gate."""
    with locked(workspace.state / "delivering.lock"):
        with workspace.db.read() as session:
            gate = session.get_one(Gate, gate_id)
            if gate.heads is None or (gate.announced == gate.verdict and not gate.wants_post):
                return []
            frozen = Settings.model_validate(gate.settings)
            settings, in_full = current or frozen, gate.origin not in _WITHOUT_COMMENT_OR_HOOK
            hook = settings.on_verdict if frozen.on_verdict and in_full and gate.announced != gate.verdict else None
            report = document(session, gate) if hook or gate.wants_post else {}
        problems = _announce(workspace, hook, report) if hook else []
        if not problems:
            _record(workspace, gate_id, announced=gate.verdict)
        if gate.wants_post:
            try:
                with posting(workspace.state, settings) as poster:
                    poster.send(posts_for(workspace.folder, report, in_full or overrule), gate.created, overrule)
                _record(workspace, gate_id, wants_post=gate.finished is None)
            except TrainError as error:
                again = f"`train report {gate_id} --post` or the next `train cron` tries again"
                problems.append(f"Not posted: {error} The verdict is stored; {again}.")
    return problems


def undelivered(workspace: Workspace) -> Sequence[int]:
    due = Gate.wants_post | Gate.announced.is_distinct_from(Gate.verdict)
    with workspace.db.read() as session:
        recent = Gate.finished > time.time() - _RETRIED_FOR
        return session.scalars(select(Gate.id).where(recent, due).order_by(Gate.id)).all()


def deliver_late(workspace: Workspace, gate_id: int, current: Settings | None, overrule: bool = False) -> list[str]:
    """Time has passed, so the heads are checked again first."""
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        frozen = Settings.model_validate(gate.settings)
    if gate.wants_post or (frozen.on_verdict and gate.origin not in _WITHOUT_COMMENT_OR_HOOK):
        conclude(workspace, frozen, gate_id)
    return deliver(workspace, gate_id, current, overrule)


def post_again(workspace: Workspace, gate_id: int | None, current: Settings | None) -> list[str]:
    """A gate that is asked for by name replaces a newer one's comment."""
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        gate.wants_post = True
    if gate.heads is None:
        return [f"Gate {gate.id} is still running; `train resume {gate.id}` posts it when it ends."]
    return deliver_late(workspace, gate.id, current, overrule=True)


def _record(workspace: Workspace, gate_id: int, **done: object) -> None:
    with workspace.db.write() as session:
        session.execute(update(Gate).where(Gate.id == gate_id).values(done))


def _announce(workspace: Workspace, hook: str, report: dict[str, Any]) -> list[str]:
    again = f"Check the command; `train resume {report['id']}` or the next `train cron` runs it again."
    try:
        done = subprocess.run(
            ["bash", "-c", hook],
            input=f"{json.dumps(report)}\n".encode(),
            cwd=workspace.folder,
            stdout=sys.stderr,
            timeout=_HOOK_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return [f"`on_verdict` was stopped after {_HOOK_TIMEOUT} s. {again}"]
    return [f"`on_verdict` exited with {done.returncode}. {again}"] if done.returncode else []
