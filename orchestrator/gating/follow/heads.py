"""Has anything been pushed since the gate pinned its heads, and can it matter?"""

from dataclasses import replace

from orchestrator.errors import TrainError
from orchestrator.evidence.columns import Heads
from orchestrator.evidence.models import Gate
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import survey_of
from orchestrator.schema.settings import Settings
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.spec import Part

_TIMEOUT = 120


def check_heads(workspace: Workspace, settings: Settings, gate: Gate) -> Heads:
    """Ask the origin where each head is now. One that is pinned with @ is not checked."""
    stack = gate.stack
    followed = [pr for pr in stack.prs if not pr.pinned and not pr.is_a_commit]
    try:
        mirror = Mirror(workspace.state, settings.repo)
        base, *tips = mirror.tips([Part(name=stack.base_name), *(pr.part(pinned=False) for pr in followed)], _TIMEOUT)
    except TrainError as error:
        return {"unknown": str(error)} if followed else {"notes": ["the origin could not be checked again"]}
    notes = [f"{stack.base_name} is now at {base[:10]}, which was not tested"] if base and base != stack.base else []
    notes += [f"{pr.label} is gone from the origin" for pr, tip in zip(followed, tips, strict=True) if not tip]
    moved = {pr.label: tip for pr, tip in zip(followed, tips, strict=True) if tip and tip != pr.head}
    if not moved:
        return {"notes": notes}
    what = " and ".join(f"{label} moved to {tip[:10]}" for label, tip in moved.items())
    now = restack(mirror.repo, stack, [replace(pr, head=moved.get(pr.label, pr.head)) for pr in stack.prs])
    if now.conflicts:
        return {"notes": notes, "stale": f"{what}, and the stack no longer merges"}
    survey = survey_of(settings, mirror.repo)
    if reached := [
        name
        for name in gate.required_targets
        if survey.view(now.tree, name).digest != survey.view(stack.tree, name).digest
    ]:
        return {"notes": notes, "stale": f"{what}, which changes what {', '.join(reached)} would build"}
    return {"notes": [*notes, f"{what}, which changes nothing that a required target sees"]}
