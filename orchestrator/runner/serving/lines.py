"""Find the few lines of a log that match any of many patterns. Logs run to gigabytes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\{[\d,]*\}|.", re.DOTALL)
_PLAIN = re.compile(r"\\\W|[^\\.^$*+?{\[()|]")
# Flags, comments and character codes change what plain text stands for.
_TOO_CLEVER = re.compile(r"\(\?[a-zA-Z#]|\\[x0-9]")


def clue_of(pattern: str) -> bytes:
    """The longest text that every match holds. Empty where that cannot be told."""
    if _TOO_CLEVER.search(pattern):
        return b""
    runs, depth = [""], 0
    for token in _TOKEN.findall(pattern):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token == "|":
            return b""
        if depth == 0 and _PLAIN.fullmatch(token):
            runs[-1] += token[-1]
            continue
        if token[0] in "*?{":
            runs[-1] = runs[-1][:-1]
        runs.append("")
    return max(runs, key=len).encode()


class LineFinder:
    """Searching for plain text is many times faster than for a pattern, so it gives some lines that match none."""

    def __init__(self, patterns: Iterable[str]) -> None:
        clues = {pattern: clue_of(pattern) for pattern in patterns}
        texts = set(filter(None, clues.values()))
        self._clues = [clue for clue in texts if not any(other in clue for other in texts - {clue})]
        self._alphabet = set(b"".join(self._clues))
        self._clueless = [re.compile(pattern.encode(), re.MULTILINE) for pattern, clue in clues.items() if not clue]

    def lines_in(self, data: bytes) -> Iterator[bytes]:
        hits = [found.start() for pattern in self._clueless for found in pattern.finditer(data)]
        absent = {byte for byte in self._alphabet if byte not in data}
        for clue in filter(absent.isdisjoint, self._clues):
            position = data.find(clue)
            while position >= 0:
                hits.append(position)
                position = data.find(clue, position + 1)
        line_end = -1
        for hit in sorted(hits):
            if hit > line_end:
                line_end = data.find(b"\n", hit) % (len(data) + 1)
                yield data[data.rfind(b"\n", 0, hit) + 1 : line_end]
