"""When cron starts a gate, and when it gives up one of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from orchestrator.evidence.models import Gate
from orchestrator.gating.project import Project
from orchestrator.source.stack.compose import restack


def is_due(earlier: Sequence[Gate], identity: str, tries: int) -> bool:
    """`earlier` are the gates that stood in the same place, newest first.

    New content waits for the running gate, so a busy base cannot pile up hours of work.
    """
    if not earlier:
        return True
    last = earlier[0]
    if last.identity != identity:
        # An open gate that has a verdict has lost a box, which may never come back.
        return last.finished is not None or last.cancelled or last.verdict is not None
    if last.is_open or last.cancelled or last.verdict in ("pass", "fail"):
        return False
    return len(list(takewhile(lambda gate: gate.identity == identity, earlier))) < tries


def is_superseded(project: Project, gate: Gate) -> bool:
    """A push has changed what every unfinished target sees, so nothing that is still to come could be reused."""
    stack, mirror = gate.stack, project.mirror
    followed = [pr for pr in stack.prs if not pr.pinned]
    tips = mirror.tips([pr.part(pinned=False) for pr in followed]) if followed else []
    moved = {pr.label: tip for pr, tip in zip(followed, tips, strict=True) if tip and tip != pr.head}
    working = {run.target for run in gate.runs if not run.is_over}
    if not moved or not working or not working <= project.config.settings.targets.keys():
        return False
    now = restack(mirror.repo, stack, [replace(pr, head=moved.get(pr.label, pr.head)) for pr in stack.prs])
    view = project.planner.survey.view
    return not now.conflicts and all(view(now.tree, name).digest != view(stack.tree, name).digest for name in working)
