"""Notice in the kernel's log that a job's GPU has hung, or was reset."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Collection

from orchestrator.runner.box.gpu.kernel_log import KernelLog
from orchestrator.runner.box.gpu.tools import addresses_in
from orchestrator.runner.endings import Ended, Failed, Hung

_XID = r"NVRM: Xid \(\S+\): (?:{}),"
# These end everybody's work on that GPU, whichever process they name.
_OF_THE_GPU = {
    "the GPU was reset": r"amdgpu .*GPU reset begin",
    "the GPU hung": r"amdgpu .*MES might be in unrecoverable state|" + _XID.format("62|119|120"),
    "the GPU fell off the bus": r"amdgpu .*device lost from bus|NVRM: .*fallen off the bus|" + _XID.format("79"),
    "the GPU's memory failed": _XID.format("48|95|140"),
}
_PROCESS_HUNG = re.compile(_XID.format("8|109") + r" pid=(\d+)")
_PROCESS_FAULTED = re.compile(_XID.format("13|31|43") + r" pid=(\d+)")
# The driver may recover from these, and they may be the desktop's. They are only quoted.
_FOREBODING = re.compile(r"amdgpu .*(?:ring \S+ timeout|MES failed to respond|page fault)")
_QUOTED_LINES = 10


class HangWatch:
    def __init__(
        self, log: KernelLog | None, addresses: Collection[str], is_ours: Callable[[int], bool], served: bool
    ) -> None:
        self._log, self._addresses, self._is_ours, self._served = log, set(addresses), is_ours, served
        self._forebodings: deque[str] = deque(maxlen=_QUOTED_LINES)
        self._found: Failed | None = None

    def check(self) -> None:
        self._read()
        if self._found:
            raise self._found

    def explain(self, ended: Ended) -> Ended:
        """A failed request or a dead server is often only what a hang looks like from outside."""
        self._read()
        if not (found := self._found):
            ended.excerpt = "\n".join(filter(None, [ended.excerpt, *self._forebodings]))
            return ended
        if str(ended) == str(found):
            return found
        return type(found)(str(found), f"{found.excerpt}\n{ended}\n{ended.excerpt}".strip())

    def _read(self) -> None:
        for line in self._log.new_lines() if self._log else []:
            if not self._found and self._addresses.intersection(addresses_in(line)):
                self._found = self._failure_in(line)
                if _FOREBODING.search(line):
                    self._forebodings.append(line)

    def _failure_in(self, line: str) -> Failed | None:
        excerpt = "\n".join([*self._forebodings, line])
        for name, pattern in _OF_THE_GPU.items():
            if re.search(pattern, line):
                return Hung(f"{name}: {line}", excerpt)
        if (hung := _PROCESS_HUNG.search(line)) and self._is_ours(int(hung[1])):
            return Hung(f"the GPU hung: {line}", excerpt)
        # A test may fault on purpose. A server's CUDA context does not recover, whatever it answers.
        if self._served and (faulted := _PROCESS_FAULTED.search(line)) and self._is_ours(int(faulted[1])):
            return Failed(f"the server faulted on the GPU: {line}", excerpt)
        return None
