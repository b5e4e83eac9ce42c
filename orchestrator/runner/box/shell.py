"""Run a target's commands in its one declared environment, and keep watch while they run."""

from __future__ import annotations

import contextlib
import os
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from orchestrator.contract.settings import TargetSettings
from orchestrator.runner.box.log import Log
from orchestrator.runner.endings import Trouble
from orchestrator.runner.entry import BASH

SETUP_FAILED = 125
_LONGEST_LINE = 1 << 20
_MAX_CAPTURE = 16_000_000
_QUICKEST_POLL, _SLOWEST_POLL = 0.002, 0.25
# A server can wipe the marker from its environment (setproctitle does), and is then known by this parent.
_MARKED_PARENT = (*BASH, '"$@"; exit $?', "train")
# A connection that the user shares with train may carry their agent, and a team's queue may run in their tmux.
_NEVER_INHERITED = dict.fromkeys(("SSH_AUTH_SOCK", "TMUX", "TMUX_PANE"))

Guard = Callable[[], None]
Listener = Callable[[bytes], None]
Env = Mapping[str, "str | None"]


class Process:
    def __init__(self, popen: subprocess.Popen[bytes], log: Log) -> None:
        self.popen = popen
        self.log = log
        self.stdout = bytearray()
        self.last_output = time.monotonic()

    @property
    def code(self) -> int | None:
        """As a shell gives it: 128 plus the number of a fatal signal."""
        code = self.popen.poll()
        return 128 - code if code is not None and code < 0 else code

    def terminate(self) -> None:
        # Until the leader is collected its id cannot be given to anyone else, so the group is still ours.
        if self.code is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGTERM)


class _Pipe:
    """Hands on output in whole lines."""

    def __init__(self, process: Process, listener: Listener | None, captures: bool) -> None:
        self._process = process
        self._listener = listener
        self._captures = captures
        self._partial = b""

    def feed(self, data: bytes) -> None:
        self._process.last_output = time.monotonic()
        pending = self._partial + data
        cut = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        if not data or len(pending) - cut > _LONGEST_LINE:
            cut = len(pending)
        lines, self._partial = self._process.log.write(pending[:cut]), pending[cut:]
        if self._captures and len(self._process.stdout) <= _MAX_CAPTURE:
            self._process.stdout += lines
        if self._listener and lines:
            self._listener(lines)


class Shell:
    def __init__(self, target: TargetSettings, checkout: Path, variables: Mapping[str, str]) -> None:
        self.checkout = checkout
        self.variables = dict(variables)
        self.secrets: Mapping[str, str] = {}
        self.advice = "`train doctor` checks it"
        """What to do when `setup` or a question about the box fails."""
        self._target = target
        self._guards: list[Guard] = []
        self._pipes: dict[int, _Pipe] = {}
        self._logs: list[Log] = []

    def start(
        self,
        command: str,
        log_path: Path,
        env: Env | None = None,
        listener: Listener | None = None,
        capture: bool = False,
    ) -> Process:
        """Start `command` after the target's `setup`. It fails as soon as one of its lines or pipelines does."""
        declared = {**self._target["env"], **(env or {}), **self.variables}
        unset = [name for name, value in declared.items() if value is None]
        script = [
            # `set -x` would print the secrets that `setup` reads, before train knows which to hide.
            "exec {BASH_XTRACEFD}>/dev/null",
            f"eval {shlex.quote(self._target['setup'] or ':')} >&2 || exit {SETUP_FAILED}",
            "unset BASH_XTRACEFD",
            f"unset {' '.join(unset)}",
            'cd -- "$TRAIN_CHECKOUT"',
            "set -eo pipefail",
            f"eval {shlex.quote(command)}",
        ]
        merged = {**os.environ, **_NEVER_INHERITED, **declared, "TRAIN_CHECKOUT": str(self.checkout)}
        self._logs.append(log := Log(log_path, self.secrets))
        output, errors = os.pipe(), os.pipe() if capture else None
        popen = subprocess.Popen(
            [*_MARKED_PARENT, *BASH, "\n".join(script)],
            cwd=self.checkout,
            env={name: value for name, value in merged.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=output[1],
            stderr=(errors or output)[1],
            start_new_session=True,
        )
        process = Process(popen, log)
        for ends in filter(None, (output, errors)):
            os.close(ends[1])
            self._pipes[ends[0]] = _Pipe(process, listener, capture and ends is output)
        return process

    def finish(self, process: Process, timeout: float, what: str) -> int:
        """Wait for the exit code."""
        if not self.wait(lambda: process.code is not None, timeout):
            raise Trouble(
                f"{what} was stopped after {timeout:g} s; raise its timeout if it needs longer", process.log.tail()
            )
        self.drain()
        if process.code == SETUP_FAILED:
            raise Trouble(f"`setup` failed before {what}; {self.advice}", process.log.tail())
        return process.code or 0

    def output_of(self, command: str, log_path: Path, what: str, env: Env | None = None) -> str:
        """For short questions about the box, which must have an answer."""
        process = self.start(f"set +o pipefail\n{command}", log_path, env, capture=True)
        if code := self.finish(process, 300, what):
            said = f" ({process.log.tail(1)})" if process.log.tail(1) else ""
            raise Trouble(f"{what} exited with {code}{said}; {self.advice}", process.log.tail())
        return process.stdout.decode(errors="replace")

    def environment(self, env: Env | None = None) -> dict[str, str]:
        """The variables that commands get, after `setup`."""
        secrets, self.secrets = self.secrets, {}
        listing = self.output_of("env -0", Path(os.devnull), "reading the environment after `setup`", env)
        self.secrets = secrets
        found = {name: value for name, _, value in (entry.partition("=") for entry in listing.split("\0") if entry)}
        if "TRAIN_CHECKOUT" not in found:
            raise Trouble("`setup` ends its shell, so no command would run; take `exit` or `exec` out of it")
        return found

    @contextlib.contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        """`guard` is called throughout every wait, and ends it by raising."""
        self._guards.append(guard)
        try:
            yield
        finally:
            self._guards.remove(guard)

    def wait(self, done: Callable[[], object], timeout: float, guards: bool = True) -> bool:
        deadline = time.monotonic() + timeout
        pause = _QUICKEST_POLL
        while True:
            if guards:
                for guard in self._guards:
                    guard()
            if done():
                return True
            if time.monotonic() > deadline:
                return False
            open_pipes = len(self._pipes)
            self._pump(pause)
            pause = _QUICKEST_POLL if len(self._pipes) < open_pipes else min(pause * 1.3, _SLOWEST_POLL)

    def drain(self) -> None:
        """Read what has been printed up to now. A pipe holds at most 1 MB, so a bounded number of reads will do."""
        for _ in range(32):
            if not self._pump(0):
                break

    def close(self) -> None:
        self.drain()
        for descriptor, pipe in self._pipes.items():
            pipe.feed(b"")
            os.close(descriptor)
        for log in self._logs:
            log.close()
        self._pipes, self._logs = {}, []

    @property
    def lost_output(self) -> bool:
        return any(log.lost_output for log in self._logs)

    def _pump(self, timeout: float) -> bool:
        ready = select.select(list(self._pipes), [], [], timeout)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 20)
            self._pipes[descriptor].feed(data)
            if not data:
                os.close(descriptor)
                del self._pipes[descriptor]
        return bool(ready)
