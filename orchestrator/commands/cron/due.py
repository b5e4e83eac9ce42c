"""When cron starts a gate, and when it gives up one of its own."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sqlalchemy.orm import Session

from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate
from orchestrator.gating.project import Project
from orchestrator.source.stack.compose import restack

_BUILD_AGAIN_AFTER = 86400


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
    # Trying often enough would pass code that hangs the GPU only at times.
    if any(cell.role == "superseded" and cell.attempt and cell.attempt.result.hung for cell in last.cells):
        return False
    return len(list(takewhile(lambda gate: gate.identity == identity, earlier))) < tries


def is_outdated(session: Session, gate: Gate) -> bool:
    """A failure that a repair of the box may have mended: the same content has got through since, or a day has gone."""
    for cell in gate.required_cells if gate.verdict == "fail" and not gate.is_open else ():
        failure = cell.attempt
        if not failure or failure.outcome != "failed":
            continue
        attempts = [other.attempt for other in queries.cells_of_tree(session, cell.tree, cell) if other.attempt]
        if any(attempt.whole and attempt.order > failure.order for attempt in attempts):
            return True
        if cell.is_build and not failure.result.lasting and time.time() - gate.created > _BUILD_AGAIN_AFTER:
            return True
    return False


def is_overwritten(session: Session, gate: Gate) -> bool:
    """A PR of it has been left out since, and its statuses still say so."""
    if gate.is_open or gate.wants_post or gate.verdict != "pass":
        return False
    return any(queries.is_left_out(session, pr.head) for pr in gate.stack.prs)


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
