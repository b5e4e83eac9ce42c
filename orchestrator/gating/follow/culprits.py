"""Trace a compiler's errors back to the real file, the link that carried it, and the PR that wrote it."""

import re

from orchestrator.contract.result import BuildError
from orchestrator.evidence.columns import TracedError, untraced
from orchestrator.evidence.models import Cell
from orchestrator.plan.planner import survey_of
from orchestrator.schema.settings import Settings
from orchestrator.source.git import Repo, TreeId
from orchestrator.source.stack.compose import author_of
from orchestrator.source.stack.model import Stack

_UNDECLARED = re.compile(r"(\w+)\W (?:undeclared|was not declared|is undefined)|undeclared identifier \W(\w+)")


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


def misses_a_removed_name(repo: Repo, stack: Stack, found: list[BuildError]) -> bool:
    """Whether the first error is about a name that the stack took away, which no header of the box can bring back."""
    missed = _UNDECLARED.search(found[0]["message"]) if found else None
    if not missed:
        return False
    name = missed[1] or missed[2]
    patch = repo.text("diff-tree", "-r", "-p", "-U0", f"-S{name}", stack.base_tree, stack.tree)
    removed, added = (re.search(rf"(?m)^[{sign}].*\b{name}\b", patch) for sign in "-+")
    return bool(removed and not added)
