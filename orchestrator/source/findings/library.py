"""The sources that the checks read, each read once for all targets and trees."""

import re
from collections.abc import Iterable

from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.findings.source import SourceFile
from orchestrator.source.git import Repo
from orchestrator.source.reach import Scope
from orchestrator.source.reach.blobs import BlobFacts, as_text, read_blobs
from orchestrator.source.reach.includes import C_SUFFIXES
from orchestrator.source.reach.tree import Tree
from orchestrator.source.reach.walk import Walk

_ASM = "asm"
_ASM_STATEMENT = re.compile(r"asm(?:__)?[\s\\(]")


class Library:
    def __init__(self, repo: Repo, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self._repo = repo
        self._sources: dict[str, SourceFile] = {}
        self._mentions = BlobFacts(repo, "mentions", self._mentions_in, repr(rulebook.name_patterns))
        self._changes: dict[tuple[Tree, Tree], list[str]] = {}

    def changed(self, base: Tree, tree: Tree) -> list[str]:
        if (base, tree) not in self._changes:
            edited = [path for path, entry in tree.entries.items() if base.entries.get(path) != entry]
            self._changes[base, tree] = sorted([*edited, *(base.entries.keys() - tree.entries.keys())])
        return self._changes[base, tree]

    def load(self, tree: Tree, paths: Iterable[str]) -> None:
        """Saves `source` a call to git for each file."""
        blobs = {tree.blob(real) for real in map(tree.real_file, paths) if real}
        for blob, content in read_blobs(self._repo, [blob for blob in blobs if blob not in self._sources]):
            self._sources[blob] = SourceFile(content or b"")

    def load_with_headers(self, tree: Tree, paths: Iterable[str]) -> None:
        new = [path for path in paths if (real := tree.real_file(path)) and tree.blob(real) not in self._sources]
        if new:
            self.load(tree, [*new, *(header for header in Walk(tree, new).carriers if header.endswith(C_SUFFIXES))])

    def source(self, tree: Tree, path: str) -> SourceFile:
        """Empty if the tree has no such file."""
        real = tree.real_file(path)
        if real is None:
            return SourceFile(b"")
        self.load_with_headers(tree, [path])
        return self._sources[tree.blob(real)]

    def suspects(self, tree: Tree, paths: Iterable[str], scope: Scope) -> list[str]:
        """The files whose raw text mentions something that a rule for this target is about."""
        blobs = {path: tree.blob(real) for path in paths if (real := tree.real_file(path))}
        self._mentions.learn(blobs.values())
        mentions = {path: words for path, blob in blobs.items() if (words := self._mentions.known[blob])}
        banned = {word for word in set().union(*mentions.values()) if self.rulebook.rule_for_name(word, scope)}
        if any(rule.asm and rule.applies_to(scope) for rule in self.rulebook.rules):
            banned.add(_ASM)
        return [path for path, words in mentions.items() if not banned.isdisjoint(words)]

    def _mentions_in(self, content: bytes | None) -> tuple[str, ...]:
        text = as_text(content or b"")
        names = {name for _, name in self.rulebook.names_in(text)}
        return (*names, _ASM) if _ASM_STATEMENT.search(text) else tuple(names)
