"""Read a failed command's output for signs of the box. A sign explains and prompts a retry; it never decides."""

from __future__ import annotations

import re

from orchestrator.contract.formats.text import uncoloured
from orchestrator.runner.endings import Ended, Failed, Trouble

UNUSABLE_GPU = "the GPU or its driver is not usable"

_ENDED_FROM_OUTSIDE = {129: "SIGHUP", 130: "SIGINT", 137: "SIGKILL", 143: "SIGTERM"}
_CANNOT_RUN = (126, 127)
_MISSING_TOOL = "a tool is missing or its name is mistyped; put it on PATH in `setup`"

# These may pass by themselves, and can cause a compile error.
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
    UNUSABLE_GPU: (
        rb"no (?:CUDA|ROCm)-capable device|CUDA_ERROR_NO_DEVICE|hipErrorNoDevice|driver version is insufficient"
        rb"|Driver/library version mismatch"
    ),
}
_PASSING = {
    "a download failed; check the box's network": (
        rb"Could not resolve host|Couldn't resolve host|failure in name resolution|Network is unreachable"
        rb"|failed to download|spurious network error"
    ),
    "the port was taken": rb"Address already in use|EADDRINUSE",
}
_STANDING = {
    _MISSING_TOOL: (
        rb"command not found|: not found$|^make\S*: \S+: No such file|^(?:/usr/bin/)?env: .*No such file"
        rb"|(?i:(?:nvcc|hipcc|cargo|HIP headers)\S{0,60} (?:was |is )?(?:not found|missing))|linker `\S+` not found"
        rb"|error while loading shared libraries|No CMAKE_\w+_COMPILER could be found|Failed to find nvcc"
    ),
    "the toolchain cannot build for this GPU; check the compiler that `setup` selects": (
        rb"cannot find ROCm device library|cannot find HIP runtime|invalid target ID|Unsupported gpu architecture"
        rb"|Unknown option '--offload-arch"
    ),
}
_NO_MODEL = {
    "the model is not on the box; download it, and list it under `needs.files`": (
        rb"LocalEntryNotFoundError|OfflineModeIsEnabled|(?i:model\b.{0,120}(?:not found|No such file or directory))"
    ),
}
_WORTH_A_RETRY = {*_DECISIVE, *_NO_GPU, *_PASSING}

_COMPILE_ERROR = re.compile(rb"(?::\d+|\(\d+\)): (?:fatal )?error\b|^error\[E\d+\]", re.MULTILINE)
# No header or library could mend these: bad syntax, a second definition, or a name that only the compiler may declare.
_LASTING_ERROR = re.compile(
    rb"^[^\n]{1,400}?(?::\d+|\(\d+\)): error\b.{0,120}?"
    rb"(?:expected |stray |missing terminating|redefinition of"
    rb"|has already been defined|(?:undeclared identifier|declaration of function|identifier) \W{1,3}__\w)",
    re.MULTILINE,
)
# A path outside the checkout, or a macro in a quoted line, which a header of the box may have to define.
_OF_THE_BOX = rb"/(?!\S{0,400}/checkouts/)"
_INVOLVES_THE_BOX = re.compile(
    rb"^%b[^\s:(]{1,400}[:(][\d:)]{1,30} (?:error|note)\b|line \d+ of \W?%b" % (_OF_THE_BOX, _OF_THE_BOX)
    + rb"|^ {1,9}(?:\d+ \|)?.{0,200}?\b[A-Z][A-Z\d]{1,40}_[A-Z\d_]{1,60} +\w",
    re.MULTILINE,
)
_WANTS_SOMETHING = re.compile(
    rb"No such file|not found|NotFound|No module named|cannot (?:find|open)|Could (?:not|NOT) find|Unable to find"
    rb"|Permission denied|Connection (?:refused|reset)|undefined (?:reference|symbol)|timed out|not installed"
    rb"|ImportError|module \S+ has no attribute|unexpected keyword argument|(?i:version)"
)


class TroubleSigns:
    def __init__(self, loading_a_model: bool = False) -> None:
        causes = _DECISIVE | _NO_GPU | _PASSING | _STANDING | (_NO_MODEL if loading_a_model else {})
        self._patterns = {cause: re.compile(pattern, re.MULTILINE) for cause, pattern in causes.items()}
        self._found: set[str] = set()
        self._compile_error = False
        self._lasting_error = False
        self._involves_the_box = False
        self._wants_something = False

    def feed(self, lines: bytes) -> None:
        lines = uncoloured(lines)
        if _COMPILE_ERROR.search(lines):
            self._compile_error = True
            self._lasting_error = self._lasting_error or bool(_LASTING_ERROR.search(lines))
        if self._compile_error:
            self._involves_the_box = self._involves_the_box or bool(_INVOLVES_THE_BOX.search(lines))
        self._wants_something = self._wants_something or bool(_WANTS_SOMETHING.search(lines))
        unseen = self._patterns.keys() - self._found
        self._found |= {cause for cause in unseen if self._patterns[cause].search(lines)}

    def judge(self, what: str, code: int, tail: str, is_build: bool = False) -> Ended:
        if code in _ENDED_FROM_OUTSIDE:
            return Trouble(f"{what} was killed by {_ENDED_FROM_OUTSIDE[code]} from outside train", tail, retry=True)
        return self.failure(f"{what} exited with {code}", tail, code, is_build)

    def failure(self, reason: str, tail: str, code: int = 1, is_build: bool = False) -> Failed:
        signs = [cause for cause in self._patterns if cause in self._found]
        if self._compile_error:
            signs = [cause for cause in signs if cause in _DECISIVE]
        if code in _CANNOT_RUN:
            signs.append(_MISSING_TOOL)
        sign = signs[0] if signs else None
        failed = Failed(reason, tail, retry=sign in _WORTH_A_RETRY, sign=sign)
        # What a build or a compiler wants is too varied to list, so there a failure must show that it will last.
        if is_build or self._compile_error:
            failed.lasting = self._lasting_error and not (sign or self._involves_the_box)
        else:
            failed.lasting = not (self._wants_something or sign)
        return failed


def signs_in(text: str, loading_a_model: bool = False) -> TroubleSigns:
    signs = TroubleSigns(loading_a_model)
    signs.feed(text.encode(errors="replace"))
    return signs


def judge_by_tail(what: str, code: int, tail: str) -> Ended:
    """For workloads, whose earlier output may hold any text at all."""
    return signs_in(tail).judge(what, code, tail)
