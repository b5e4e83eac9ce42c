"""One tree, divided into the targets' sources, ignored files and common code."""

from collections.abc import Iterable
from functools import cached_property

from orchestrator.source.reach.includes import C_SUFFIXES, DEVICE_HEADER_SUFFIXES
from orchestrator.source.reach.tree import Tree
from orchestrator.source.reach.walk import Walk


class Layout:
    """Holds the work that every target's view of the tree shares."""

    def __init__(self, tree: Tree, all_sources: Iterable[str], ignored: set[str]) -> None:
        self.tree = tree
        self.all_sources = set(all_sources)
        self.ignored = ignored
        self.not_common = ignored.union(*map(tree.under, self.all_sources))
        self.common = [path for path in tree.paths if path not in self.not_common]
        self.common_device_headers = [path for path in self.common if path.endswith(DEVICE_HEADER_SUFFIXES)]

    @cached_property
    def from_host_code(self) -> Walk:
        return Walk(self.tree, [path for path in self.common if not path.endswith(DEVICE_HEADER_SUFFIXES)])

    @cached_property
    def from_device_headers(self) -> Walk:
        return Walk(self.tree, self.common_device_headers)

    @cached_property
    def within_a_doubt(self) -> set[str]:
        """What a target is taken to see when there is no telling: all but the ignored files that are not code."""
        starts = [path for path in self.tree.paths if path not in self.ignored or path.endswith(C_SUFFIXES)]
        return {*starts, *Walk(self.tree, starts).carriers}
