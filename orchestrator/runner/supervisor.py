"""The worker's parent: it holds the box until nothing of the run is left, and restarts a killed worker."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import traceback
from typing import IO, NoReturn

from orchestrator.contract.files import locked, try_lock
from orchestrator.runner import launch
from orchestrator.runner.box import box_lock, processes
from orchestrator.runner.endings import Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import launcher_for
from orchestrator.runner.tidy import end_processes
from orchestrator.runner.worker import Worker


def supervise(run: RunFolder) -> None:
    processes.adopt_orphans()
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped by SIGTERM"))
    supervisor = processes.read(os.getpid())
    launcher = launcher_for(run)
    with locked(run.runner_lock):
        if run.end:
            return
        run.admitted.touch()
        try:
            # Opened here and locked by the worker: both then hold it, and it is free only when both are done.
            lock_path = box_lock.path_of(run.plan.target["lock"])
            lock = None if launcher.traits.picks_the_machine else box_lock.open_shared(lock_path)
        except Trouble as trouble:
            run.finish(str(trouble))
            return
        try:
            _restart_until_done(run, lock, supervisor)
        except SystemExit:
            if launcher.when_terminated and not run.end:
                run.finish(launcher.when_terminated)
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            end_processes(run, supervisor)
            if lock and try_lock(lock):
                box_lock.release(lock)


def _restart_until_done(run: RunFolder, lock: IO[bytes] | None, supervisor: processes.Proc | None) -> None:
    while True:
        worker = os.fork() or _work(run, lock, supervisor)
        while os.wait()[0] != worker:
            pass
        if run.end:
            return
        end_processes(run, supervisor)
        if not launch.count_launch(run):
            return


def _work(run: RunFolder, lock: IO[bytes] | None, supervisor: processes.Proc | None) -> NoReturn:
    try:
        Worker(run, lock, supervisor).work()
    except Exception:
        with contextlib.suppress(OSError):
            traceback.print_exc()
    finally:
        os._exit(0)
