"""Following links and includes from a set of files."""

from collections import defaultdict
from collections.abc import Iterable

from orchestrator.source.reach.blobs import MAX_BLOB_BYTES
from orchestrator.source.reach.includes import (
    ANGLED,
    C_SUFFIXES,
    COMPUTED_IN_C,
    COMPUTED_IN_RUST,
    DATA,
    QUOTED,
    SCANNED_SUFFIXES,
    TOO_LARGE,
)
from orchestrator.source.reach.tree import Route, Tree, folder_of


class Walk:
    """Everything that the starting entries lead to."""

    def __init__(self, tree: Tree, starts: Iterable[str]) -> None:
        self.carriers: dict[str, str] = {}  # each path that was led to, and the first link or file that did so
        self.doubts: dict[str, str] = {}  # each file that could lead anywhere, and why
        self.not_beside: set[str] = set()  # quoted includes that some file did not find beside itself
        self._tree = tree
        self._pending = list(starts)
        self._opened = set(self._pending)
        self._included_as_code: set[str] = set()  # needed only where the suffix does not say so
        self._listed: set[str] = set()
        self._searched: set[str] = set()
        self._asked: dict[str, set[str]] = defaultdict(set)
        self._finish()

    @classmethod
    def of_includes(cls, tree: Tree, path: str, real: str) -> "Walk":
        """What the includes of one file lead to, leaving out the file's own links."""
        walk = cls(tree, ())
        for include in tree.includes[real]:
            walk._include(path, folder_of(path), include)
        walk._finish()
        return walk

    def _finish(self) -> None:
        while self._pending:
            wave, self._pending = self._pending, []
            self._open(wave)

    def _open(self, wave: list[str]) -> None:
        tree = self._tree
        for path in tree.submodules.intersection(wave):
            self.doubts[path] = "is a submodule, whose files are not read"
        # Links go first, so that a file that is both linked and included is carried by its link.
        reals = {path: self._follow(path) for path in wave if path in tree.links}
        sources = [
            (path, real)
            for path in wave
            if (path.endswith(SCANNED_SUFFIXES) or path in self._included_as_code)
            and (real := reals.get(path, path))
            and real not in tree.submodules
        ]
        includes = tree.includes
        tree.read_includes([real for _, real in sources if real not in includes])
        for path, real in sources:
            if wanted := includes[real]:
                folder = path.rpartition("/")[0]
                asked = self._asked[folder]
                for include in wanted:
                    if include not in asked and include not in self._searched:
                        self._include(path, folder, include)

    def _follow(self, link: str) -> str | None:
        tree = self._tree
        route = tree.follow(link)
        for path in route.links[1:]:
            self.carriers.setdefault(path, link)
        if route.leaves:
            self.doubts[link] = "is a link that leaves the repository"
        if route.real is None:
            return None
        if tree.is_file(route.real):
            self.carriers.setdefault(route.real, link)
            return route.real
        if route.real not in self._listed:
            self._listed.add(route.real)
            for path in tree.under(route.real):
                self._reach(path, link, as_code=False)
        return None

    def _include(self, path: str, folder: str, include: str) -> None:
        mark, name = include[0], include[1:]
        if mark in (QUOTED, DATA):
            self._asked[folder].add(include)
            if self._tree.is_file(beside := f"{folder}/{name}"):
                self._reach(beside, path, as_code=mark == QUOTED)
            elif not self._take(self._tree.route(folder, name), path, as_code=mark == QUOTED):
                self.not_beside.add(include)
                self._search(name, path)
        elif mark == ANGLED:
            self._search(name, path)
        elif mark == TOO_LARGE:
            self.doubts[path] = f"is over {MAX_BLOB_BYTES >> 20} MiB, so its includes are not read"
        elif mark == COMPUTED_IN_C and (path.endswith(C_SUFFIXES) or path in self._included_as_code):
            self.doubts[path] = f"has a computed include ({name})"
        elif mark == COMPUTED_IN_RUST and (path.endswith(".rs") or path in self._included_as_code):
            self.doubts[path] = f"has a computed {name}"

    def _search(self, name: str, includer: str) -> None:
        if ANGLED + name not in self._searched:
            self._searched.add(ANGLED + name)
            for route in self._tree.search(name):
                self._take(route, includer, as_code=True)

    def _take(self, route: Route, includer: str, as_code: bool) -> bool:
        """Whether the route ends at a file, so that a compiler looks no further."""
        for link in route.links:
            self.carriers.setdefault(link, includer)
        if route.leaves and route.links:
            self.doubts[route.links[-1]] = "is a link that leaves the repository"
        if route.opened is None or route.real not in self._tree.entries:
            return False
        self._reach(route.opened, includer, as_code)
        return True

    def _reach(self, path: str, carrier: str, as_code: bool) -> None:
        self.carriers.setdefault(path, carrier)
        if as_code and not path.endswith(C_SUFFIXES) and path not in self._included_as_code:
            self._included_as_code.add(path)
        elif path in self._opened:
            return
        self._opened.add(path)
        self._pending.append(path)
