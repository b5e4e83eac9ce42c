"""What a clean merge gets wrong when the other side holds a copy of a PR's first commits, as it does after a squash.

git compares only the fork with the two ends. A file that the PR adds and deletes again is no change to git, so the
copy's file stays; and a line that the base copied and then reverted is new to git, so it comes back.
"""

from orchestrator.source.git import CommitId, Repo, TreeId
from orchestrator.source.stack.merging import Merged, last_landed, merge, merge_since

_MOST_COMMITS = 100


def lost_changes(repo: Repo, ours: CommitId, head: CommitId, merged: TreeId) -> list[str]:
    """The files in which `head` undoes what `ours` has copied from it, and `merged` does not."""
    fork = repo.text("merge-base", ours, head, ok=(0, 1))
    lost: set[str] = set()
    for commit, paths in _perhaps_copied(repo, fork, ours, head).items() if fork else ():
        copied = merge(repo, ours, commit)
        if _differing(repo, ours, copied) - set(copied.conflicts):
            continue
        for path in paths & _differing(repo, merged, merge_since(repo, commit, ours, merged, head)):
            # A copy conflicts with its original when a review or a later commit has amended it.
            if path not in copied.conflicts or _drops_copied_lines(repo, fork, ours, commit, head, path):
                lost.add(path)
    return sorted(lost)


def returning_changes(repo: Repo, base: CommitId, ours: CommitId, head: CommitId, merged: TreeId) -> list[str]:
    """The files in which `merged` repeats changes of `head` that the base has copied and then undone or moved."""
    if not (landed := last_landed(repo, base, head)):
        return []
    return sorted(_differing(repo, merged, merge_since(repo, landed, ours, repo.tree_of(ours), head)))


def _perhaps_copied(repo: Repo, fork: str, ours: CommitId, head: CommitId) -> dict[CommitId, set[str]]:
    """The commits below `head` up to which it touches only files that `ours` changed too, each with those files."""
    theirs = set(repo.changed_paths(fork, ours))
    touched_by_any = repo.text("log", "--format=", "--name-only", "--no-renames", "-z", head, f"^{ours}").split("\0")
    if theirs.isdisjoint(touched_by_any):
        return {}
    listing = repo.text("rev-list", "--parents", "--topo-order", "--reverse", head, f"^{ours}").splitlines()
    own = {CommitId(commit): parents for commit, *parents in map(str.split, listing)}
    touched: dict[str, set[str]] = {}
    found: dict[CommitId, set[str]] = {}
    for commit, parents in list(own.items())[:-1][:_MOST_COMMITS]:
        paths = set(repo.changed_paths(parents[0], commit)) if len(parents) == 1 else set()
        paths = touched[commit] = paths.union(*(touched.get(parent, ()) for parent in parents))
        # A file that was added and removed again is in no squash.
        if paths & theirs and (paths - theirs).isdisjoint(repo.changed_paths(fork, commit) if paths - theirs else ()):
            found[commit] = paths & theirs
    return found


def _drops_copied_lines(repo: Repo, fork: str, ours: CommitId, commit: CommitId, head: CommitId, path: str) -> bool:
    """Has `ours` had most of the lines that `commit` adds to the file, and does `head` do without one of them?"""
    added = _added_lines(repo, path, "diff", fork, commit)
    copied = added & _added_lines(repo, path, "log", "--format=", f"{fork}..{ours}")
    return 2 * len(copied) > len(added) and bool(copied - _added_lines(repo, path, "diff", fork, head))


def _added_lines(repo: Repo, path: str, *command: str) -> set[str]:
    patch = repo.text(*command, "-U0", "--text", "--no-renames", "--output-indicator-new=>", "--", path)
    return {line for line in patch.split("\n") if line.startswith(">") and line[1:].strip()}


def _differing(repo: Repo, before: str, after: Merged) -> set[str]:
    return {*repo.changed_paths(before, after.tree), *after.conflicts}
