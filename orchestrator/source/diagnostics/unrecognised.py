"""The most telling lines of a log in which no compiler reported an error."""

import re
from collections import deque

from orchestrator.source.diagnostics import formats
from orchestrator.source.diagnostics.errors import MAX_EXCERPT_LINES

_LINES_AFTER = 5
_TROUBLE = re.compile(
    r"(?:Error|Exception|\berror|\bERROR|\bfatal|\bFATAL)\b[: ]|undefined symbol|No space left|\bKilled\b"
    r"|Segmentation fault|Permission denied|: (?:command )?not found|No such file|No rule to make|[Oo]ut of memory"
)
_PANIC = re.compile(r"thread '.*panicked at \S+:$")


class Clue:
    """Keeps the last line that sounds like trouble, with the lines around it; failing that, the end of the log."""

    def __init__(self) -> None:
        self.tail: deque[str] = deque(maxlen=MAX_EXCERPT_LINES)
        self.trouble = ""
        self.lines_wanted = 0
        self.around_trouble: list[str] = []
        self.last_words = "the build failed and printed nothing"

    def see(self, line: str) -> str:
        text = line.lstrip()
        if not text:
            return line
        after_panic = bool(self.tail) and _PANIC.match(self.tail[-1].lstrip())
        is_summary = formats.SUMMARY.match(text)
        if after_panic or (not is_summary and _TROUBLE.search(text)):
            self.trouble = text
            self.around_trouble = [*self.tail, line][_LINES_AFTER - MAX_EXCERPT_LINES :]
            self.lines_wanted = _LINES_AFTER
        elif self.lines_wanted:
            self.around_trouble.append(line)
            self.lines_wanted -= 1
        if not is_summary or not self.tail:
            self.last_words = text
        self.tail.append(line)
        return line

    @property
    def message(self) -> str:
        return self.trouble or self.last_words

    @property
    def excerpt(self) -> str:
        return "\n".join(self.around_trouble or self.tail)
