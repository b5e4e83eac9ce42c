"""A name that a change takes out of a header while a target still uses it."""

import re
from collections.abc import Iterator

from orchestrator.source.findings.declarations import declared_in
from orchestrator.source.findings.finding import Finding
from orchestrator.source.findings.reading import File, Preprocessor
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.includes import HEADER_SUFFIXES

_WORD = re.compile(r"\w+")


def removed_names(before: TargetTree, reading: Preprocessor, changed: list[str]) -> Iterator[Finding]:
    after = reading.subject
    old_reading, new_reading = Preprocessor(before), Preprocessor(after)
    headers = [path for path in before.entries_for(changed) if path.endswith(HEADER_SUFFIXES)]
    for side in (before, after):
        side.library.load_with_headers(side.tree, headers)
    for header in headers:
        if after.tree.real_file(header) is None:
            continue  # An include of it fails first.
        old = old_reading.read(header)
        new = new_reading.read(header)
        gone = declared_in(old) - declared_in(new) - set(_WORD.findall(new.live_code()))
        # The toolchain has names like `__shfl_xor` itself, unless a rule says otherwise.
        gone = {name for name in gone if name[:1] != "_" or after.library.rulebook.rule_for_name(name, after.scope)}
        if gone:
            yield from _still_used(before, reading, header, gone)


def _still_used(before: TargetTree, reading: Preprocessor, header: str, gone: set[str]) -> Iterator[Finding]:
    """Each name is reported at its first user only."""
    after = reading.subject
    users = list(dict.fromkeys(after.above(header)))
    after.library.load_with_headers(after.tree, users)
    for path in users:
        source = after.library.source(after.tree, path)
        mentions = {name: source.offsets_of(name) for name in gone}
        # A file that declares the name means a local, parameter or member of its own.
        mentions = {name: found for name, found in mentions.items() if found and not any(map(source.declares, found))}
        if not mentions or (file := reading.get_to(path)) is None:
            continue
        opened = reading.opened_from(file.start)
        if header not in opened:
            continue
        if "if constexpr" in source.code:  # It may discard a call to what the header keeps for other builds.
            mentions = {
                name: found for name, found in mentions.items() if name not in reading.files[header].source.code
            }
        uses = sorted(
            (offset, name)
            for name, found in mentions.items()
            if (offset := next(filter(file.is_live, found), None)) is not None
            and not any(_supplies(before, reading.files[other], other, name) for other in opened)
        )
        if uses:
            gone.difference_update(name for _, name in uses)
            real, link = after.real_and_link(path)
            others = f" (nor {len(uses) - 1} more names that this file uses)" if len(uses) > 1 else ""
            message = (
                f"`{uses[0][1]}` is still used here, but `{after.real_and_link(header)[0]}` no longer declares it for "
                f"this target{others}. Keep it in the header, or update its users."
            )
            yield Finding("removed-name", real, source.line_at(uses[0][0]), link, message)


def _supplies(before: TargetTree, file: File, path: str, name: str) -> bool:
    """A header that has just gained the name counts, since a macro may be declaring it there."""
    if not file.source.offsets_of(name):
        return False
    gained = path.endswith(HEADER_SUFFIXES) and name not in before.library.source(before.tree, path).text
    return name in declared_in(file) or (gained and path in before.tree.entries)
