"""One call to the runner on one box, over ssh or locally."""

import json
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from invoke.exceptions import CommandTimedOut

from orchestrator.boxes.shipment import INSTALLER, runner_version, runner_zip
from orchestrator.boxes.streaming import local_context
from orchestrator.contract.secrets import holds_token, redact, secrets_in
from orchestrator.errors import TrainError
from orchestrator.runner.entry import MESSAGE_MARK, PYTHON_OPTIONS

Message = dict[str, Any]
Listener = Callable[[Message], None]

_NO_RUNNER = 42
_SILENCE = 45
# What a job on `local` inherits: about what a login over ssh would give it, and so no token and no agent.
_LOCAL_VARIABLES = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|LD_LIBRARY_PATH|\w+_VISIBLE_DEVICES")
_SSH_FIXES = {
    "Host key verification failed": "its host key is unknown or has changed; check it with `ssh {host}`",
    "Permission denied": "the login was refused; `ssh -o BatchMode=yes {host}` must work, and cron has no ssh agent",
    "Could not resolve hostname": "the name is unknown; add it to your ssh configuration, or correct `host`",
}


class BoxError(TrainError):
    def __init__(self, reason: str, maybe_ran: bool = False, permanent: bool = False) -> None:
        super().__init__(reason)
        self.maybe_ran = maybe_ran
        self.permanent = permanent


class Interrupted(Exception):
    """Another thread ended the call."""


class Wakeup:
    """Lets another thread end a call. Once rung, it ends every call until it is cleared."""

    def __init__(self) -> None:
        self._heard, self._rope = (os.fdopen(end, mode, 0) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
        os.set_blocking(self.fileno(), False)

    def fileno(self) -> int:
        return self._heard.fileno()

    def ring(self) -> None:
        self._rope.write(b"!")

    def clear(self) -> None:
        self._heard.read()

    def close(self) -> None:
        self._heard.close()
        self._rope.close()


class _Messages:
    def __init__(self, listener: Listener, wakeup: Wakeup) -> None:
        self._listener = listener
        self.fileno = wakeup.fileno

    def interrupt(self) -> None:
        raise Interrupted

    def write(self, line: bytes) -> None:
        if not line.startswith(MESSAGE_MARK.encode()):
            return
        try:
            message = json.loads(line[len(MESSAGE_MARK) :])
        except ValueError:
            raise BoxError("something else wrote into the runner's answer; check the login scripts", True) from None
        if message["kind"] == "error":
            raise BoxError(message["reason"])
        self._listener(message)


@dataclass(frozen=True)
class Box:
    host: str
    workdir: str
    python: str
    ssh_config: str | None

    def call(
        self,
        verb: str,
        request: dict[str, Any],
        listener: Listener,
        wakeup: Wakeup | None = None,
        attach: Callable[[IO[bytes]], None] | None = None,
    ) -> None:
        """`attach` writes bytes that follow the request. The runner is installed first if need be."""
        text = json.dumps(request).encode()
        script = f"[ -f {self._home}/__main__.py ] || exit {_NO_RUNNER}; "
        script += f"exec {self._python} {PYTHON_OPTIONS} {self._home} {verb}"
        ours = wakeup or Wakeup()
        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(b"%d\n%s" % (len(text), text))
                if attach:
                    attach(stdin)
                if self._run(script, stdin, _Messages(listener, ours)) == _NO_RUNNER:
                    self._install(_Messages(listener, ours))
                    if self._run(script, stdin, _Messages(listener, ours)):
                        raise BoxError(f"the runner could not be installed in {self.workdir}; check `workdir`")
        finally:
            if not wakeup:
                ours.close()

    def ask(self, verb: str, request: dict[str, Any]) -> list[Message]:
        messages: list[Message] = []
        self.call(verb, request, messages.append)
        return [message for message in messages if message["kind"] != "beat"]

    def _install(self, messages: _Messages) -> None:
        script = f"exec {self._python} {PYTHON_OPTIONS} -c {shlex.quote(INSTALLER)} {self._home}"
        with tempfile.TemporaryFile() as stdin:
            stdin.write(runner_zip())
            try:
                self._run(script, stdin, messages)
            except BoxError as error:
                error.maybe_ran = False
                raise

    def _run(self, script: str, stdin: IO[bytes], messages: _Messages) -> int:
        def delivered() -> bool:
            """ssh reads its input only once it has a session, and shares our place in the file."""
            return os.lseek(stdin.fileno(), 0, os.SEEK_CUR) > 0

        stdin.flush()
        os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        options = {"in_stream": stdin, "out_stream": messages, "warn": True, "replace_env": True, "timeout": _SILENCE}
        try:
            done = self._connection.run(f"exec sh -c {shlex.quote(script)}", env=self._environment(), **options)
        except CommandTimedOut as timeout:
            said = _last_lines(timeout.result.stderr)
            raise BoxError(f"no answer for {_SILENCE} s{f' after: {said}' if said else ''}", delivered()) from None
        except FileNotFoundError:
            raise BoxError("ssh is not installed on this machine; install an OpenSSH client", permanent=True) from None
        if done.exited in (0, _NO_RUNNER):
            return int(done.exited)
        said = _last_lines(done.stderr) or f"the connection ended with {done.exited}"
        if done.exited == 127:
            raise BoxError(f"{said}; install Python 3.10 or newer, or name it with `python`", permanent=True)
        for sign, fix in _SSH_FIXES.items() if done.exited == 255 else ():
            if sign in done.stderr:
                raise BoxError(f"{fix.format(host=self.host)} ({said})", permanent=True)
        raise BoxError(said, maybe_ran=delivered())

    @cached_property
    def _connection(self) -> Any:
        if self.host == "local":
            return local_context()
        from orchestrator.boxes.ssh import OpenSshConnection

        return OpenSshConnection(self.host, self.ssh_config)

    def _environment(self) -> dict[str, str]:
        if self.host == "local":
            return {name: value for name, value in os.environ.items() if _LOCAL_VARIABLES.fullmatch(name)}
        # A `SendEnv *` must find no token to send.
        hidden = secrets_in(os.environ)
        return {name: value for name, value in os.environ.items() if name not in hidden and not holds_token(value)}

    @property
    def _python(self) -> str:
        return _path(sys.executable if (self.host, self.python) == ("local", "python3") else self.python)

    @property
    def _home(self) -> str:
        workdir = self.workdir if self.workdir.startswith(("/", "~")) else f"~/{self.workdir}"
        return _path(f"{workdir}/runner/{runner_version()}")


def _path(path: str) -> str:
    return f'"$HOME"{shlex.quote(path[1:])}' if path.startswith("~/") else shlex.quote(path)


def _last_lines(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    kept = lines[-1:] if "Traceback" in stderr else lines[-2:]
    return redact(" ".join(kept).encode(), os.environ).decode()[-300:]
