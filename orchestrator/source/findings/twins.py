"""A change to a file of which the target keeps a copy of its own."""

from collections.abc import Iterator

from orchestrator.source.findings.finding import Finding
from orchestrator.source.findings.source import SourceFile
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.includes import C_SUFFIXES
from orchestrator.source.reach.tree import name_of
from orchestrator.source.reach.view import is_within
from orchestrator.source.reach.walk import Walk

_SHORTEST_TELLING_LINE = 12


def untouched_twins(before: TargetTree, after: TargetTree, changed: list[str]) -> Iterator[Finding]:
    tree, library = after.tree, after.library
    touched = set(changed)
    for path in changed:
        if not (path.endswith(C_SUFFIXES) and before.tree.is_file(path) and tree.is_file(path)):
            continue
        if is_within(path, after.scope.sources) or path in after.view.layout.ignored:
            continue
        entries = {route.opened: route.real for route in tree.search(name_of(path)) if route.opened in after.own}
        for twin in sorted({real for real in entries.values() if real and real in after.own} - touched):
            if not tree.is_file(twin) or path in Walk(tree, [twin]).carriers:
                continue
            old, new = _lines(library.source(before.tree, path)), _lines(library.source(tree, path))
            if old == new:
                continue
            replaced = {line for line in set(old) - set(new) if len(line) >= _SHORTEST_TELLING_LINE}
            copy = _lines(library.source(tree, twin))
            would_apply = copy == old or (replaced and replaced.issubset(copy))
            if copy != new and (would_apply or _overrides(after, twin, path)):
                message = (
                    f"This target builds its own copy, `{twin}`, which this change leaves as it was. "
                    "If the change is a fix, make it there too."
                )
                yield Finding("untouched-twin", path, None, None, message)


def _lines(source: SourceFile) -> list[str]:
    return [line for line in ("".join(line.split()) for line in source.code.split("\n")) if line]


def _overrides(subject: TargetTree, twin: str, path: str) -> bool:
    """Whether the two have the same place in their source folders, and the target links to others in that folder."""
    for ours in subject.scope.sources:
        rest = twin.removeprefix(ours)
        theirs = path.removesuffix(rest)
        if rest != twin and theirs != path:
            linked = (subject.tree.follow(link).real for link in subject.tree.links if link in subject.own)
            return any(real and is_within(real, [theirs]) for real in linked)
    return False
