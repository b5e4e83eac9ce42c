"""Tell the box's trouble from the code's, when a command has failed."""

from __future__ import annotations

import re

from orchestrator.contract.text import uncoloured
from orchestrator.runner.endings import Ended, Failed, Trouble

_ENDED_FROM_OUTSIDE = {129: "SIGHUP", 130: "SIGINT", 137: "SIGKILL", 143: "SIGTERM"}
_CANNOT_RUN = (126, 127)
_MISSING_TOOL = "a tool is missing; put it on PATH in `setup`"

# These outweigh any compile error, since they can cause one.
_DECISIVE = {
    "the disk is full; free some space": rb"No space left on device|Disk quota exceeded|database or disk is full",
    "the disk failed; check the box": rb"Input/output error|Read-only file system|Stale file handle",
    "a process was killed, probably for lack of memory; use fewer parallel jobs": (
        rb"(?:^|\d +|: |\] )(?:Killed|Terminated)\b|signal:? (?:9|15)\b|\bSIGKILL\b|(?:Error|status:?|code[ =]) ?137\b"
    ),
    "the box ran out of memory": rb"Cannot allocate memory|LLVM ERROR: out of memory|cc1\w{0,10}: out of memory",
    "the GPU has a hardware fault": rb"uncorrectable ECC|ECC_UNCORRECTABLE|fallen off the bus",
}
_NO_GPU = {
    "the GPU or its driver is not usable": (
        rb"no (?:CUDA|ROCm)-capable device|CUDA_ERROR_NO_DEVICE|hipErrorNoDevice|driver version is insufficient"
        rb"|Driver/library version mismatch"
    ),
}
_LIKELY = {
    _MISSING_TOOL: (
        rb"command not found|: not found$|^make\S*: \S+: No such file|^(?:/usr/bin/)?env: .*No such file"
        rb"|(?i:(?:nvcc|hipcc|cargo|HIP headers)\S{0,60} (?:was |is )?(?:not found|missing))|linker `\S+` not found"
        rb"|error while loading shared libraries|No CMAKE_\w+_COMPILER could be found|Failed to find nvcc"
    ),
    "the toolchain cannot build for this GPU; check the compiler that `setup` selects": (
        rb"cannot find ROCm device library|cannot find HIP runtime|invalid target ID|Unsupported gpu architecture"
        rb"|Unknown option '--offload-arch"
    ),
    "a download failed; check the box's network": (
        rb"Could not resolve host|Couldn't resolve host|failure in name resolution|Network is unreachable"
        rb"|failed to download|spurious network error"
    ),
    "the port was taken": rb"Address already in use",
    "the model is not on the box; download it, and list it under `needs.files`": (
        rb"LocalEntryNotFoundError|OfflineModeIsEnabled|(?i:model\b.{0,120}(?:not found|No such file or directory))"
    ),
}
_COMPILE_ERROR = re.compile(rb"(?::\d+|\(\d+\)): (?:fatal )?error\b|^error\[E\d+\]", re.MULTILINE)


class TroubleSigns:
    """Reads a command's output for signs that the box, and not the code, made it fail."""

    def __init__(self, decisive_only: bool = False) -> None:
        causes = _DECISIVE | _NO_GPU | ({} if decisive_only else _LIKELY)
        self._patterns = {cause: re.compile(pattern, re.MULTILINE) for cause, pattern in causes.items()}
        self._found: dict[str, str] = {}
        self.compile_error = False

    def feed(self, lines: bytes) -> None:
        lines = uncoloured(lines)
        self.compile_error = self.compile_error or bool(_COMPILE_ERROR.search(lines))
        for cause, pattern in self._patterns.items():
            if cause not in self._found and (found := pattern.search(lines)):
                start = lines.rfind(b"\n", 0, found.start()) + 1
                self._found[cause] = lines[start : start + 300].partition(b"\n")[0].decode(errors="replace")

    def judge(self, what: str, code: int, tail: str) -> Ended:
        if code in _ENDED_FROM_OUTSIDE:
            return Trouble(f"{what} was killed by {_ENDED_FROM_OUTSIDE[code]} from outside train", tail, retry=True)
        for cause in self._patterns:
            if cause in self._found and (cause in _DECISIVE or not self.compile_error):
                return Trouble(f"{what} failed: {cause}", self._found[cause], retry=True)
        if code in _CANNOT_RUN:
            return Trouble(f"{what} failed: {_MISSING_TOOL}", tail, retry=True)
        return Failed(f"{what} exited with {code}", tail)


def judge_by_tail(what: str, code: int, tail: str, decisive_only: bool = False) -> Ended:
    """For servers and workloads, whose earlier output may hold any text at all."""
    signs = TroubleSigns(decisive_only)
    signs.feed(tail.encode())
    return signs.judge(what, code, tail)
