"""Count the faults in a server's log as it is written."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from orchestrator.contract.formats.text import uncoloured
from orchestrator.runner.serving import atlas

FATAL = ("error", "panic", "illegal_address", "watchdog", "other")
HARMLESS = "loop_watchdog"

_LEVEL = re.compile(
    rb'(?:^|[\s\[|]|level=|"level": ?")(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)(?=[\s\]:|]|"[,}]|$)'
)
_GPU = re.compile(
    rb"CUDA_ERROR_(ILLEGAL_\w+|MISALIGNED_ADDRESS|LAUNCH_FAILED)|(hip|cuda)Error(Illegal\w+|LaunchFailure)"
    rb"|fatal GPU fault|illegal memory access|Memory access fault by GPU"
)
_OTHER = re.compile(rb"undefined symbol|:\d+: (fatal )?error: |\bcu[A-Z]\w+ failed: status \d")

_DIALECTS = (atlas.DIALECT,)
_PHRASES = {phrase: kind for dialect in _DIALECTS for phrase, kind in dialect.phrases.items()}
_ONCE_SERVING = {clue: pattern for dialect in _DIALECTS for clue, pattern in dialect.faults_once_serving.items()}
_KV_TOKENS = {clue: pattern for dialect in _DIALECTS for clue, pattern in dialect.kv_tokens.items()}
OUT_OF_MEMORY_SIGNS = [sign for dialect in _DIALECTS for sign in dialect.out_of_memory]

# Only lines with one of these are looked at closely.
_CLUES = (
    *(b"ERROR", b"FATAL", b"CRITICAL", b"rror:", b"ErrorIllegal", b"ErrorLaunch", b"panicked"),
    *(b"GPU fault", b"access fault", b"illegal memory", b"undefined symbol", b"failed: status"),
    *_PHRASES,
    *_ONCE_SERVING,
    *_KV_TOKENS,
)


class FaultScan:
    def __init__(self, extra: Sequence[str] = (), allowed: Sequence[str] = ()) -> None:
        self.counts = dict.fromkeys((*FATAL, HARMLESS), 0)
        self.lines: list[str] = []
        self.kv_tokens: int | None = None
        self.serving = False
        self._extra = [re.compile(pattern.encode(), re.MULTILINE) for pattern in extra]
        self._allowed = [re.compile(pattern.encode()) for pattern in allowed]

    def feed(self, lines: bytes) -> None:
        for line in self._suspects(uncoloured(lines).replace(b"\r", b"\n")):
            for clue, pattern in _KV_TOKENS.items():
                if clue in line and (pool := re.search(pattern, line)):
                    self.kv_tokens = int(re.sub(rb"\D", b"", pool[1]))
            if kind := self._kind_of(line):
                self.counts[kind] += 1
                if kind in FATAL and len(self.lines) < 10:
                    self.lines.append(line.decode(errors="replace").strip()[:300])

    def _suspects(self, data: bytes) -> Iterator[bytes]:
        hits = [found.start() for pattern in self._extra for found in pattern.finditer(data)]
        for clue in _CLUES:
            position = data.find(clue)
            while position >= 0:
                hits.append(position)
                position = data.find(clue, position + 1)
        line_end = -1
        for hit in sorted(hits):
            if hit > line_end:
                line_end = data.find(b"\n", hit) % (len(data) + 1)
                yield data[data.rfind(b"\n", 0, hit) + 1 : line_end]

    def _kind_of(self, line: bytes) -> str | None:
        if any(pattern.search(line) for pattern in self._allowed):
            return None
        if _GPU.search(line):
            return "illegal_address"
        for phrase, kind in _PHRASES.items():
            if phrase in line:
                return kind
        if any(pattern.search(line) for pattern in self._extra):
            return "other"
        # The first level word is the line's own; a later one is text, such as a model's output.
        level = found[1] if (found := _LEVEL.search(line[:100])) else b""
        if level in (b"TRACE", b"DEBUG", b"INFO"):
            return None
        if b"panicked" in line:
            return "panic"
        if level in (b"ERROR", b"FATAL", b"CRITICAL") or line.startswith(b"Error:"):
            return "error"
        if self.serving and any(re.search(pattern, line) for pattern in _ONCE_SERVING.values()):
            return "other"
        return "other" if _OTHER.search(line) else None
