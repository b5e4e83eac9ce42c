"""What one target can see of one tree."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

from orchestrator.source.reach.ignore import Ignore
from orchestrator.source.reach.includes import DEVICE_HEADER_SUFFIXES, HOST_UNIT_SUFFIXES, UNIT_SUFFIXES
from orchestrator.source.reach.layout import Layout
from orchestrator.source.reach.tree import Route, Tree, folder_of
from orchestrator.source.reach.walk import Walk

_FLAT_COPIES = "hip_mirror"


def is_within(path: str, places: Iterable[str]) -> bool:
    return any(place in ("", ".", path) or path.startswith(place + "/") for place in places)


class View:
    def __init__(self, layout: Layout, sources: tuple[str, ...], compat: tuple[str, ...], ignore: Ignore) -> None:
        self.layout = layout
        self.tree: Tree = layout.tree
        self._sources = sources
        self._compat = compat
        self._ignore = ignore
        self.missing_sources = [place for place in sources if self.tree.route("", place).real is None]

    def sees(self, path: str) -> bool:
        """For a path that is not in the tree: whether it would be seen with no link or include leading to it."""
        if path in self.tree.entries:
            return path not in self._unseen
        if "\N{REPLACEMENT CHARACTER}" in path:  # The caller lost the name's bytes, so it could be any file.
            return True
        foreign = is_within(path, self.layout.all_sources) and not is_within(path, self._places)
        return not foreign and not self._ignore.among([path])

    def carrier(self, path: str) -> str | None:
        """The link or including file that leads to a path outside the target's own sources."""
        if path in self._unseen or (is_within(path, self._sources) and path not in self.layout.ignored):
            return None
        if path not in self.layout.not_common:
            return self.from_own.carriers.get(path) if self._sources else None
        found = next((walk.carriers[path] for walk in self._walks if path in walk.carriers), None)
        return found if found or path in self.own else min(self._doubts, default=None)

    @cached_property
    def doubts(self) -> list[str]:
        return [f"{path} {why}: all sources count as reached" for path, why in sorted(self._doubts.items())]

    @cached_property
    def digest(self) -> str:
        return self._digest_without(self._unseen)

    @cached_property
    def kernel_units(self) -> dict[str, str]:
        """Each .cu or .hip file in the target's own sources, with a digest of all that compiling it reads."""
        return self._kernels[0]

    @cached_property
    def digest_without_kernels(self) -> str:
        if self._doubts or not self.kernel_units:
            return self.digest
        layout = self.layout
        compat = self._entries(self._compat)
        # Common code other than device headers always stays: a build script may read it with no include.
        kernel_side = {
            path
            for path in self._kernels[1].difference(compat, layout.from_host_code.carriers)
            if (path in layout.not_common or path.endswith(DEVICE_HEADER_SUFFIXES))
            and not path.endswith(HOST_UNIT_SUFFIXES)
        }
        rest = {*compat, *self.spelled_sources.values(), *layout.common_device_headers} - kernel_side
        only_kernels = kernel_side.difference(Walk(self.tree, rest).carriers)
        return self._digest_without(self._unseen | only_kernels)

    def locate(self, reported: str) -> tuple[str, str | None] | None:
        """The real file behind a path that a compiler printed, and the link that carried it."""
        routes = [route for route in self._routes_to(reported) if self._is_seen_file(route)]
        if len({route.real for route in routes}) != 1:
            return None
        real = str(routes[0].real)
        links = [route.links[0] for route in routes if route.links]
        if len(links) == len(routes):
            return real, links[0]
        carrier = self.carrier(real)
        return real, carrier if carrier in self.tree.links else None

    @cached_property
    def own(self) -> dict[str, None]:
        """The entries of the target's sources and compatibility headers, in order. With no sources, all of them."""
        return dict.fromkeys([path for path in self._entries(self._places) if path not in self.layout.ignored])

    @cached_property
    def spelled_sources(self) -> dict[str, str]:
        """The target's source files as its build names them, each with its entry; they differ below a linked folder."""
        spelled = {name: path for place in self._sources for name, path in self.tree.spelled_under(place)}
        return {name: path for name, path in spelled.items() if path not in self._unseen}

    @property
    def _places(self) -> tuple[str, ...]:
        return (*self._sources, *self._compat) if self._sources else ("",)

    def _entries(self, places: Iterable[str]) -> list[str]:
        """A place below a linked folder is represented by that link."""
        return [path for place in places for path in self.tree.under(place) or self.tree.route("", place).links[:1]]

    @cached_property
    def from_own(self) -> Walk:
        return Walk(self.tree, self.own)

    @cached_property
    def _walks(self) -> list[Walk]:
        if not self._sources:
            return [self.from_own]
        return [self.from_own, self.layout.from_host_code, self.layout.from_device_headers]

    @cached_property
    def _doubts(self) -> dict[str, str]:
        return {path: why for walk in self._walks for path, why in walk.doubts.items()}

    @cached_property
    def _unseen(self) -> set[str]:
        unseen = self.layout.not_common.difference(self.own, *(walk.carriers for walk in self._walks))
        return unseen - self.layout.within_a_doubt if self._doubts else unseen

    def _digest_without(self, left_out: set[str]) -> str:
        return self._digest_of([path for path in self.tree.paths if path not in left_out])

    def _digest_of(self, paths: list[str], rest: str = "") -> str:
        return hashlib.sha256(
            "\0".join([*paths, *map(self.tree.entries.__getitem__, paths), rest]).encode()
        ).hexdigest()

    @cached_property
    def _kernels(self) -> tuple[dict[str, str], set[str]]:
        """The digest of each unit, and the paths that any unit reads."""
        tree = self.tree
        units = {name: path for name, path in self.spelled_sources.items() if name.endswith(UNIT_SUFFIXES)}
        if self._doubts:
            return dict.fromkeys(units, self.digest), set()
        tree.read_includes(filter(None, map(tree.real_file, units.values())))
        digests: dict[str, str] = {}
        read: set[str] = set()
        headers: dict[tuple[str, tuple[str, ...]], str] = {}
        for name, path in units.items():
            if (real := tree.real_file(path)) is None:
                continue
            chain = [*tree.follow(path).links, real]
            key = (folder_of(path), tree.includes[real])
            if key not in headers:
                included = Walk.of_includes(tree, path, real).carriers
                headers[key] = self._digest_of(sorted(included))
                read.update(included)
            digests[name] = self._digest_of(chain, headers[key])
            read.update(chain)
        return digests, read

    def _is_seen_file(self, route: Route) -> bool:
        return self.tree.is_file(route.real) and self._unseen.isdisjoint((route.real, *route.links))

    def _routes_to(self, reported: str) -> list[Route]:
        parts = reported.split("/")
        if _FLAT_COPIES in parts[:-1] and self.tree.route("", reported).real is None:
            routes = self.tree.search(parts[-1])
            copied = set(self.spelled_sources.values())
            return [route for route in routes if route.opened in copied] or routes
        # The checkout may lie anywhere on the box, and the compiler may have run in any folder of it.
        for start in range(len(parts)):
            route = self.tree.route("", "/".join(parts[start:]))
            if self._is_seen_file(route):
                return [route]
            if parts[0] and ".." not in parts[start:]:
                return self.tree.search(reported)
        return []
