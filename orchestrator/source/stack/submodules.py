"""Bring a commit's submodules into the mirror, so that boxes need no access to their origins either."""

import posixpath

from orchestrator.errors import TrainError
from orchestrator.source.git import CommitId
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Submodule

_MAX_DEPTH = 8


def gather(mirror: Mirror, commit: CommitId, origin: str, depth: int = 0) -> list[Submodule]:
    """Parents come before the submodules inside them."""
    declared = mirror.repo.text("config", "-z", "--blob", f"{commit}:.gitmodules", "--list", ok=(0, 1, 128))
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in declared.split("\0"))}
    urls = {path: settings.get(f"{key[:-5]}.url", "") for key, path in settings.items() if key.endswith(".path")}
    if not urls:
        return []
    if depth >= _MAX_DEPTH:
        raise TrainError(f"Submodules are nested deeper than {_MAX_DEPTH} levels. Check .gitmodules for a loop.")
    found = []
    for entry in mirror.repo.text("ls-tree", "-r", "-z", commit).split("\0"):
        facts, _, path = entry.partition("\t")
        if not facts.startswith("160000 ") or path not in urls:
            continue
        pinned, url = CommitId(facts.split()[2]), _absolute(urls[path], origin)
        if not mirror.repo.commit(pinned):
            mirror.fetch_submodule(url, pinned)
        found.append(Submodule(path, pinned))
        found += [Submodule(f"{path}/{inner.path}", inner.commit) for inner in gather(mirror, pinned, url, depth + 1)]
    return found


def _absolute(url: str, origin: str) -> str:
    if not url.startswith(("./", "../")):
        return url
    scheme, separator, rest = origin.partition("://") if "://" in origin else origin.rpartition(":")
    return scheme + separator + posixpath.normpath(f"{rest}/{url}")
