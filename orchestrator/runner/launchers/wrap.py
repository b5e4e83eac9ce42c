"""Start the supervisor through a queue that the team already has: the target's `wrap` command."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from orchestrator.contract.files import is_locked
from orchestrator.runner.entry import BASH, module_command, supervisor_command
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers.base import Launcher

_PATIENCE_WITH_QUEUE = 10


class Wrap(Launcher):
    def submit(self) -> None:
        self.detach(module_command(__name__, str(self.run.path)))


def _wait_in_queue(run: RunFolder) -> None:
    """Run `wrap` and watch it. It may start other people's jobs, so it is neither marked as ours nor swept."""
    run.note({"step": "", "phase": "waiting in the queue"})
    command = (run.plan.target["wrap"] or "").strip()
    queue = subprocess.Popen(
        [*BASH, f'{command} "$@"', "wrap", *supervisor_command(run.path)],
        env={**os.environ, "TRAIN_TARGET": run.plan.name, "TRAIN_PURPOSE": run.plan.purpose},
        start_new_session=True,
    )
    while queue.poll() is None:
        if run.signalled("cancel") and not is_locked(run.runner_lock) and not run.end:
            run.finish()
            _leave(queue)
        with contextlib.suppress(subprocess.TimeoutExpired):
            queue.wait(0.5)
    if not run.end and not run.admitted.exists():
        fix = "it must run its arguments and wait"
        run.finish(f"`wrap` exited with {queue.returncode} early; {fix}. {run.last_words()}")


def _leave(queue: subprocess.Popen[bytes]) -> None:
    os.killpg(queue.pid, signal.SIGTERM)
    try:
        queue.wait(_PATIENCE_WITH_QUEUE)
    except subprocess.TimeoutExpired:
        os.killpg(queue.pid, signal.SIGKILL)


def main() -> None:
    _wait_in_queue(RunFolder(Path(sys.argv[1])))
