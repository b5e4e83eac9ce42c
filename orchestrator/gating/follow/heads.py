"""Has anything been pushed since the gate pinned its heads, and can it matter?"""

from dataclasses import replace

from sqlalchemy.orm import Session

from orchestrator.errors import TrainError
from orchestrator.evidence.columns import Heads
from orchestrator.evidence.models import Gate
from orchestrator.gating.prepare.fit import Fitter
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import survey_of
from orchestrator.source.git import Repo
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import Part

_TIMEOUT = 120


def check_heads(workspace: Workspace, gate_id: int, pinned_too: bool = False) -> Heads:
    """Ask the origin where each head is now."""
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        stack, origin = gate.stack, gate.settings.repo
    followed = [pr for pr in stack.prs if (pinned_too or not pr.pinned) and not pr.is_a_commit]
    try:
        mirror = Mirror(workspace.state, origin)
        base, *tips = mirror.tips([Part(name=stack.base_name), *(pr.part(pinned=False) for pr in followed)], _TIMEOUT)
    except TrainError as error:
        return {"unknown": str(error)} if followed else {"notes": ["the origin could not be checked again"]}
    gone = [pr.label for pr, tip in zip(followed, tips, strict=True) if not tip]
    heads = Heads(gone=gone, notes=[f"{label} is gone from the origin" for label in gone])
    if base and base != stack.base:
        heads["base"] = base
        heads["notes"].insert(0, f"{stack.base_name} is now at {base[:10]}, which was not tested")
    moved = {pr.label: tip for pr, tip in zip(followed, tips, strict=True) if tip and tip != pr.head}
    if not moved:
        return heads
    what = " and ".join(f"{label} moved to {tip[:10]}" for label, tip in moved.items())
    try:
        now = restack(mirror.repo, stack, [replace(pr, head=moved.get(pr.label, pr.head)) for pr in stack.prs])
    except TrainError as error:
        return heads | {"unknown": str(error)}
    if now.conflicts:
        return heads | {"stale": f"{what}, and the stack no longer merges"}
    with workspace.db.read() as session:
        reached = targets_reached(session, mirror.repo, session.get_one(Gate, gate_id), now)
    if reached:
        return heads | {"stale": f"{what}, which changes what {', '.join(reached)} would build"}
    heads["notes"].append(f"{what}, which changes nothing that a required target sees")
    return heads


def targets_reached(session: Session, repo: Repo, gate: Gate, now: Stack) -> list[str]:
    """The required targets whose results may not hold for that other merge."""
    survey = survey_of(gate.settings, repo)
    fitter = Fitter(session, survey)
    return [
        name
        for name in gate.required_targets
        if survey.view(now.tree, name).digest != survey.view(gate.stack.tree, name).digest
        or any(
            cell.target == name and cell.attempt and not fitter.by_sources(cell, now.tree).is_sure
            for cell in gate.own_cells
        )
    ]
