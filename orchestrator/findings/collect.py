"""Running every check for one target, and choosing what is worth showing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from orchestrator.findings.architectures import partial_architecture_lists
from orchestrator.findings.finding import Fault, Finding
from orchestrator.findings.library import Library
from orchestrator.findings.links import dangling_links, may_lack_headers, missing_headers
from orchestrator.findings.reading import Reading
from orchestrator.findings.removed import removed_names
from orchestrator.findings.rulebook import Rulebook
from orchestrator.findings.subject import Subject
from orchestrator.findings.twins import untouched_twins
from orchestrator.findings.uses import forbidden_uses
from orchestrator.git import TreeId
from orchestrator.reach import Survey
from orchestrator.reach.includes import C_SUFFIXES
from orchestrator.reach.tree import Tree
from orchestrator.reach.walk import Walk

MAX_INTRODUCED = 30
MAX_STANDING = 10


def find(survey: Survey, base: TreeId, tree: TreeId, target: str, extra_rules: Sequence[Path] = ()) -> list[Finding]:
    """What the change introduces, then what already stood in the base and the target's own sources reach."""
    library = _library(survey, tuple(extra_rules))
    before, after = (Subject(survey, side, target, library) for side in (base, tree))
    changed = library.changed(before.tree, after.tree)
    reading = Reading(after)
    faults = _faults(reading, changed, before.tree)
    if not changed:
        standing = [fault.finding for fault in faults if fault.in_own_sources or not after.scope.sources]
        return _capped(_in_order(standing), MAX_STANDING)

    def identity(fault: Fault) -> tuple[str, str, str, bool]:
        """All added and deleted files count as one, so that a rename introduces nothing."""
        file = fault.finding.file
        stays = file in before.tree.entries and file in after.tree.entries
        return fault.finding.rule, file if stays else "", fault.about, fault.in_own_sources

    elsewhere = [fault.finding.file for fault in faults if not fault.in_own_sources]
    old = set(map(identity, _faults(Reading(before), changed + elsewhere, before.tree))) if faults else set()
    scope = after.scope
    siblings = sorted({other.arch for other in survey.scopes.values() if other.vendor == scope.vendor} - {scope.arch})
    introduced = [
        *_in_order(fault.finding for fault in faults if identity(fault) not in old),
        *_in_order(removed_names(before, reading, changed)),
        *_in_order(partial_architecture_lists(before, reading, changed, siblings)),
        *untouched_twins(before, after, changed),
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


def _faults(reading: Reading, changed: list[str], base: Tree) -> list[Fault]:
    """Looks at all that the target's own sources lead to. Common code is looked at where the change touches it."""
    subject = reading.subject
    view, tree = subject.view, subject.tree
    suspects: list[str] = []

    def examine(starts: Iterable[str], walk: Walk, own_only: bool) -> None:
        paths = [path for path in dict.fromkeys([*starts, *walk.carriers]) if path.endswith(C_SUFFIXES)]
        found = [
            *subject.library.suspects(tree, paths, subject.scope),
            *may_lack_headers(subject, paths, walk.not_beside, base),
        ]
        subject.library.load(tree, found)
        suspects.extend(path for path in found if reading.get_to(path, subject.own.__contains__ if own_only else None))

    if subject.scope.sources or not changed:
        examine(view.own, view.from_own, own_only=bool(subject.scope.sources))
    touched = [path for path in subject.entries_for(changed) if path not in subject.own and subject.may_build(path)]
    removed = [path for path in changed if path not in tree.entries and path.endswith(C_SUFFIXES)]
    touched += [user for path in removed for user in subject.includers_of(path) if subject.may_build(user)]
    examine(touched, Walk(tree, touched), own_only=False)
    paths = list(dict.fromkeys(suspects))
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
