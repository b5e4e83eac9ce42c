"""Notice where a shallow origin has cut the history off, since a merge across the cut conflicts for no reason."""

from collections.abc import Mapping

from orchestrator.errors import UsageError
from orchestrator.source.git import CommitId, Repo

FIX = "Run `git fetch --unshallow` there, or point `repo` at the forge."


def cuts(repo: Repo) -> set[str]:
    """The commits whose parents the mirror lacks."""
    listing = repo.path / "shallow"
    return set(listing.read_text().split()) if listing.exists() else set()


def is_cut(repo: Repo, revisions: str) -> bool:
    found = cuts(repo)
    return bool(found) and not found.isdisjoint(repo.text("rev-list", revisions).split())


def require_history(repo: Repo, base_name: str, base: CommitId, heads: Mapping[str, CommitId]) -> None:
    """A cut does no harm if it lies behind the one commit where a head and the base parted."""
    if not cuts(repo):
        return
    for label, head in heads.items():
        forks = repo.text("merge-base", "--all", base, head, ok=(0, 1)).split()
        if is_cut(repo, f"{base}...{head}") or (len(forks) > 1 and is_cut(repo, base)):
            raise UsageError(
                f"`repo` is a shallow clone, and lacks the history that joins {label} to {base_name}. {FIX}"
            )
