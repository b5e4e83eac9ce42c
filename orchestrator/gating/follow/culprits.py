"""Trace a compiler's errors back to the real file, the link that carried it, and the PR that wrote it."""

from orchestrator.contract.result import BuildError
from orchestrator.evidence.columns import TracedError, untraced
from orchestrator.evidence.models import Cell
from orchestrator.plan.planner import survey_of
from orchestrator.schema.settings import Settings
from orchestrator.source.git import Repo, TreeId
from orchestrator.source.stack.compose import author_of
from orchestrator.source.stack.model import Stack


def explain_build(
    repo: Repo, settings: Settings, cell: Cell, stack: Stack, found: list[BuildError]
) -> list[TracedError]:
    if not found:
        return []
    view = survey_of(settings, repo).view(TreeId(cell.tree), cell.target)
    explained = []
    for error in found:
        traced = untraced(error)
        explained.append(traced)
        located = view.locate(error["file"]) if error["file"] else None
        if not located:
            continue
        traced["file"], traced["via"] = located
        traced["located"] = True
        if cell.role == "candidate":
            pr, commit = author_of(repo, stack, located[0], error["line"])
            traced["pr"] = (pr.number or pr.branch) if pr else None
            traced["commit"] = commit or None
    return explained
