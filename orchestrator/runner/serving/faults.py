"""Read a server's log as it is written: count its faults, and keep what it says of itself."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from orchestrator.contract.files import digest
from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.settings import ServerSettings
from orchestrator.runner.serving.known import with_additions
from orchestrator.runner.serving.lines import LineFinder

FATAL = ("error", "panic", "illegal_address", "watchdog", "other", "gpu_hang")
_ALWAYS_SHOWN = ("error", "panic", "illegal_address", "watchdog", "other", "loop_watchdog")
_MOST_LINES = 10
_MOST_START_ERRORS = 200

# The first of a server's keys that matches gives a line its kind.
_KINDS = {
    "gpu_hang": "gpu_hang",
    "gpu_fault": "illegal_address",
    "loop_watchdog": "loop_watchdog",
    "memory_dip": "memory_dip",
    "malformed_call": "malformed_call",
    "harmless": None,
    "watchdog": "watchdog",
    "crash": "panic",
    "faults": "other",
}
_DEVICES = ("on_gpu", "on_cpu", "gpu_found", "gpu_failed", "cpu_found")
_FACTS = ("recognise", "warm", "kv_tokens", *_DEVICES)

_LEVEL = re.compile(
    rb'(?:^|[\s\[|]|level=|"level": ?")(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)(?=[\s\]:|]|"[,}]|$)'
)
_BAD_LEVELS = ("ERROR", "FATAL", "CRITICAL")
# Times, folders, addresses, ids and other numbers, which differ from one start to the next.
_VARYING = re.compile(
    rb"(?P<code>\b(?:status|code|error)[ :=]{1,2}\d+)|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    rb"|\d{4}-\d\d-\d\dT[\d:.]+|/[^\s'\"]*/|0x[0-9a-f]+|\b[0-9a-f]{8,}\b|(?<!\w)\d+"
)
# Indented behind its prefix. A PR may rename any function on the way to a harmless exception.
_TRACEBACK_FRAME = re.compile(rb"\.py:\d+\] {2,}\S")
# llama.cpp's debug lines quote whole prompts.
_LLAMA_DEBUG = re.compile(rb"(?:\d+\.\d\d\.\d{3}\.\d{3} )?D [\w ]")


class FaultScan:
    def __init__(
        self,
        extra: Sequence[str] = (),
        allowed: Sequence[str] = (),
        required: Sequence[str] = (),
        servers: Mapping[str, ServerSettings] | None = None,
    ) -> None:
        self.counts = dict.fromkeys(_ALWAYS_SHOWN, 0)
        self.lines: list[str] = []
        """The first faults and the last."""
        self.hang: str | None = None
        self.start_errors: dict[str, str] = {}
        """Errors that are faults only if the control does not log them, by their wording."""
        self.missing = list(required)
        self.serving = False
        self.answered = False
        """Whether the first request is over, which ends the start."""
        self._servers = with_additions(servers or {})
        self._patterns = {key: self._all(key) for key in (*_KINDS, *_FACTS, "faults_once_serving", "errors")}
        self._patterns |= {"extra": list(extra), "allowed": list(allowed)}
        sought = [
            pattern for key, own in self._patterns.items() if key not in ("allowed", "harmless") for pattern in own
        ]
        self._finder = LineFinder([*sought, *required, *_BAD_LEVELS, "Error:", "panicked"])
        self._compiled = {
            pattern: re.compile(pattern.encode()) for pattern in (*sought, *required, *allowed, *self._all("harmless"))
        }
        self._seen: dict[str, re.Match[bytes]] = {}

    def feed(self, lines: bytes) -> None:
        for line in self._finder.lines_in(uncoloured(lines).replace(b"\r", b"\n")):
            self.missing = [pattern for pattern in self.missing if not self._compiled[pattern].search(line)]
            is_allowed = self._matches("allowed", line)
            self._keep_facts(line, is_allowed)
            if not is_allowed and (kind := self._kind_of(line)):
                self._count(kind, _text(line))

    def uphold_start_errors(self, tail: str) -> None:
        """The start has failed, so the errors among the log's last lines are faults after all."""
        for wording, line in list(self.start_errors.items()):
            if line[:200] in tail:
                del self.start_errors[wording]
                self._count("error", line)

    @property
    def kv_tokens(self) -> int | None:
        found = self._first_seen(self._patterns["kv_tokens"])
        digits = re.sub(rb"\D", b"", found[1] or b"")[:18] if found else b""
        return int(digits) if digits else None

    @property
    def cpu_line(self) -> str | None:
        """The line that shows the model to be on the CPU, unless a surer one shows a GPU."""
        for key in _DEVICES:
            if found := self._first_seen(self._patterns[key]):
                return None if key in ("on_gpu", "gpu_found") else self.gpu_failure or _around(found)
        return None

    @property
    def shows_the_gpu(self) -> bool:
        return bool(self._first_seen(self._patterns["on_gpu"]))

    @property
    def gpu_failure(self) -> str | None:
        found = self._first_seen(self._patterns["gpu_failed"])
        return _around(found) if found else None

    @property
    def health_paths(self) -> list[str]:
        return [path for server in self._recognised for path in server.get("health", [])]

    @property
    def is_warming_up(self) -> bool:
        return any(server.get("warm") and not self._first_seen(server["warm"]) for server in self._recognised)

    def says_out_of_memory(self, text: str) -> bool:
        return any(re.search(pattern.encode(), text.encode(errors="replace")) for pattern in self._all("out_of_memory"))

    @property
    def _recognised(self) -> list[dict[str, list[str]]]:
        return [server for server in self._servers.values() if self._first_seen(server.get("recognise", []))]

    def _all(self, key: str) -> list[str]:
        return [pattern for server in self._servers.values() for pattern in server.get(key, [])]

    def _first_seen(self, patterns: list[str]) -> re.Match[bytes] | None:
        return next((self._seen[pattern] for pattern in patterns if pattern in self._seen), None)

    def _matches(self, key: str, line: bytes) -> bool:
        return any(self._compiled[pattern].search(line) for pattern in self._patterns[key])

    def _keep_facts(self, line: bytes, is_allowed: bool) -> None:
        for key in _FACTS:
            if is_allowed and key in ("on_cpu", "gpu_failed", "cpu_found"):
                continue
            for pattern in self._patterns[key]:
                if found := self._compiled[pattern].search(line):
                    self._seen[pattern] = found

    def _kind_of(self, line: bytes) -> str | None:
        if _LLAMA_DEBUG.match(line):
            return None
        key = next((key for key in _KINDS if self._matches(key, line)), None)
        if key not in ("gpu_hang", "gpu_fault", "watchdog", "crash") and self._matches("extra", line):
            return "other"
        if key:
            return _KINDS[key]
        # The first level word is the line's own; a later one is text, such as a model's output.
        level = found[1].decode() if (found := _LEVEL.search(line[:100])) else ""
        if level in ("TRACE", "DEBUG", "INFO"):
            return None
        if b"panicked" in line:
            return "panic"
        if self.serving and self._matches("faults_once_serving", line):
            return "other"
        # `Error:` is how a Rust or Go program gives up.
        if level in ("FATAL", "CRITICAL") or line.startswith(b"Error:"):
            return "error"
        if level == "ERROR" or self._matches("errors", line):
            return None if self._leave_to_the_control(line) else "error"
        return None

    def _leave_to_the_control(self, line: bytes) -> bool:
        """Healthy servers log errors as they start, about optional modules and the like, and some repeat them."""
        if self.lines:
            return False
        steady = b"" if _TRACEBACK_FRAME.search(line) else _VARYING.sub(lambda it: it["code"] or b"#", line[:2000])
        wording = digest(b" ".join(steady.split()).decode(errors="replace"))[:16]
        if not self.answered and len(self.start_errors) < _MOST_START_ERRORS:
            self.start_errors.setdefault(wording, _text(line))
        return wording in self.start_errors

    def _count(self, kind: str, line: str) -> None:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if kind == "gpu_hang":
            self.hang = self.hang or line
        if kind in FATAL:
            self.lines.append(line)
            # A traceback ends with its cause.
            if len(self.lines) > _MOST_LINES:
                del self.lines[_MOST_LINES // 2]


def _text(line: bytes) -> str:
    return line.decode(errors="replace").strip()[:300]


def _around(found: re.Match[bytes]) -> str:
    """Some servers put all their settings on one line."""
    return _text(found.string[max(0, found.end() - 200) : found.end() + 60])
