"""Start a run's supervisor: detached, through a team's own queue, or through Slurm."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import subprocess

from orchestrator.contract.files import is_locked, locked, open_lock
from orchestrator.contract.result import Trouble
from orchestrator.runner.entry import BASH, runner_command
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import slurm
from orchestrator.runner.tidy import end_processes, is_held

_PATIENCE_WITH_QUEUE = 10


def is_alive(run: RunFolder) -> bool:
    return is_held(run) or (run.plan.target["launcher"] == "slurm" and slurm.is_queued(run))


def is_lost(run: RunFolder) -> bool:
    """Whether the runner has gone without finishing. What it left running is ended."""
    with locked(run.path / "starting.lock"):
        return _clear_up_if_lost(run)


def _clear_up_if_lost(run: RunFolder) -> bool:
    lost = not is_alive(run) and not run.end
    if lost and run.launches():
        end_processes(run)
    return lost


def ensure_running(run: RunFolder) -> None:
    """Safe to call at any time, from any number of controllers."""
    with locked(run.path / "starting.lock"):
        if not _clear_up_if_lost(run):
            return None
        if run.signalled("cancel"):
            return run.finish()
        if not count_launch(run):
            return None
        if run.plan.target["launcher"] == "slurm":
            try:
                return slurm.submit(run)
            except Trouble as trouble:
                return run.finish(str(trouble))
        with open_lock(run.launcher_lock) as lock, run.log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.Popen(
                runner_command("wrap" if run.plan.target["wrap"] else "keep", str(run.path)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=run.workdir,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )


def count_launch(run: RunFolder) -> bool:
    """Returns False, and ends the run, once its retries are spent."""
    earlier = len(run.launches())
    if earlier > run.plan.retries:
        said = _last_words(run)
        run.finish(f"the runner died {earlier} times{f' ({said})' if said else ''}; `train doctor` checks the box")
        return False
    run.add_launch()
    if earlier:
        run.append("progress", step="", phase=f"{run.interruption()}; starting again")
    return True


def wrap(run: RunFolder) -> None:
    """The queue may start other people's jobs, so it is neither marked as ours nor swept."""
    run.append("progress", step="", phase="waiting in the queue")
    queue = subprocess.Popen(
        [*BASH, f'{run.plan.target["wrap"].strip()} "$@"', "wrap", *runner_command("keep", str(run.path))],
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
        run.finish(
            f"`wrap` exited with {queue.returncode} early; it must run its arguments and wait. {_last_words(run)}"
        )


def _leave(queue: subprocess.Popen[bytes]) -> None:
    os.killpg(queue.pid, signal.SIGTERM)
    try:
        queue.wait(_PATIENCE_WITH_QUEUE)
    except subprocess.TimeoutExpired:
        os.killpg(queue.pid, signal.SIGKILL)


def _last_words(run: RunFolder) -> str:
    lines = run.log.read_text(errors="replace").strip().splitlines() if run.log.exists() else []
    return lines[-1][:200] if lines else ""
