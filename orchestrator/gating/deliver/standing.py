"""Does a gate speak for what would land? A pass may stop doing so at any time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from orchestrator.evidence import queries
from orchestrator.evidence.columns import Heads, Origin
from orchestrator.evidence.models import Gate
from orchestrator.gating.prepare.fit import Fitter
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import survey_of
from orchestrator.source.git import CommitId, Repo
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import Part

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


def left_the_stack(repo: Repo, gate: Gate, heads: Heads, pulls: Pulls, label: str | None) -> str | None:
    """The others passed only together with this PR."""
    if len(gate.stack.merged) < 2:
        return None
    now = restack(repo, replace(gate.stack, base=CommitId(heads.get("base", gate.stack.base))), gate.stack.prs)
    for pr in now.prs:
        pull = pulls.get(pr.number or 0)
        if not pull or pr.state == "already-in":
            continue
        if not pull.is_open:
            return f"{pr.label} was closed"
        if gate.origin is Origin.CRON_CANDIDATE and label and label.casefold() not in map(str.casefold, pull.labels):
            return f"{pr.label} no longer has the label {label}"
    return None


def contradicted(session: Session, repo: Repo, gate: Gate) -> str | None:
    """The same content has been measured again, and the newest word on it is a failure."""
    fitter = Fitter(session, survey_of(gate.settings, repo))
    for cell in gate.required_cells:
        if not cell.attempt:
            continue
        later = [
            other
            for other in queries.answered_cells(session, cell.source_key)
            if other.attempt
            and other.attempt.order > cell.attempt.order
            and other.role == "candidate"
            and other.status in ("pass", "fail")
            and fitter.by_sources(other, gate.stack.tree).is_sure
        ]
        newest = max(later, key=lambda other: (other.attempt.order if other.attempt else (), other.id), default=None)
        if newest and newest.status == "fail":
            return f"gate {newest.gate_id} has since failed on the same content"
    return None
