"""Names and inline assembly that a target's compiler rejects."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.source.findings.finding import Fault, Finding
from orchestrator.source.findings.reading import File, Preprocessor
from orchestrator.source.findings.rulebook import Rule
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.includes import C_SUFFIXES

ASSEMBLY = "inline assembly"


def forbidden_uses(reading: Preprocessor, paths: list[str]) -> Iterator[Fault]:
    """One fault for each name in each of these files, and one for a file's assembly."""
    subject = reading.subject
    found = {path: uses for path in paths if (uses := _uses(subject, reading.files[path]))}
    if not found:
        return
    shims = _Shims(reading)
    for path, uses in found.items():
        file = reading.files[path]
        real, link = subject.real_and_link(path)
        for (rule, name), places in uses.items():
            if name != ASSEMBLY and shims.cover(name, file):
                continue
            offset, words = places[0]
            more = f" ({len(places) - 1} more in this file)" if len(places) > 1 else ""
            message = f"`{words}` {rule.problem}{more}. {rule.fix}"
            finding = Finding(rule.id, real, file.source.line_at(offset), link, message)
            yield Fault(finding, name, file.start, file.start in subject.own)


def _uses(subject: TargetTree, file: File) -> dict[tuple[Rule, str], list[tuple[int, str]]]:
    rulebook, source = subject.library.rulebook, file.source
    uses = defaultdict(list)
    for offset, name in rulebook.names_in(source.code):
        rule = rulebook.rule_for_name(name, subject.scope)
        if rule and file.is_live(offset) and not source.is_in_condition(offset):
            uses[rule, name].append((offset, name))
    for offset, text in source.asm_statements():
        if file.is_live(offset) and (broken := rulebook.rule_for_asm(text, subject.scope)):
            uses[broken[0], ASSEMBLY].append((offset, broken[1]))
    return uses


class _Shims:
    """The forbidden names that the project supplies itself."""

    def __init__(self, reading: Preprocessor) -> None:
        self._reading = reading
        self._declared: dict[File, set[str]] = {}
        # Which of the compatibility headers a flag forces in is unknown, so all count, included or not.
        compat = Preprocessor(reading.subject)
        for path in sorted(reading.subject.compat_files):
            if path.endswith(C_SUFFIXES):
                compat.read(path)
        self._everywhere = set().union(*map(self._declared_in, compat.files.values()))

    def cover(self, name: str, user: File) -> bool:
        files = self._reading.files
        return name in self._everywhere or any(
            name in self._declared_in(files[path]) for path in self._reading.opened_from(user.start)
        )

    def _declared_in(self, file: File) -> set[str]:
        if file not in self._declared:
            names = self._reading.subject.library.rulebook.names_in(file.source.code)
            self._declared[file] = {name for at, name in names if file.is_live(at) and file.source.declares(at)}
        return self._declared[file]
