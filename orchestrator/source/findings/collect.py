"""Running every check for one target, and choosing what is worth showing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

from orchestrator.source.findings.architectures import partial_architecture_lists
from orchestrator.source.findings.finding import Fault, Finding
from orchestrator.source.findings.foreign import built_for_others
from orchestrator.source.findings.library import Library
from orchestrator.source.findings.links import dangling_links, may_lack_headers, missing_headers
from orchestrator.source.findings.reading import Preprocessor
from orchestrator.source.findings.removed import removed_names
from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.findings.uses import forbidden_uses
from orchestrator.source.git import TreeId
from orchestrator.source.reach import Survey
from orchestrator.source.reach.includes import C_SUFFIXES
from orchestrator.source.reach.tree import Tree
from orchestrator.source.reach.walk import Walk

MAX_INTRODUCED = 30
MAX_STANDING = 10


def find(survey: Survey, base: TreeId, tree: TreeId, target: str, extra_rules: Sequence[Path] = ()) -> list[Finding]:
    """What the change introduces, then what already stood in the base and the target's own sources reach."""
    scope = survey.scopes[target]
    first_alike = next(other for other in survey.scopes.values() if replace(other, name=target) == scope)
    return list(_find(survey, base, tree, first_alike.name, tuple(extra_rules)))


@lru_cache(maxsize=16)
def _find(survey: Survey, base: TreeId, tree: TreeId, target: str, extra_rules: tuple[Path, ...]) -> list[Finding]:
    library = _library(survey, extra_rules)
    before, after = (TargetTree(survey, side, target, library) for side in (base, tree))
    scope = after.scope
    changed = library.changed(before.tree, after.tree)
    reading = Preprocessor(after)
    suspects = _suspects(after, changed, before.tree)
    faults = _faults(reading, suspects, before.tree, own_only=bool(scope.sources and not changed))
    if not changed:
        standing = [fault.finding for fault in faults if fault.in_own_sources or not scope.sources]
        return _capped(_in_order(standing), MAX_STANDING)

    def identity(fault: Fault) -> tuple[str, str, str, bool]:
        """All added and deleted files count as one, so that a rename introduces nothing."""
        file = fault.finding.file
        stays = file in before.tree.entries and file in after.tree.entries
        return fault.finding.rule, file if stays else "", fault.about, fault.in_own_sources

    old_faults = []
    if faults:
        deleted = [path for path in changed if path not in after.tree.entries and path.endswith(C_SUFFIXES)]
        paths = [path for path in suspects if path in before.tree.entries] + before.entries_for(deleted)
        old_faults = _faults(Preprocessor(before), paths, before.tree, own_only=False)
    old = set(map(identity, old_faults))
    elsewhere = built_for_others(after, changed, old_faults, faults)
    faults = [fault for fault in faults if fault.in_own_sources or fault.start not in elsewhere]
    siblings = sorted({other.arch for other in survey.scopes.values() if other.vendor == scope.vendor} - {scope.arch})
    explained = {(fault.finding.file, fault.finding.line) for fault in faults}
    introduced = [
        *_in_order(fault.finding for fault in faults if identity(fault) not in old),
        *_in_order(use for use in removed_names(before, reading, changed) if (use.file, use.line) not in explained),
        *_in_order(partial_architecture_lists(before, reading, changed, siblings)),
    ]
    standing = [
        replace(fault.finding, message=f"Already in the base: {fault.finding.message}")
        for fault in faults
        if fault.in_own_sources and identity(fault) in old
    ]
    return _capped(introduced, MAX_INTRODUCED) + _capped(_in_order(standing), MAX_STANDING)


@lru_cache(maxsize=1)
def _library(survey: Survey, extra_rules: tuple[Path, ...]) -> Library:
    return Library(survey.repo, Rulebook(extra_rules))


def _suspects(subject: TargetTree, changed: list[str], base: Tree) -> list[str]:
    """The files worth reading: from all that the target's own sources lead to, and from the changed common code."""
    view, tree = subject.view, subject.tree
    removed = [path for path in changed if path not in tree.entries and path.endswith(C_SUFFIXES)]
    touched = [*subject.entries_for(changed), *(user for path in removed for user in subject.includers_of(path))]
    touched = [path for path in touched if path not in subject.own and subject.may_build(path)]
    walks = [(touched, Walk(tree, touched))]
    if subject.scope.sources or not changed:
        walks.append((list(view.own), view.from_own))
    reached = dict.fromkeys(chain.from_iterable(chain(starts, walk.carriers) for starts, walk in walks))
    paths = [path for path in reached if path.endswith(C_SUFFIXES)]
    not_beside = {include for _, walk in walks for include in walk.not_beside}
    found = [*subject.library.suspects(tree, paths, subject.scope), *may_lack_headers(subject, paths, not_beside, base)]
    return list(dict.fromkeys(found))


def _faults(reading: Preprocessor, suspects: list[str], base: Tree, own_only: bool) -> list[Fault]:
    subject = reading.subject
    subject.library.load_with_headers(subject.tree, suspects)
    # Own sources go first, because a file belongs to the first start that opens it.
    for path in suspects if subject.own else ():
        reading.get_to(path, own_only=True)
    paths = [path for path in suspects if reading.get_to(path, own_only)]
    return [*dangling_links(subject), *missing_headers(reading, paths, base), *forbidden_uses(reading, paths)]


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    """A file that several links carry is reported once."""
    ordered = sorted(findings, key=lambda finding: (finding.file, finding.line or 0, finding.via is None, finding.via))
    first: dict[tuple[str, int | None, str], Finding] = {}
    for finding in ordered:
        first.setdefault((finding.file, finding.line, finding.message), finding)
    return list(first.values())


def _capped(findings: list[Finding], limit: int) -> list[Finding]:
    if len(findings) <= limit + 1:
        return findings
    message = f"{len(findings) - limit} more findings are left out, starting in this file. Fix those above to see them."
    return [*findings[:limit], Finding("more", findings[limit].file, None, None, message)]
