"""Run one shell script on a box: over the system's ssh through Fabric, or on this machine through Invoke."""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from invoke.context import Context
from invoke.exceptions import CommandTimedOut

from orchestrator.boxes.streaming import LineStream, local_context
from orchestrator.boxes.wakeup import Wakeup
from orchestrator.contract.secrets import holds_token, secrets_in

# What a job on `local` inherits: about what a login over ssh would give it, and so no token and no agent.
_LOCAL_VARIABLES = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|LD_LIBRARY_PATH|\w+_VISIBLE_DEVICES")


@dataclass(frozen=True)
class Exit:
    code: int | None
    """None when the script was given up for its silence."""
    stderr: str


@dataclass(frozen=True)
class Transport:
    context: Context
    environment: dict[str, str]

    def run(
        self, script: str, stdin: IO[bytes], on_line: Callable[[bytes], None], wakeup: Wakeup, silence: float
    ) -> Exit:
        try:
            done = self.context.run(
                f"exec sh -c {shlex.quote(script)}",
                env=self.environment,
                replace_env=True,
                in_stream=stdin,
                out_stream=LineStream(on_line, wakeup),
                timeout=silence,
                warn=True,
            )
        except CommandTimedOut as timeout:
            return Exit(None, timeout.result.stderr)
        assert done is not None
        return Exit(done.exited, done.stderr)


def local_transport() -> Transport:
    inherited = {name: value for name, value in os.environ.items() if _LOCAL_VARIABLES.fullmatch(name)}
    return Transport(local_context(), inherited)


def ssh_transport(host: str, ssh_config: str | None) -> Transport:
    from orchestrator.boxes.ssh import OpenSshConnection

    # A `SendEnv *` must find no token to send.
    hidden = secrets_in(os.environ)
    harmless = {name: value for name, value in os.environ.items() if name not in hidden and not holds_token(value)}
    return Transport(OpenSshConnection(host, ssh_config), harmless)
