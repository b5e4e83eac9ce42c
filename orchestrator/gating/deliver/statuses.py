"""Post a gate, and withdraw its pass when that stops being true."""

import time

from sqlalchemy import select, update

from orchestrator.boxes.mode import Mode
from orchestrator.evidence.columns import Heads, Origin
from orchestrator.evidence.models import Cell, Gate, Posted
from orchestrator.gating.deliver.posting import Overwrite, Poster, posting, posts_for
from orchestrator.gating.deliver.standing import Pulls, aimed_elsewhere, contradicted, is_an_experiment, left_the_stack
from orchestrator.gating.follow.conclude import check_new_base
from orchestrator.gating.follow.heads import check_heads
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import Workspace
from orchestrator.report.document import document
from orchestrator.schema.settings import Settings
from orchestrator.source.git import CommitId

_COMMITS_WATCHED_FOR = 7 * 86400
_CLOSED_PRS_WATCHED_FOR = 90 * 86400


def post(workspace: Workspace, gate_id: int, settings: Settings, overrule: bool) -> list[str]:
    """Returns what the user should know."""
    gate = _gate(workspace, gate_id)
    heads = gate.heads or Heads()
    with posting(workspace, settings) as poster:
        pulls = {int(pr.number): poster.forge.pull(pr.number) for pr in gate.stack.prs if pr.number}
        elsewhere = aimed_elsewhere(workspace, settings.repo, gate.stack, heads, pulls)
        with workspace.db.read() as session:
            elsewhere = elsewhere or is_an_experiment(session, session.get_one(Gate, gate_id))
        withdrawn = None
        if gate.verdict == "pass" and not elsewhere:
            if any(pr.pinned for pr in gate.stack.prs) and len(gate.stack.prs) > 1:
                heads = check_heads(workspace, gate_id, pinned_too=True)
            withdrawn = _reason_to_withdraw(workspace, gate_id, settings, heads, pulls)
        _send(workspace, poster, gate_id, withdrawn, "any" if overrule else "older", with_statuses=not elsewhere)
    if elsewhere:
        return [f"No status was set, since {elsewhere}."]
    return [f"The statuses of gate {gate_id} are not green, since {withdrawn}."] if withdrawn else []


def review(workspace: Workspace, gate_id: int, settings: Settings, open_pulls: Pulls, watcher: Watcher) -> str | None:
    """Look again at a pass that stands on the forge. Returns what has changed, in words."""
    gate = _gate(workspace, gate_id)
    numbers = [int(pr.number) for pr in gate.stack.prs if pr.number]
    still_tested = any(
        (pull.number, pull.head) == (pr.number, pr.head) for pull in open_pulls.values() for pr in gate.stack.prs
    )
    if numbers and not still_tested:
        # Its PRs may yet be reopened, or reset to these heads.
        _stop_watching(workspace, gate, after=_CLOSED_PRS_WATCHED_FOR)
        return None
    if not numbers:
        _stop_watching(workspace, gate, after=_COMMITS_WATCHED_FOR)
    # Cron builds a single PR again by itself when its base moves.
    follows_origin = gate.stack.prs and gate.origin is not Origin.CRON_PR_BUILD
    heads = check_heads(workspace, gate_id, pinned_too=True) if follows_origin else Heads()
    if "unknown" in heads:
        return None
    if "base" in heads and gate.verdict != "pass":
        heads["stale"] = f"{gate.stack.base_name} has moved"
    elif "base" in heads and "stale" not in heads:
        heads |= check_new_base(workspace, gate_id, CommitId(heads["base"]), Mode.FOLLOW, watcher)
    with posting(workspace, settings) as poster:
        pulls = {number: open_pulls.get(number) or poster.forge.pull(number) for number in numbers}
        elsewhere = aimed_elsewhere(workspace, settings.repo, gate.stack, Heads(), pulls)
        withdrawn = elsewhere or _reason_to_withdraw(workspace, gate_id, settings, heads, pulls)
        if withdrawn == gate.withdrawn:
            return None
        _send(workspace, poster, gate_id, withdrawn, "its own")
    change = f"is withdrawn, since {withdrawn}" if withdrawn else "holds again"
    return f"The {'pass' if gate.verdict == 'pass' else 'green status'} of gate {gate_id}, {gate.spec}, {change}."


def withdraw_contradicted(workspace: Workspace, gate_id: int, settings: Settings) -> list[str]:
    """After a failure, posted or not: take back the passes that rested on the same content."""
    with workspace.db.read() as session:
        keys = {cell.source_key for cell in session.get_one(Gate, gate_id).required_cells if cell.status == "fail"}
        sharing = (
            select(Gate)
            .join(Posted)
            .where(Posted.told == "pass", Gate.withdrawn.is_(None), Gate.cells.any(Cell.source_key.in_(keys)))
        )
        reasons = {gate.id: contradicted(session, workspace.repo, gate) for gate in session.scalars(sharing.distinct())}
    said = []
    for passed, reason in reasons.items():
        if reason:
            with posting(workspace, settings) as poster:
                _send(workspace, poster, passed, reason, "its own")
            said.append(f"The posted pass of gate {passed} is withdrawn, since {reason}.")
    return said


def _reason_to_withdraw(
    workspace: Workspace, gate_id: int, settings: Settings, heads: Heads, pulls: Pulls
) -> str | None:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        left = left_the_stack(workspace.repo, gate, heads, pulls, settings.cron.label)
        return left or heads.get("stale") or heads.get("unknown") or contradicted(session, workspace.repo, gate)


def _send(
    workspace: Workspace,
    poster: Poster,
    gate_id: int,
    withdrawn: str | None,
    overwrite: Overwrite,
    with_statuses: bool = True,
) -> None:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        report = document(session, gate)
    with_comment = gate.origin.is_announced or overwrite == "any"
    posts = posts_for(workspace.folder, report, gate.options, with_comment, with_statuses, withdrawn)
    poster.send(posts, gate_id, overwrite)
    # Only now, so that a post that failed is made again.
    with workspace.db.write() as session:
        session.get_one(Gate, gate_id).withdrawn = withdrawn


def _gate(workspace: Workspace, gate_id: int) -> Gate:
    with workspace.db.read() as session:
        return session.get_one(Gate, gate_id)


def _stop_watching(workspace: Workspace, gate: Gate, after: float) -> None:
    if time.time() - gate.created > after:
        with workspace.db.write() as session:
            session.execute(update(Posted).where(Posted.gate_id == gate.id, Posted.told == "pass").values(told="other"))
