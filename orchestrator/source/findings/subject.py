"""One target's side of one tree: which files its compiler starts from, and which header an include opens."""

import os
from collections.abc import Container, Iterable, Iterator
from functools import cached_property

from orchestrator.source.findings.library import Library
from orchestrator.source.git import TreeId
from orchestrator.source.reach import Survey
from orchestrator.source.reach.includes import HOST_UNIT_SUFFIXES, UNIT_SUFFIXES
from orchestrator.source.reach.tree import folder_of, name_of
from orchestrator.source.reach.view import is_within

_COMPILED_SUFFIXES = (*UNIT_SUFFIXES, *HOST_UNIT_SUFFIXES)


class TargetTree:
    """Reach assumes the most that a target might see. Findings need what it most likely compiles."""

    def __init__(self, survey: Survey, tree: TreeId, target: str, library: Library) -> None:
        self.scope = survey.scopes[target]
        self.view = survey.view(tree, target)
        self.tree = self.view.tree
        self.library = library
        others = {
            place for scope in survey.scopes.values() if scope.vendor != self.scope.vendor for place in scope.compat
        }
        self._foreign_compat = {path for place in others - {*self.scope.compat} for path in self.tree.under(place)}
        self.compat_files = {path for place in self.scope.compat for path in self.tree.under(place)}
        self._headers: dict[str, list[str]] = {}

    @cached_property
    def own(self) -> set[str]:
        return set(self.view.spelled_sources.values())

    def may_build(self, path: str) -> bool:
        if path in self._foreign_compat or path not in self.tree.entries:
            return False
        return path not in self.view.layout.not_common or path in self.own or path in self.compat_files

    def real_and_link(self, path: str) -> tuple[str, str | None]:
        if path in self.tree.links:
            return self.tree.real_file(path) or path, path
        carrier = self.view.carrier(path)
        return path, carrier if carrier in self.tree.links else None

    def entries_for(self, paths: Iterable[str]) -> list[str]:
        """Those of these paths that the target sees, and the links to them that it sees."""
        wanted = set(paths)
        links = [link for link in self.tree.links if self.view.sees(link) and self.tree.follow(link).real in wanted]
        return sorted({*links, *(path for path in wanted if path in self.tree.entries and self.view.sees(path))})

    def header(self, includer: str, operand: str) -> str | None:
        """The entry that `#include operand` most likely opens."""
        name, quoted = operand[1:-1], operand[0] == '"'
        folders = [folder_of(includer), *self.scope.compat] if quoted else self.scope.compat
        for folder in folders:
            route = self.tree.route(folder, name)
            if self.tree.is_file(route.real):
                return route.opened
        if quoted and self.beside_real_file(includer, name):
            return None
        if name not in self._headers:
            found = [route.opened for route in self.tree.search(name) if self.tree.is_file(route.real)]
            self._headers[name] = [path for path in found if path and self.may_build(path)]
        return max(self._headers[name], key=lambda path: len(os.path.commonpath([path, includer])), default=None)

    def beside_real_file(self, link: str, name: str) -> str | None:
        """What the author of a linked file meant by an include."""
        real = self.tree.real_file(link) if link in self.tree.links else None
        return self.tree.route(folder_of(real), name).real if real else None

    def above(self, path: str, skipped: Container[str] = ()) -> Iterator[str]:
        """A file, then all that may include it, nearest first. Judged by names alone, so there may be too many."""
        found = [path]
        expanded = set()
        for current in found:
            yield current
            if (name := name_of(current)) not in expanded and name not in skipped:
                expanded.add(name)
                found += self.includers_of(current)

    def is_start(self, path: str) -> bool:
        """A header that nothing includes counts: it may be forced in by a flag, or included by generated code."""
        if not self.may_build(path):
            return False
        return path.endswith(_COMPILED_SUFFIXES) or all(includer == path for includer in self.includers_of(path))

    def includers_of(self, path: str) -> Iterator[str]:
        return filter(self.view.sees, self.tree.includers.get(name_of(path), ()))

    def is_foreign(self, path: str) -> bool:
        return is_within(path, self.view.layout.all_sources) and not self.may_build(path)
