"""A changed `#if` that names some of a vendor's architectures in the matrix, but not this target's."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.source.findings.finding import Finding
from orchestrator.source.findings.reading import ALTERNATIVES, OPENERS, Preprocessor, architecture_macros
from orchestrator.source.findings.source import Directive, SourceFile
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.includes import C_SUFFIXES


def partial_architecture_lists(
    before: TargetTree, reading: Preprocessor, changed: list[str], siblings: Sequence[str]
) -> Iterator[Finding]:
    """`siblings` are the matrix's other architectures of the target's vendor."""
    after, arch = reading.subject, reading.subject.scope.arch
    if not siblings:
        return
    paths = [path for path in after.entries_for(changed) if path.endswith(C_SUFFIXES)]
    after.library.load(after.tree, paths)
    for path in paths:
        source = after.library.source(after.tree, path)
        if not any(_names(source.text, sibling) for sibling in siblings):
            continue
        real, link = after.real_and_link(path)
        for chain in _chains(source):
            if any(_covers(directive.operand, arch) for directive in chain):
                continue
            for directive in chain:
                listed = [sibling for sibling in siblings if _names(directive.operand, sibling)]
                if not listed:
                    continue
                if _is_new(directive, before, after, changed) and not _only_classifies(source, chain, arch):
                    file = reading.get_to(path)
                    if file and file.is_live(chain[0].start):
                        message = (
                            f"This `#{directive.verb}` names {', '.join(listed)} but not {arch}, which is in the "
                            f"matrix too. Add {arch} if the same holds there."
                        )
                        yield Finding("partial-architecture-list", real, source.line_at(directive.start), link, message)
                        break


def _is_new(directive: Directive, before: TargetTree, after: TargetTree, changed: list[str]) -> bool:
    """Counted over all changed files, so that moving a condition is not changing it."""

    def count(side: TargetTree) -> int:
        paths = [path for path in changed if path.endswith(C_SUFFIXES) and side.tree.is_file(path)]
        side.library.load(side.tree, paths)
        sources = [side.library.source(side.tree, path) for path in paths]
        return [_spelling(other) for source in sources for other in source.directives].count(_spelling(directive))

    return count(after) > count(before)


def _spelling(directive: Directive) -> str:
    return directive.verb + "".join(directive.operand.split())


def _chains(source: SourceFile) -> Iterator[list[Directive]]:
    """Each `#if` with its alternatives and its `#endif`."""
    unfinished: list[list[Directive]] = []
    for directive in source.directives:
        if directive.verb in OPENERS:
            unfinished.append([directive])
        elif directive.verb in ALTERNATIVES and unfinished:
            unfinished[-1].append(directive)
        elif directive.verb == "endif" and unfinished:
            yield [*unfinished.pop(), directive]


def _names(condition: str, arch: str) -> bool:
    """Whether a condition singles out this architecture; a family or a range does not."""
    macro, value = next(iter(architecture_macros(arch).items()), (f"__{arch}__", "1"))
    return bool(re.search(macro if value == "1" else rf"{macro}\s*[=!]=\s*{value}\b", condition))


def _covers(condition: str, arch: str) -> bool:
    families = [macro for macro in architecture_macros(arch) if macro.startswith("__GFX")]
    return _names(condition, arch) or bool(re.search("|".join([*families, r"__CUDA_ARCH__\s*[<>]"]), condition))


def _only_classifies(source: SourceFile, chain: list[Directive], arch: str) -> bool:
    """As in a table of `#define RDNA3`, `#define RDNA4`, where each architecture has an `#if` of its own."""
    body = source.code[chain[0].start : chain[-1].start].replace("\\\n", "")
    only_directives = all(line.lstrip()[:1] in ("", "#") for line in body.split("\n"))
    return only_directives and any(_covers(directive.operand, arch) for directive in source.directives)
