"""An Invoke runner for calls that may last hours: it hands on each line at once, and its timeout is for silence."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from invoke.config import Config
from invoke.context import Context
from invoke.runners import Local

from orchestrator.boxes.wakeup import Interrupted, Wakeup

_STDERR_KEPT = 4000


class LineStream(NamedTuple):
    write: Callable[[bytes], None]
    wakeup: Wakeup


class StreamingRunner(Local):
    """`in_stream` is a real file, and `out_stream` is a LineStream."""

    def __init__(self, context: Any, inline_env: bool = False) -> None:
        super().__init__(context)
        self._silent = False

    def arguments(self, command: str) -> list[str]:
        return ["sh", "-c", command]

    def start(self, command: str, shell: str, env: dict[str, str]) -> None:
        # Its own session: Ctrl-C is the controller's to handle, and ssh finds no terminal to change.
        self.process = subprocess.Popen(
            self.arguments(command),
            stdin=self.streams["in"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            start_new_session=True,
        )

    def create_io_threads(self) -> tuple[dict[Any, Any], list[str], list[str]]:
        return {}, [], []

    def start_timer(self, timeout: int) -> None:
        pass

    def send_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        raise interrupt

    def wait(self) -> None:
        assert self.process.stdout and self.process.stderr
        output, errors = self.process.stdout.fileno(), self.process.stderr.fileno()
        open_pipes, partial, said = [output, errors], bytearray(), b""
        listener, heard = self.streams["out"], time.monotonic()
        while open_pipes:
            ready = select.select([*open_pipes, listener.wakeup], [], [], 1)[0]
            # A user's ssh master, or a daemon from a login script, can hold the pipes after the call has ended.
            if not ready and self.process.poll() is not None:
                break
            if listener.wakeup in ready:
                raise Interrupted
            if output not in ready and time.monotonic() - heard > self.opts["timeout"]:
                self._silent = True
                break
            for pipe in set(ready) & set(open_pipes):
                if not (data := os.read(pipe, 1 << 20)):
                    open_pipes.remove(pipe)
                elif pipe == errors:
                    said = (said + data)[-_STDERR_KEPT:]
                else:
                    *lines, rest = data.split(b"\n")
                    for line in lines:
                        listener.write(bytes(partial) + line)
                        partial.clear()
                    partial += rest
                    heard = time.monotonic()
        self.stderr.append(said.decode(errors="replace"))
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(0 if self._silent else 5)
        self.kill()

    @property
    def timed_out(self) -> bool:
        return self._silent

    def kill(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def stop(self) -> None:
        if hasattr(self, "process"):
            with self.process:
                self.kill()


def local_context() -> Context:
    return Context(Config(overrides={"runners": {"local": StreamingRunner}}, lazy=True))
