"""Count the errors that follow a build's first causes, so that nobody mends one per build."""

from collections import Counter
from posixpath import basename

from orchestrator.source.diagnostics import formats
from orchestrator.source.diagnostics.errors import LoggedError

_MOST_LISTED = 15
_MOST_COUNTED = 1_000


class Further:
    def __init__(self) -> None:
        self._errors: set[int] = set()
        self._lines: set[int] = set()
        self._total = 0
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, error: LoggedError, is_shown: bool) -> None:
        if len(self._errors) == _MOST_COUNTED:
            return
        file, line = error.place or ("", None)
        # The same file fails the same way for each architecture, and in each folder that it is copied to.
        place, same = hash((basename(file), line)), hash((basename(file), line, error.summary))
        # What else is wrong with a line follows from its first error, unless another name is missing.
        follows = line and place in self._lines and not formats.MISSING_NAME.search(error.summary)
        is_new = same not in self._errors and not follows and not error.in_vendor_file
        self._errors.add(same)
        self._lines.add(place)
        if is_new and not is_shown:
            self.count(file, line, error.summary)

    def count(self, file: str | None, line: int | None, message: str) -> None:
        self._total += 1
        if message in self._first or len(self._first) < _MOST_LISTED:
            where = f"{file}:{line}: " if line else f"{file}: " if file else ""
            self._first.setdefault(message, where + message)
            self._counts[message] += 1

    def lines(self) -> list[str]:
        """The count, then each distinct message at its first place. Empty if the causes say it all."""
        if not self._total:
            return []
        at_least = "at least " if len(self._errors) == _MOST_COUNTED else ""
        lines = [f"and {at_least}{self._total} more {'error' if self._total == 1 else 'errors'}:"]
        for message, count in self._counts.items():
            lines.append(f"  {self._first[message]}" + (f" ({count} times)" if count > 1 else ""))
        if unlisted := self._total - self._counts.total():
            lines.append(f"  and {unlisted} with other messages, which `train logs` shows")
        return lines
