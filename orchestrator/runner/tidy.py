"""Leave nothing running, and keep the box's disk use bounded."""

from __future__ import annotations

import time
from pathlib import Path

from orchestrator.contract.files import open_lock, try_lock
from orchestrator.runner.box import checkout, processes
from orchestrator.runner.box.store import Store
from orchestrator.runner.folder import RunFolder

_RUNS_KEPT = 3
_UNUSED_FOR = 30 * 86400


def end_processes(run: RunFolder, supervisor: processes.Proc | None = None) -> None:
    if (run.path / "serving.json").exists():
        from orchestrator.runner.serving.model_server import run_stop_command

        run_stop_command(run)
    processes.sweep(run.path, supervisor)


def end_abandoned_runs(ours: RunFolder) -> None:
    """End what killed runs left behind: with their controller away, a server may still be on the GPU."""
    for run in ours.siblings():
        if run.plan_file.exists() and not run.end:
            with open_lock(run.runner_lock) as lock:
                if run.is_on_this_machine and try_lock(lock):
                    end_processes(run)


def prune(ours: RunFolder) -> None:
    spent = [
        run
        for run in ours.siblings()[_RUNS_KEPT:]
        if (run.path.name in ours.plan.collected or _is_old(run.path)) and not run.is_held
    ]
    if spent:
        Store(ours.workdir).forget({run.path.name for run in spent})
    for run in spent:
        checkout.remove(run.path)
    for folder in (ours.workdir / "checkouts").glob("*"):
        if folder.is_dir() and _is_old(checkout.lock_of(folder)):
            with open_lock(checkout.lock_of(folder)) as lock:
                if try_lock(lock):
                    checkout.remove(folder)
    for folder in (ours.workdir / "runner").glob("*"):
        if _is_old(folder):
            checkout.remove(folder)


def _is_old(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime > _UNUSED_FOR
