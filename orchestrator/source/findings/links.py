"""Links that lead nowhere, and headers that a target's files ask for and do not get."""

import posixpath
from collections.abc import Iterator

from orchestrator.source.findings.finding import Fault, Finding
from orchestrator.source.findings.reading import Preprocessor
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.tree import Tree, folder_of


def dangling_links(subject: TargetTree) -> Iterator[Fault]:
    tree = subject.tree
    for link, target in tree.links.items():
        if subject.may_build(link) and (route := tree.follow(link)).real is None and not route.leaves:
            loops = len(set(route.links)) < len(route.links)
            why = "leads into a loop of links" if loops else "leads to no file in this tree"
            message = f"This link to `{target}` {why}. Point it at the file's new place, or delete it."
            yield Fault(Finding("dangling-link", link, None, None, message), "", link, link in subject.own)


def may_lack_headers(subject: TargetTree, paths: list[str], not_beside: set[str], base: Tree) -> list[str]:
    """Narrows these files without reading them. `not_beside` has the quoted includes that some did not find."""
    tree = subject.tree
    known = {include for include in not_beside if tree.search(include[1:]) or base.search(include[1:])}
    if not known:
        return []
    return [
        path
        for path in paths
        for include in known.intersection(tree.includes.get(tree.real_file(path) or "", ()))
        if subject.header(path, f'{include}"') is None
    ]


def missing_headers(reading: Preprocessor, paths: list[str], base: Tree) -> Iterator[Fault]:
    subject = reading.subject
    for path in paths:
        file = reading.files[path]
        real, link = subject.real_and_link(path)
        for offset, name in file.unresolved:
            if problem := _why_missing(subject, path, name, base):
                finding = Finding(problem[0], real, file.source.line_at(offset), link, problem[1])
                yield Fault(finding, posixpath.join(folder_of(path), name), file.start, file.start in subject.own)


def _why_missing(subject: TargetTree, path: str, name: str, base: Tree) -> tuple[str, str] | None:
    wanted = posixpath.normpath(posixpath.join(folder_of(path), name))
    if wanted in subject.tree.links:
        return None  # It dangles, which is a finding of its own.
    header = subject.beside_real_file(path, name)
    if header is None and path in subject.own:
        found = [route.real for route in subject.tree.search(name) if route.real]
        header = next(filter(subject.is_foreign, found), None)
    if header:
        target = posixpath.relpath(f"/{header}", f"/{folder_of(wanted)}")
        return "header-not-linked", (
            f"`{name}` is included, but the compiler looks for it beside `{path}`, where it is not. "
            f"Link it: `ln -s {target} {wanted}`."
        )
    if base.is_file(base.route(folder_of(path), name).real) and not subject.tree.search(name):
        return "header-removed", f"`{name}` is still included, but the change removes it. Update the include."
    return None
