"""Choose the errors worth reading: the first for each source file, and none that merely follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from posixpath import basename

from orchestrator.source.diagnostics import formats
from orchestrator.source.diagnostics.errors import LoggedError, errors_in
from orchestrator.source.diagnostics.further import Further
from orchestrator.source.diagnostics.unrecognised import Clue

_MAX_FILES = 10_000


@dataclass(frozen=True)
class Diagnostic:
    file: str | None
    line: int | None
    message: str
    excerpt: str


def first_causes(lines: Iterable[str], limit: int = 5) -> list[Diagnostic]:
    """Why a failed build failed, in one pass over its log. There is always a cause; located ones come first.

    The first one's excerpt ends with a count of the errors that no cause shows, and their distinct messages.
    """
    causes, clue = _Causes(limit), Clue()
    for error in errors_in(causes.see(clue.see(formats.clean(line))) for line in lines):
        causes.add(error)
    found = causes.found() or [Diagnostic(None, None, clue.message, clue.excerpt)]
    for cause in found[limit:]:
        causes.further.count(cause.file, cause.line, cause.message)
    if further := causes.further.lines():
        found[0] = replace(found[0], excerpt="\n".join([found[0].excerpt, "", *further]))
    return found[:limit]


class _Causes:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.located: dict[tuple[str, int | None, str], Diagnostic] = {}
        self.unlocated: dict[str, Diagnostic] = {}
        self.unlocated_count = 0
        self.tools_failed = False
        self.explained: set[str] = set()
        self.failed_sources: dict[str, str] = {}
        self.further = Further()

    def see(self, line: str) -> str:
        """Note a build script's own list of the sources that failed."""
        found = " failed for " in line and formats.FAILED_SOURCE.match(line.lstrip())
        if found and len(self.failed_sources) < _MAX_FILES:
            self.failed_sources.setdefault(found["file"], found[0])
        return line

    def add(self, error: LoggedError) -> None:
        file, line = error.place or (None, None)
        cause = Diagnostic(file, line, error.summary, "\n".join(error.excerpt))
        if file is None:
            self.unlocated_count += 1
            self.tools_failed |= error.blames_tools
            if len(self.unlocated) < self.limit:
                self.unlocated.setdefault(cause.message, cause)
            self.further.add(error, is_shown=cause.message in self.unlocated)
            return
        unit = error.unit or file
        # clang names the includers only for the first of a header's errors.
        follows = file in self.explained or unit in self.explained or (error.in_vendor_file and bool(self.located))
        is_shown = not follows and len(self.located) < self.limit
        self.further.add(error, is_shown)
        if is_shown:
            # One file, linked or copied into several folders, fails the same way in each.
            self.located.setdefault((basename(file), line, cause.message), cause)
        if len(self.explained) < _MAX_FILES:
            self.explained.update((file, unit))

    def found(self) -> list[Diagnostic]:
        located, unlocated = list(self.located.values()), list(self.unlocated.values())
        sources = [] if self.tools_failed else [file for file in self.failed_sources if file not in self.explained]
        if len(unlocated) == 1 and 0 < len(sources) <= self.unlocated_count:
            return located + [replace(unlocated[0], file=file) for file in sources]
        named = [Diagnostic(file, None, self.failed_sources[file], self.failed_sources[file]) for file in sources]
        return located + unlocated + named
