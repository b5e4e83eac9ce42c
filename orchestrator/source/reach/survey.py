"""Views of trees, with the reading shared between trees and targets."""

from collections.abc import Sequence
from functools import cached_property

from orchestrator.source.git import Repo, TreeId
from orchestrator.source.reach.blobs import BlobFacts
from orchestrator.source.reach.ignore import Ignore
from orchestrator.source.reach.includes import scan
from orchestrator.source.reach.layout import Layout
from orchestrator.source.reach.scope import Scope
from orchestrator.source.reach.tree import Tree, link_target
from orchestrator.source.reach.view import View


class Survey:
    """`scopes` must hold every configured target, also those that are not being run."""

    def __init__(self, repo: Repo, scopes: Sequence[Scope], ignore: Sequence[str]) -> None:
        self.repo = repo
        self.scopes = {scope.name: scope for scope in scopes}
        self._ignore = Ignore(ignore)
        self._layouts: dict[TreeId, Layout] = {}
        self._views: dict[tuple[TreeId, tuple[str, ...], tuple[str, ...]], View] = {}

    def view(self, tree: TreeId, target: str) -> View:
        scope = self.scopes[target]
        key = (tree, scope.sources, scope.compat)
        if key not in self._views:
            self._views[key] = View(self._layout(tree), scope.sources, scope.compat, self._ignore)
        return self._views[key]

    def _layout(self, tree_id: TreeId) -> Layout:
        if tree_id not in self._layouts:
            tree = Tree(self.repo, tree_id, self._link_targets, self._includes)
            sources = [place for scope in self.scopes.values() for place in scope.sources]
            self._layouts[tree_id] = Layout(tree, sources, self._ignore.among(tree.paths))
        return self._layouts[tree_id]

    @cached_property
    def _link_targets(self) -> BlobFacts[str]:
        return BlobFacts(self.repo, "links", link_target)

    @cached_property
    def _includes(self) -> BlobFacts[tuple[str, ...]]:
        return BlobFacts(self.repo, "includes", scan)
