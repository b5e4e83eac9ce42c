"""Keep a run going: start it, notice that it is lost, and start it again until its retries are spent."""

from __future__ import annotations

from orchestrator.contract.files import locked
from orchestrator.runner.endings import Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import launcher_for
from orchestrator.runner.tidy import end_processes


def is_alive(run: RunFolder) -> bool:
    return run.is_held or launcher_for(run).is_waiting()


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
    """Start the run unless it is alive or over. Safe to call at any time, from any number of controllers."""
    with locked(run.path / "starting.lock"):
        if not _clear_up_if_lost(run):
            return
        if run.signalled("cancel"):
            run.finish()
        elif count_launch(run):
            try:
                launcher_for(run).submit()
            except Trouble as trouble:
                run.finish(str(trouble))


def count_launch(run: RunFolder) -> bool:
    """Record one more start. Returns False, and ends the run, once its retries are spent."""
    earlier = len(run.launches())
    if earlier > run.plan.retries:
        said = f" ({run.last_words()})" if run.last_words() else ""
        run.finish(f"the runner died {earlier} times{said}; `train doctor` checks the box", runner_died=True)
        return False
    run.add_launch()
    if earlier:
        run.note({"step": "", "phase": f"{run.interruption()}; starting again"})
    return True
