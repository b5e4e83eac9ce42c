"""A git tree read as the file system that a checkout of it would be."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from orchestrator.source.git import GitError, Repo, TreeId
from orchestrator.source.reach.blobs import BlobFacts, as_text
from orchestrator.source.reach.includes import C_SUFFIXES, SCANNED_SUFFIXES

_LINK, _SUBMODULE, _FOLDER = "120000", "160000", "040000"
_BLOB_ID = slice(len("100644 blob "), None)
_MAX_LINKS_IN_A_PATH = 40  # as in Linux


class Route(NamedTuple):
    """Where a path leads."""

    links: tuple[str, ...]
    opened: str | None = None  # its last part, which may be a link; includes are looked for beside this
    real: str | None = None  # the file or folder at the end; None if there is none
    leaves: bool = False  # it leads out of the repository


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def link_target(content: bytes | None) -> str:
    return as_text(content or b"")


class Tree:
    def __init__(
        self, repo: Repo, tree: TreeId, link_targets: BlobFacts[str], includes: BlobFacts[tuple[str, ...]]
    ) -> None:
        listing = as_text(repo.call("ls-tree", "-r", "-t", "-z", tree).stdout).split("\0")[:-1]
        self.entries = {path: entry for entry, _, path in [line.partition("\t") for line in listing]}
        if len(self.entries) != len(listing):
            raise GitError(f"Two paths in tree {tree} have names that read alike. Rename the one that is not UTF-8.")
        special = [(path, entry[:6]) for path, entry in self.entries.items() if entry[:3] != "100"]
        self.folders = {"", *(path for path, mode in special if mode == _FOLDER)}
        self.submodules = {path for path, mode in special if mode == _SUBMODULE}
        for folder in self.folders:
            self.entries.pop(folder, None)
        self.paths = sorted(self.entries)

        links = {path: self.blob(path) for path, mode in special if mode == _LINK}
        link_targets.learn(links.values())
        self.links = {path: link_targets.known[blob] for path, blob in links.items()}
        self._includes = includes
        self._routes: dict[tuple[str, str], Route] = {}
        self._followed: dict[str, Route] = {}
        self._searches: dict[str, list[Route]] = {}

    def blob(self, path: str) -> str:
        return self.entries[path][_BLOB_ID]

    def is_file(self, path: str | None) -> bool:
        return path in self.entries and path not in self.links and path not in self.submodules

    def real_file(self, path: str) -> str | None:
        """The file whose content an entry has."""
        real = self.follow(path).real if path in self.links else path
        return real if self.is_file(real) else None

    def under(self, place: str) -> list[str]:
        """The entry with this path, or all the entries below this folder."""
        if place in ("", "."):
            return self.paths
        if place in self.entries:
            return [place]
        return self.paths[bisect_left(self.paths, place + "/") : bisect_left(self.paths, place + "0")]

    def spelled_under(self, place: str) -> Iterator[tuple[str, str]]:
        """Like `under`, but through links to folders: each entry's path from here, and its own path."""
        real = self.route("", place).real
        pending = [(place, place if place in self.entries else real)]
        entered = set()
        for spelled, start in pending:
            if start is None or start in entered:
                continue
            entered.add(start)
            prefix = "" if spelled in ("", ".") else spelled + "/"
            for path in self.under(start):
                name = spelled if path == start else prefix + path[len(start) :].lstrip("/")
                if path in self.links and self.follow(path).real in self.folders:
                    pending.append((name, self.follow(path).real))
                else:
                    yield name, path

    def read_includes(self, files: Iterable[str]) -> None:
        blobs = {path: self.blob(path) for path in files if path not in self.includes}
        self._includes.learn(blobs.values())
        self.includes.update({path: self._includes.known[blob] for path, blob in blobs.items()})

    @cached_property
    def includes(self) -> dict[str, tuple[str, ...]]:
        """By real file. It starts with every source file; `read_includes` adds others."""
        blobs = {path: entry[_BLOB_ID] for path, entry in self.entries.items() if path.endswith(SCANNED_SUFFIXES)}
        for path in (*self.links, *self.submodules):
            blobs.pop(path, None)
        self._includes.learn(blobs.values())
        return dict(zip(blobs, map(self._includes.known.__getitem__, blobs.values()), strict=True))

    @cached_property
    def includers(self) -> dict[str, list[str]]:
        """For each file name, the C files and links to them that include a file of that name."""
        by_include = defaultdict(list)
        linked = {link: self.includes.get(self.real_file(link) or "", ()) for link in self.links}
        for path, includes in (*linked.items(), *self.includes.items()):
            if includes and path.endswith(C_SUFFIXES):
                for include in includes:
                    by_include[include].append(path)
        by_name: dict[str, list[str]] = {}
        for include, paths in by_include.items():
            by_name.setdefault(name_of(include[1:]), []).extend(paths)
        return by_name

    def follow(self, path: str) -> Route:
        found = self._followed.get(path)
        if found is None:
            found = self._followed[path] = self._trace(folder_of(path), name_of(path))
        return found

    def route(self, folder: str, name: str) -> Route:
        """Open `name` from a real folder as the kernel does: `..` after a link goes to the real parent."""
        found = self._routes.get((folder, name))
        if found is None:
            found = self._routes[folder, name] = self._trace(folder, name)
        return found

    def _trace(self, here: str, name: str) -> Route:
        if name.startswith("/"):
            return Route((), leaves=True)
        links: tuple[str, ...] = ()
        opened = None
        parts = name.split("/")[::-1]
        while parts:
            part = parts.pop()
            if part == "..":
                if not here:
                    return Route(links, opened, leaves=True)
                here = here.rpartition("/")[0]
            elif part and part != ".":
                path = f"{here}/{part}" if here else part
                if not parts and opened is None:
                    opened = path
                if path in self.folders:
                    here = path
                elif path in self.links:
                    links += (path,)
                    target = self.links[path]
                    if not target or target[0] == "/" or len(links) > _MAX_LINKS_IN_A_PATH:
                        return Route(links, opened, leaves=target.startswith("/"))
                    parts += target.split("/")[::-1]
                elif path in self.submodules:
                    return Route(links, path, path)
                else:
                    return Route(links, opened, path if path in self.entries and not parts else None)
        return Route(links, opened, here)

    def search(self, name: str) -> list[Route]:
        """Everything that `name` could open, whichever folder is on the include path."""
        found = self._searches.get(name)
        if found is None:
            parts = [part for part in name.split("/") if part not in ("", ".")]
            if name.startswith("/"):
                parts = parts[-1:]
            elif ".." in parts:
                parts = parts[len(parts) - parts[::-1].index("..") :]
            starts = self._folders_to_try(parts) if parts else []
            routes = [self.route(folder, "/".join(parts)) for folder in starts]
            found = self._searches[name] = [
                route for route in routes if route.real in self.entries or (route.links and route.real is None)
            ]
        return found

    def _folders_to_try(self, parts: list[str]) -> list[str]:
        """Starts from the rarer end of the name, so that a thousand folders called `src` cost nothing."""
        by_first, by_last = (self._folders_holding.get(part, []) for part in (parts[0], parts[-1]))
        if len(by_first) <= len(by_last) or not self._names_that_redirect.isdisjoint(parts[:-1]):
            return by_first
        inner = "/" + "/".join(parts[:-1])
        return [f"/{folder}".removesuffix(inner)[1:] for folder in by_last if f"/{folder}".endswith(inner)]

    @cached_property
    def _names_that_redirect(self) -> set[str]:
        return set(map(name_of, (*self.links, *self.submodules)))

    @cached_property
    def _folders_holding(self) -> dict[str, list[str]]:
        holding = defaultdict(list)
        for path in (*self.paths, *sorted(self.folders)):
            folder, _, name = path.rpartition("/")
            holding[name].append(folder)
        return holding
