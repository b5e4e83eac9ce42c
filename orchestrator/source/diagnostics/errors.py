"""Gather each error in a log with the lines that belong to it, even when parallel compilers interleave them."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.source.diagnostics import formats

MAX_EXCERPT_LINES = 20
_OPEN_ERRORS = 64  # how far back a late line may find its error
_MAX_INCLUDE_DEPTH = 200


class Place(NamedTuple):
    file: str
    line: int | None


@dataclass
class LoggedError:
    place: Place | None
    message: str
    indent: int
    excerpt: list[str] = field(default_factory=list)
    includers: list[Place] = field(default_factory=list)  # innermost first
    unit: str | None = None  # the source file being compiled, where the compiler says so
    blames_tools: bool = False  # or the box; no source file is at fault
    wants_source: int | None = None  # the number of the source line that the compiler will quote next

    @property
    def summary(self) -> str:
        return self.message or self.excerpt[0]

    @property
    def in_vendor_file(self) -> bool:
        return self.place is not None and formats.is_vendor_file(self.place.file)

    def quote(self, line: str) -> None:
        if len(self.excerpt) < MAX_EXCERPT_LINES:
            self.excerpt.append(line.removeprefix(" " * self.indent))

    def move_to(self, place: Place, line: str) -> None:
        self.place, self.wants_source = place, place.line
        self.quote(line)


def errors_in(lines: Iterable[str]) -> Iterator[LoggedError]:
    """The errors in cleaned lines, in order. One in a vendor's header is placed at the project line that led to it."""
    reader = _Reader()
    for line in lines:
        reader.read(line)
        if len(reader.errors) > _OPEN_ERRORS:
            yield _settled(reader.errors.popleft())
    yield from map(_settled, reader.errors)


def _settled(error: LoggedError) -> LoggedError:
    if error.in_vendor_file:
        outer = [*error.includers, *([Place(error.unit, None)] if error.unit else [])]
        error.place = next((place for place in outer if not formats.is_vendor_file(place.file)), error.place)
    return error


def _place(found: re.Match[str]) -> Place | None:
    file, line = found.groupdict().get("file"), found.groupdict().get("line")
    return Place(file, int(line) if line else None) if file else None


class _Reader:
    def __init__(self) -> None:
        self.errors: deque[LoggedError] = deque()
        self.current: LoggedError | None = None  # None after a warning, whose notes are not an error's
        self.includers: deque[Place] = deque(maxlen=_MAX_INCLUDE_DEPTH)
        self.required_from: tuple[Place, str] | None = None
        self.just_quoted: LoggedError | None = None
        self.in_cmake_error = False
        self.previous = ""

    def read(self, line: str) -> None:
        if text := line.lstrip():
            if not (self.continues_cmake(line, text) or self.quotes_source(line, text) or self.opens(line, text)):
                self.adds_context(line, text)
            self.previous = line

    def continues_cmake(self, line: str, text: str) -> bool:
        error = self.current
        if not (error and self.in_cmake_error and len(line) - len(text) > error.indent):
            self.in_cmake_error = False
            return False
        if not error.message.endswith("."):
            error.message = f"{error.message} {text}".strip()[: formats.MAX_LINE]
        error.quote(line)
        return True

    def quotes_source(self, line: str, text: str) -> bool:
        just_quoted, self.just_quoted = self.just_quoted, None
        if found := formats.NUMBERED_SOURCE.match(text):
            number = int(found["line"])
            if error := next((error for error in self.errors if error.wants_source == number), None):
                error.wants_source = None
                error.quote(line)
                self.just_quoted = error
            return True
        if not formats.CARET.match(text):
            return text.startswith("|")
        if text.startswith("|"):
            if just_quoted:
                just_quoted.quote(line)
        elif self.current and self.current.wants_source:  # nvcc and older clang quote without a line number
            self.current.wants_source = None
            self.current.quote(self.previous)
            self.current.quote(line)
        return True

    def opens(self, line: str, text: str) -> bool:
        if formats.SUMMARY.match(text):
            self.current = None
            return True
        patterns = (*formats.LOCATED, formats.CMAKE, formats.DRIVER, formats.UNLOCATED, formats.GNU_LD)
        found = next(filter(None, (pattern.match(text) for pattern in patterns)), None)
        if not found:
            return False
        place = _place(found)
        exhausted = formats.EXHAUSTED.search(text) is not None
        if exhausted or (place and place.file.startswith("<") and not self.includers):
            place = None
        error = LoggedError(place, found["message"].strip(), len(line) - len(text), includers=list(self.includers))
        error.blames_tools = exhausted or found.re is formats.DRIVER
        error.unit = self.includers[-1].file if self.includers else None
        error.quote(line)
        if error.in_vendor_file and self.required_from:
            error.quote(self.required_from[1])
            error.place = self.required_from[0]
        elif place and found.re in formats.LOCATED:
            error.wants_source = place.line
        self.errors.append(error)
        self.current, self.in_cmake_error = error, found.re is formats.CMAKE
        self.forget_preamble()
        return True

    def adds_context(self, line: str, text: str) -> None:
        error = self.current
        if (found := formats.INCLUDED_FROM.match(text)) and (place := _place(found)):
            # clang lists includers from the outside in, each with the opening words; gcc from the inside out.
            (self.includers.appendleft if found["opening"] else self.includers.append)(place)
        elif (found := formats.REQUIRED_FROM.match(text)) and (place := _place(found)):
            if not self.required_from and not formats.is_vendor_file(place.file):
                self.required_from = place, line
        elif (found := formats.NOTE.match(text)) and (place := _place(found)):
            if not found["message"].startswith("candidate") and not found["message"].endswith("declared here"):
                self.follow_note(place, line)
            self.forget_preamble()
        elif formats.WARNING.match(text):
            self.current = None
            self.forget_preamble()
        elif error and (found := formats.UNIT_END.match(text)):
            error.unit = found["file"] or error.unit
            self.end_unit(line)
        elif error and error.place is None:
            found = formats.RUST_PLACE.match(text) or formats.LLD_PLACE.match(text)
            if found and (place := _place(found)):
                error.move_to(place, line)
            elif text.startswith(">>> "):
                error.quote(line)
        elif error and (found := formats.NVCC_INSTANTIATION.match(text)) and (place := _place(found)):
            self.follow_note(place, line)

    def follow_note(self, place: Place, line: str) -> None:
        if formats.is_vendor_file(place.file):
            return
        unplaced = [error for error in self.errors if error.in_vendor_file]
        owner = next((error for error in unplaced if any(one.file == place.file for one in error.includers)), None)
        if self.current and self.current.in_vendor_file and not owner:
            owner = self.current
        if owner and self.current:
            owner.move_to(place, line)

    def end_unit(self, line: str) -> None:
        """The compiler's last line names the architecture. It goes to the first error in the file that had the last."""
        last = self.errors[-1].place
        first = next(error for error in self.errors if error.place == last or _same_file(error.place, last))
        if not formats.UNIT_END.match(first.excerpt[-1].lstrip()):
            first.quote(line)
        self.current = None

    def forget_preamble(self) -> None:
        self.includers.clear()
        self.required_from = None


def _same_file(one: Place | None, other: Place | None) -> bool:
    return one is not None and other is not None and one.file == other.file
