"""Trace a compiler's errors back to the real file, the link that carried it, and the PR that wrote it."""

from typing import Any

from orchestrator.evidence.models import Cell
from orchestrator.plan.planner import survey_of
from orchestrator.schema.settings import Settings
from orchestrator.source.git import Repo, TreeId
from orchestrator.source.stack.compose import author_of
from orchestrator.source.stack.model import Stack


def explain_build(
    repo: Repo, settings: Settings, cell: Cell, stack: Stack, found: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    if not found:
        return []
    view = survey_of(settings, repo).view(TreeId(cell.tree), cell.target)
    explained = []
    for diagnostic in found:
        located = view.locate(diagnostic["file"]) if diagnostic["file"] else None
        file, via = located or (diagnostic["file"], None)
        pr, commit = (
            author_of(repo, stack, file, diagnostic["line"]) if located and cell.role == "candidate" else (None, "")
        )
        blame = {"pr": pr and (pr.number or pr.branch), "commit": commit or None, "located": bool(located)}
        explained.append(diagnostic | {"file": file, "via": via} | blame)
    return explained
