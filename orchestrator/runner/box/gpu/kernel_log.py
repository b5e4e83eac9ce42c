"""Follow the kernel's log from now on, where this user may read it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping

from orchestrator.runner.box.gpu.reading import ProbeError
from orchestrator.runner.box.gpu.tools import run_tool

KMSG = "/dev/kmsg"
_RECORD_HEAD = re.compile(r"^\d+,\d+,\d+,[^;]*;")
_MOST_READS = 1000


class KernelLog:
    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._partial = b""

    def new_lines(self) -> list[str]:
        for _ in range(_MOST_READS):
            try:
                data = os.read(self._descriptor, 1 << 16)
            except BrokenPipeError:  # the kernel overwrote some records before they were read
                continue
            except BlockingIOError:
                break
            if not data:
                break
            self._partial += data
        *lines, self._partial = self._partial.split(b"\n")
        texts = (line.decode(errors="replace") for line in lines)
        return [_RECORD_HEAD.sub("", text) for text in texts if not text.startswith(" ")]


@contextlib.contextmanager
def follow(env: Mapping[str, str]) -> Iterator[KernelLog | None]:
    """Most distributions keep /dev/kmsg for root, and open the journal to a group."""
    with contextlib.ExitStack() as stack:
        descriptor = _open_kmsg(stack) or _open_journal(stack, env)
        yield KernelLog(descriptor) if descriptor else None


def _open_kmsg(stack: contextlib.ExitStack) -> int | None:
    try:
        descriptor = os.open(KMSG, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.lseek(descriptor, 0, os.SEEK_END)
    except OSError:
        return None
    return descriptor


def _open_journal(stack: contextlib.ExitStack, env: Mapping[str, str]) -> int | None:
    if not (tool := shutil.which("journalctl", path=env.get("PATH", os.defpath))):
        return None
    command = [tool, "--dmesg", "--quiet", "--output=cat"]
    try:
        if not run_tool([*command, "--lines=1"], env).strip():
            return None
    except ProbeError:
        return None
    follower = subprocess.Popen(
        [*command, "--lines=0", "--follow"],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    stack.enter_context(follower)
    stack.callback(follower.kill)
    assert follower.stdout
    return follower.stdout.fileno()
