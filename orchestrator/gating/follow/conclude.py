"""Look at the origin once more, then store the verdict."""

import logging
import time
from dataclasses import replace

from orchestrator.boxes.mode import Mode
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Heads, Origin
from orchestrator.evidence.drift import drift_of
from orchestrator.evidence.models import Gate
from orchestrator.gating import lifecycle
from orchestrator.gating.follow.follower import follow
from orchestrator.gating.follow.heads import check_heads, targets_reached
from orchestrator.gating.follow.pruning import prune_logs
from orchestrator.gating.frozen_config import config_of
from orchestrator.gating.prepare.start import start
from orchestrator.gating.project import GateRequest, Project
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.options import Options
from orchestrator.source.git import CommitId
from orchestrator.source.stack.compose import restack
from orchestrator.verdict.gate import decide

log = logging.getLogger(__name__)

_MOST_BUILDS_OF_A_MERGE = 3
_REST_AFTER_TROUBLE = 3600


def conclude(workspace: Workspace, gate_id: int, mode: Mode, watcher: Watcher) -> None:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        settings = gate.settings
    heads = {} if gate.stack.conflicts else check_heads(workspace, gate_id)
    if "base" in heads and _would_post_a_pass(workspace, gate_id, heads):
        heads |= check_new_base(workspace, gate_id, CommitId(heads["base"]), mode, watcher)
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


def check_new_base(workspace: Workspace, gate_id: int, tip: CommitId, mode: Mode, watcher: Watcher) -> Heads:
    """A status speaks of what would land, so build the stack on its base's new tip. Empty if that does no harm."""
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        moved = f"{gate.stack.base_name} moved to {tip[:10]}"
        try:
            now = restack(workspace.repo, replace(gate.stack, base=tip), gate.stack.prs)
        except TrainError as error:
            return Heads(unknown=str(error))
        if now.conflicts:
            return Heads(stale=f"{moved}, and the stack no longer merges")
        reached = [] if now.is_bare else targets_reached(session, workspace.repo, gate, now)
        if not reached:
            return Heads()
        if not gate.jobs_digest:
            return Heads(stale=f"{moved}, which changes what {', '.join(reached)} would build")
        request = Project(config_of(session, workspace, gate)).ask(now, Options(reached, build_only=True))
    built = _build(workspace, request, mode, watcher)
    if built.verdict == "pass":
        return Heads()
    if built.verdict == "fail":
        return Heads(stale=f"{moved}, where {str(built.reason).partition(';')[0]} (gate {built.id})")
    if built.is_open:
        return Heads(building=True, unknown=f"gate {built.id} is building it again, since {moved}")
    return Heads(unknown=f"{moved}, and gate {built.id} could not build the stack there: {built.reason}")


def _would_post_a_pass(workspace: Workspace, gate_id: int, heads: Heads) -> bool:
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        posts = gate.wants_post or queries.has_posted(session, gate_id)
        gate.heads = heads  # Only for `decide`: this session is never written.
        return posts and not gate.stack.is_bare and decide(gate).word == "pass"


def _build(workspace: Workspace, request: GateRequest, mode: Mode, watcher: Watcher) -> Gate:
    with workspace.db.read() as session:
        earlier = queries.latest_gates(session, _MOST_BUILDS_OF_A_MERGE, Gate.identity == request.identity)
    if earlier and not earlier[0].is_open:
        answered = earlier[0].verdict in ("pass", "fail")
        lately = time.time() - earlier[-1].created < _REST_AFTER_TROUBLE
        if answered or (len(earlier) == _MOST_BUILDS_OF_A_MERGE and lately):
            return earlier[0]
    started = start(request, origin=Origin.LANDING)
    gate_id = started.gate_id
    if not started.attached:
        watcher.notice(f"{request.stack.base_name} has moved; building the new merge as gate {gate_id}.")
    with watcher.showing():
        gate = follow(workspace, gate_id, Mode.FOLLOW if mode is Mode.FOLLOW else Mode.LAUNCH, watcher)
    if mode is Mode.FOLLOW or all(run.is_over for run in gate.runs):
        conclude(workspace, gate_id, mode, watcher)
    with workspace.db.read() as session:
        return session.get_one(Gate, gate_id)
