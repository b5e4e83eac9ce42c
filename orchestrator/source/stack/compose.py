"""Merge a stack once, in the mirror."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.figures import some
from orchestrator.source.git import CommitId, Repo, TreeId
from orchestrator.source.stack.copies import lost_changes, returning_changes
from orchestrator.source.stack.merging import Merged, commit_merge, merge, merge_past_squashes, was_squashed
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Pr, Stack
from orchestrator.source.stack.shallow import require_history
from orchestrator.source.stack.spec import Part, Spec


def compose(mirror: Mirror, spec: Spec) -> Stack:
    base, *heads = mirror.resolve([spec.base, *spec.parts])
    return compose_commits(mirror.repo, spec, base, heads)


def restore(mirror: Mirror, stack: Stack) -> None:
    """Fetch and merge a stack again, for a mirror that has lost it."""
    parts = [Part(name=stack.base_name, pin=stack.base), *(pr.part(pinned=True) for pr in stack.prs)]
    mirror.resolve(parts)
    mirror.keep([restack(mirror.repo, stack, stack.prs).commit], "gated")


def restack(repo: Repo, stack: Stack, prs: Sequence[Pr]) -> Stack:
    """Other PRs, or other heads, on the same base commit, with no fetch."""
    spec = Spec(Part(name=stack.base_name), tuple(pr.part(pr.pinned) for pr in prs))
    return compose_commits(repo, spec, stack.base, [pr.head for pr in prs])


def compose_commits(repo: Repo, spec: Spec, base: CommitId, heads: Sequence[CommitId]) -> Stack:
    labels = [f"#{part.number}" if part.number else part.name for part in spec.parts]
    require_history(repo, spec.base.name, base, dict(zip(labels, heads, strict=True)))
    facts = repo.text("log", "--no-walk", "-z", "--format=%H %T %ct %s", base, *heads).split("\0")[:-1]
    described = {commit: rest for commit, *rest in (line.split(" ", 3) for line in facts)}
    own_commits = _own_commits(repo, base, heads)
    commit, tree, date = base, TreeId(described[base][0]), int(described[base][1])
    base_tree = tree
    prs: list[Pr] = []
    for part, head in zip(spec.parts, heads, strict=True):
        pr = Pr(part.number, part.name or None, head, bool(part.pin), described[head][2][:200], "merged")
        merged_before = [earlier for earlier in prs if earlier.state == "merged"]
        date = max(date, int(described[head][1]))
        merged = merge(repo, commit, head) if own_commits[head] else Merged(tree, [])
        squashed = merged != Merged(tree, []) and part.number and was_squashed(repo, base, part.number, head)
        if merged.conflicts and not squashed:
            merged = merge_past_squashes(repo, base, commit, head)
        may_be_stacked = len(own_commits[head]) > 1 and not squashed and not merged.conflicts
        if may_be_stacked and (lost := lost_changes(repo, commit, head, merged.tree)):
            other = _holder_of_copies(repo, base, merged_before, head) or spec.base.name
            note = f"needs a restack on {other}, which has a copy of its first commits, or a merge loses its changes"
            pr = replace(pr, state="conflict", note=note, conflicts=lost)
        elif squashed or merged == Merged(tree, []):
            holder = next((earlier.label for earlier in merged_before if head in own_commits[earlier.head]), None)
            in_base = squashed or not merged_before or merge_past_squashes(repo, base, base, head).tree == base_tree
            where = spec.base.name if in_base else holder or "the PRs before it"
            pr = replace(pr, state="already-in", note=f"already in {where}")
        elif merged.conflicts:
            other = _other_side(repo, base, merged_before, head, merged.conflicts) or spec.base.name
            pr = replace(pr, state="conflict", note=f"conflicts with {other}", conflicts=merged.conflicts)
        else:
            under = [earlier.label for earlier in prs if earlier.head in own_commits[head]]
            notes = [f"stacked on {under[-1]}"] if under else []
            if may_be_stacked and (again := returning_changes(repo, base, commit, head, merged.tree)):
                undone = f"changes to {some(again)} that {spec.base.name} took and has since undone or moved"
                notes.append(f"brings back {undone}: restack it unless that is meant")
            pr = replace(pr, note="; ".join(notes))
            commit, tree = commit_merge(repo, merged.tree, [commit, head], f"Merge {pr.label}", date), merged.tree
        prs.append(pr)
    return Stack(str(spec), spec.base.name, base, base_tree, prs, commit, tree)


def _own_commits(repo: Repo, base: CommitId, heads: Sequence[CommitId]) -> dict[CommitId, set[str]]:
    """For each head, its commits that the base lacks."""
    listing = repo.text("rev-list", "--parents", *heads, f"^{base}") if heads else ""
    parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
    owned: dict[CommitId, set[str]] = {}
    for head in heads:
        seen = owned[head] = set()
        waiting: list[str] = [head]
        while waiting:
            if (commit := waiting.pop()) in parents and commit not in seen:
                seen.add(commit)
                waiting += parents[commit]
    return owned


def _other_side(repo: Repo, base: CommitId, earlier: list[Pr], head: CommitId, files: list[str]) -> str:
    """The PRs that `head` clashes with; empty when it clashes with the base."""
    if not earlier or merge_past_squashes(repo, base, base, head).conflicts:
        return ""
    clashing = [pr for pr in earlier if set(merge(repo, pr.head, head).conflicts) & set(files)]
    return ", ".join(pr.label for pr in clashing or earlier)


def _holder_of_copies(repo: Repo, base: CommitId, earlier: list[Pr], head: CommitId) -> str:
    """The PRs that were rewritten after `head` was stacked on them; empty when the base has the copies."""
    if not earlier or lost_changes(repo, base, head, merge(repo, base, head).tree):
        return ""
    holders = [pr for pr in earlier if lost_changes(repo, pr.head, head, merge(repo, pr.head, head).tree)]
    return ", ".join(pr.label for pr in holders or earlier)


def author_of(repo: Repo, stack: Stack, path: str, line: int | None) -> tuple[Pr | None, str]:
    """The PR that wrote a line (None for the base), and the commit that did, in one line of text."""
    if line:
        blame = repo.text("blame", "--porcelain", f"-L{line},{line}", stack.commit, "--", path, ok=(0, 128))
        commit = blame.partition(" ")[0]
    else:
        commit = repo.text("rev-list", "-1", "--no-merges", stack.commit, "--", path)
    if not commit:
        return None, ""
    merged = stack.merged
    owned = _own_commits(repo, stack.base, [pr.head for pr in merged])
    holders = [pr for pr in merged if commit in owned[pr.head]]
    author = min(holders, key=lambda pr: len(owned[pr.head]), default=None)
    return author, repo.text("log", "-1", "--abbrev=10", "--format=%h %s", commit)[:200]
