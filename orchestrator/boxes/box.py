"""One call to the runner on one box, over ssh or locally."""

import contextlib
import json
import logging
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO

from orchestrator.boxes.shipment import INSTALLER, runner_version, runner_zip
from orchestrator.boxes.transport import Transport, local_transport, ssh_transport
from orchestrator.boxes.wakeup import Wakeup
from orchestrator.contract.messages import MESSAGE_MARK, PYTHON_OPTIONS, Call, Message
from orchestrator.contract.secrets import redact
from orchestrator.errors import TrainError
from orchestrator.schema.settings import LOCAL, Settings

Listener = Callable[[Message], None]

log = logging.getLogger(__name__)

_NO_RUNNER = 42
_SILENCE = 45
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


@dataclass(frozen=True)
class Box:
    host: str
    workdir: str
    python: str
    ssh_config: str | None

    def call(
        self,
        call: Call,
        listener: Listener,
        wakeup: Wakeup | None = None,
        attach: Callable[[IO[bytes]], None] | None = None,
    ) -> None:
        """Make one call, installing the runner first if need be. `attach` writes bytes that follow the request."""
        log.debug("%s: calling %s", self.host, call["verb"])
        text = json.dumps(call).encode()
        script = f"[ -f {self._home}/__main__.py ] || exit {_NO_RUNNER}; "
        script += f"exec {self._python} {PYTHON_OPTIONS} {self._home} call"
        with contextlib.ExitStack() as stack:
            wakeup = wakeup or stack.enter_context(contextlib.closing(Wakeup()))
            stdin = stack.enter_context(tempfile.TemporaryFile())
            stdin.write(b"%d\n%s" % (len(text), text))
            if attach:
                attach(stdin)
            if self._run(script, stdin, listener, wakeup) == _NO_RUNNER:
                self._install(listener, wakeup)
                if self._run(script, stdin, listener, wakeup):
                    raise BoxError(f"the runner could not be installed in {self.workdir}; check `workdir`")

    def lock_holder(self, lock: str) -> str | None:
        messages: list[Message] = []
        self.call({"verb": "look", "lock": lock}, messages.append)
        for message in messages:
            if message["kind"] == "box":
                return message["holder"]
        raise BoxError("the runner's answer was cut short")

    def _install(self, listener: Listener, wakeup: Wakeup) -> None:
        log.debug("%s: installing runner %s", self.host, runner_version())
        script = f"exec {self._python} {PYTHON_OPTIONS} -c {shlex.quote(INSTALLER)} {self._home}"
        with tempfile.TemporaryFile() as stdin:
            stdin.write(runner_zip())
            try:
                self._run(script, stdin, listener, wakeup)
            except BoxError as error:
                error.maybe_ran = False
                raise

    def _run(self, script: str, stdin: IO[bytes], listener: Listener, wakeup: Wakeup) -> int:
        stdin.flush()
        os.lseek(stdin.fileno(), 0, os.SEEK_SET)
        began = time.monotonic()
        try:
            done = self._transport.run(script, stdin, partial(_decode, listener), wakeup, _SILENCE)
        except FileNotFoundError:
            raise BoxError("ssh is not installed on this machine; install an OpenSSH client", permanent=True) from None
        said = _last_lines(done.stderr)
        log.debug("%s: exit %s after %.2f s %s", self.host, done.code, time.monotonic() - began, said)
        # ssh reads its input only once it has a session, and shares our place in the file.
        delivered = os.lseek(stdin.fileno(), 0, os.SEEK_CUR) > 0
        if done.code is None:
            raise BoxError(f"no answer for {_SILENCE} s{f' after: {said}' if said else ''}", delivered)
        if done.code in (0, _NO_RUNNER):
            return done.code
        said = said or f"the connection ended with {done.code}"
        if done.code == 127:
            raise BoxError(f"{said}; install Python 3.10 or newer, or name it with `python`", permanent=True)
        for sign, fix in _SSH_FIXES.items():
            if done.code == 255 and sign in done.stderr:
                raise BoxError(f"{fix.format(host=self.host)} ({said})", permanent=True)
        raise BoxError(said, maybe_ran=delivered)

    @cached_property
    def _transport(self) -> Transport:
        return local_transport() if self.host == LOCAL else ssh_transport(self.host, self.ssh_config)

    @property
    def _python(self) -> str:
        return _path(sys.executable if (self.host, self.python) == (LOCAL, "python3") else self.python)

    @property
    def _home(self) -> str:
        workdir = self.workdir if self.workdir.startswith(("/", "~")) else f"~/{self.workdir}"
        return _path(f"{workdir}/runner/{runner_version()}")


def box_of(settings: Settings, target: str, host: str) -> Box:
    return Box(host, settings.targets[target].workdir, settings.targets[target].python, settings.ssh_config)


def _decode(listener: Listener, line: bytes) -> None:
    if not line.startswith(MESSAGE_MARK.encode()):
        return
    try:
        message: Message = json.loads(line[len(MESSAGE_MARK) :])
    except ValueError:
        raise BoxError("something else wrote into the runner's answer; check the login scripts", True) from None
    if message["kind"] == "error":
        raise BoxError(message["reason"])
    listener(message)


def _path(path: str) -> str:
    return f'"$HOME"{shlex.quote(path[1:])}' if path.startswith("~/") else shlex.quote(path)


def _last_lines(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    kept = lines[-1:] if "Traceback" in stderr else lines[-2:]
    return redact(" ".join(kept).encode(), os.environ).decode()[-300:]
