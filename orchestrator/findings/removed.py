"""A name that a change takes out of a header while a target still uses it."""

import re
from collections.abc import Iterator

from orchestrator.findings.declarations import declared_in
from orchestrator.findings.finding import Finding
from orchestrator.findings.reading import File, Reading
from orchestrator.findings.subject import Subject
from orchestrator.reach.includes import HEADER_SUFFIXES

_WORD = re.compile(r"\w+")


def removed_names(before: Subject, reading: Reading, changed: list[str]) -> Iterator[Finding]:
    after = reading.subject
    old_reading = Reading(before)
    headers = [path for path in before.entries_for(changed) if path.endswith(HEADER_SUFFIXES)]
    for header in headers:
        if after.tree.real_file(header) is None:
            continue  # An include of it fails first.
        old = old_reading.read(header)
        new = Reading(after).read(header)
        gone = declared_in(old) - declared_in(new) - set(_WORD.findall(new.live_code()))
        if gone:
            yield from _still_used(reading, header, gone)


def _still_used(reading: Reading, header: str, gone: set[str]) -> Iterator[Finding]:
    subject = reading.subject
    users = list(dict.fromkeys(subject.above(header)))
    subject.library.load(subject.tree, users)
    for path in users:
        text = subject.library.source(subject.tree, path).text
        mentioned = sorted(name for name in gone if name in text)
        if not mentioned or (file := reading.get_to(path)) is None:
            continue
        opened = reading.opened_from(file.start)
        for name in mentioned if header in opened else ():
            offset = _first_use(file, name)
            if offset is None or any(_declares(reading.files[other], name) for other in opened):
                continue
            gone.remove(name)
            real, link = subject.real_and_link(path)
            message = (
                f"`{name}` is still used here, but `{subject.real_and_link(header)[0]}` no longer declares it for "
                f"{subject.scope.name}. Keep it in the header, or update its users."
            )
            yield Finding("removed-name", real, file.source.line_at(offset), link, message)


def _first_use(file: File, name: str) -> int | None:
    """None also if the file has a local, parameter or member of that name."""
    source = file.source
    offsets = [match.start() for match in re.finditer(rf"(?<![\w.])(?<!->){re.escape(name)}\b", source.code)]
    offsets = [offset for offset in offsets if file.is_live(offset) and not source.is_in_condition(offset)]
    return None if any(map(source.declares, offsets)) else next(iter(offsets), None)


def _declares(file: File, name: str) -> bool:
    return name in file.source.code and name in declared_in(file)
