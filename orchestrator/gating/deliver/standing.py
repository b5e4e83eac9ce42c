"""Does a gate speak for what would land? A pass may stop doing so at any time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from orchestrator.evidence import queries
from orchestrator.evidence.columns import Heads, Origin
from orchestrator.evidence.models import Cell, Gate
from orchestrator.gating.prepare.fit import Fitter
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import survey_of
from orchestrator.source.git import CommitId, Repo
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import Part
from orchestrator.verdict.cells import judge

if TYPE_CHECKING:
    from orchestrator.forge import Pull

Pulls = Mapping[int, "Pull"]


def aimed_elsewhere(workspace: Workspace, origin: str, stack: Stack, heads: Heads, pulls: Pulls) -> str | None:
    """Why the gate's base is not where its PRs would land. A PR may be aimed at another one of the stack."""
    if "base" in heads and "@" in stack.spec.partition("+")[0] and pulls:
        return f"{stack.base_name} has moved on from the pinned {stack.base[:10]}"
    branches = {stack.base_name.removeprefix("refs/heads/"), *(pr.branch for pr in stack.prs)}
    for pull in pulls.values():
        others = {other.branch for other in pulls.values() if other is not pull and not other.from_fork}
        if pull.base not in branches | others and Mirror(workspace.state, origin).tips([Part(name=pull.base)]) != [
            stack.base
        ]:
            return f"#{pull.number} is aimed at {pull.base}, not at {stack.base_name}"
    return None


def is_an_experiment(session: Session, gate: Gate) -> str | None:
    """Why its `--against` says nothing of landing: that is neither the base, nor known to be as good."""
    against, stack = gate.against, gate.stack
    if not against or against.tree == stack.base_tree or not any(cell.job for cell in gate.required_cells):
        return None
    is_a_part = against.base == stack.base and {pr.head for pr in against.merged} < {pr.head for pr in stack.merged}
    for cell in gate.required_cells:
        judged = queries.cells_of_tree(session, against.tree, cell) if is_a_part else []
        passed = any(other.status == "pass" and other.gate and not other.gate.against for other in judged)
        builds = queries.answered_cells(session, str(cell.build.base_key)) if cell.build else []
        base_is_broken = any(other.attempt and other.attempt.outcome == "failed" for other in builds[:1])
        if cell.job and not passed and not base_is_broken:
            return f"{against.spec} is neither the base, nor a part of this stack that has passed by itself"
    return None


def left_the_stack(repo: Repo, gate: Gate, heads: Heads, pulls: Pulls, label: str | None) -> str | None:
    """The others passed only together with this PR."""
    if len(gate.stack.merged) < 2:
        return None
    now = restack(repo, replace(gate.stack, base=CommitId(heads.get("base", gate.stack.base))), gate.stack.prs)
    for pr in now.prs:
        pull = pulls.get(pr.number or 0)
        if pr.state == "already-in":
            continue
        if pr.label in heads.get("gone", []):
            return f"{pr.label} is gone from the origin"
        if not pull:
            continue
        if not pull.is_open:
            return f"{pr.label} was closed"
        if gate.origin is Origin.CRON_CANDIDATE and label and label.casefold() not in map(str.casefold, pull.labels):
            return f"{pr.label} no longer has the label {label}"
    return None


def contradicted(session: Session, repo: Repo, gate: Gate) -> str | None:
    """The same content has been measured or judged again, and the newest word on it is a failure."""
    fitter = Fitter(session, survey_of(gate.settings, repo))
    for cell in gate.required_cells:
        others = queries.answered_cells(session, cell.source_key) if cell.status == "pass" else []
        later = [other for other in others if _age(other) > _age(cell) and _bears_on(other, cell)]
        later = [other for other in later if fitter.by_sources(other, gate.stack.tree).is_sure]
        if later and (newest := max(later, key=_age)).status == "fail":
            return f"gate {newest.gate_id} has since failed on the same content"
    return None


def _age(cell: Cell) -> tuple[int, ...]:
    return (*cell.attempt.order, cell.id) if cell.attempt else ()


def _bears_on(other: Cell, cell: Cell) -> bool:
    """A score that falls short of some other control says nothing of this pass."""
    assert other.attempt and other.gate
    same_control = not other.gate.against and cell.base_key in (None, other.base_key)
    fails_alone = judge(other.attempt, other.expect, None).status == "fail"
    return other.role == "candidate" and other.status in ("pass", "fail") and (same_control or fails_alone)
