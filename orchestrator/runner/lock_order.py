"""When a run may have its box."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from orchestrator.contract.messages import RunEnd, Signal
from orchestrator.contract.plan import BUILD
from orchestrator.runner.box import box_lock
from orchestrator.runner.endings import Halted, Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.standing import Standing

_LONGEST_WAIT_FOR_CANDIDATE = 3 * 86400
_WAIT_FOR_NEIGHBOUR_TO_ARRIVE = 30
_ANY_SIGNAL: tuple[Signal, ...] = ("cancel", "stop", "skip")


def halt_on(run: RunFolder, *signals: Signal) -> Callable[[], None]:
    def guard() -> None:
        if reason := run.signalled(*signals):
            raise Halted(reason)

    return guard


class LockOrder:
    def __init__(self, run: RunFolder, lock: IO[bytes] | None) -> None:
        self._run, self._plan, self._lock = run, run.plan, lock
        self._last_wait = ""

    def take_the_box(self, *signals: Signal) -> None:
        def waiting(holder: str) -> None:
            self._waiting(f"for the box, held by {holder}", *signals)

        if self._lock:
            path = box_lock.path_of(self._plan.target["lock"])
            box_lock.acquire(self._lock, path, self._plan.purpose, not self._plan.checks, waiting)

    def wait_for_candidate(self, name: str) -> RunEnd:
        """Let the stack's own run go first, since it shows which controls are worth their hours."""
        candidate = RunFolder(self._run.path.with_name(name))
        deadline = time.monotonic() + _LONGEST_WAIT_FOR_CANDIDATE
        pause = 0.02
        while not (end := candidate.end or self._end_of_early_steps(candidate)):
            if time.monotonic() > deadline:
                raise Trouble("the stack's own run never ended")
            self._waiting("for the stack's own run", *_ANY_SIGNAL)
            time.sleep(pause := min(pause * 1.2, 1))
        halt_on(self._run, *_ANY_SIGNAL)()
        return end

    def _end_of_early_steps(self, candidate: RunFolder) -> RunEnd | None:
        if not candidate.plan_file.exists() or candidate.plan.early_control != self._run.path.name:
            return None
        standing = Standing(candidate, candidate.plan)
        return None if standing.early_steps_are_pending else standing.end(None)

    def let_the_control_go(self, control: RunFolder) -> None:
        """Give the box up until it has ended. One that never arrived, or has died, is not waited for."""
        if self._lock:
            box_lock.release(self._lock)
        arrive_by = time.monotonic() + _WAIT_FOR_NEIGHBOUR_TO_ARRIVE
        while not control.end and (control.is_held or time.monotonic() < arrive_by):
            self._waiting("for the controls of its first jobs", *_ANY_SIGNAL)
            time.sleep(0.1)

    def let_neighbours_build(self) -> None:
        """Give the box up until this gate's other targets on it have built, so that a broken one shows at once."""
        neighbours = [RunFolder(Path.home() / Path(path).expanduser()) for path in self._plan.neighbours]
        arrive_by = time.monotonic() + _WAIT_FOR_NEIGHBOUR_TO_ARRIVE

        def has_yet_to_build(run: RunFolder) -> bool:
            built = run.end or any(result.step == BUILD for result in run.saved().values())
            return not built and (run.is_held or time.monotonic() < arrive_by)

        if self._lock and any(map(has_yet_to_build, neighbours)):
            box_lock.release(self._lock)
            while any(map(has_yet_to_build, neighbours)):
                self._waiting("for this box's other targets to build", *_ANY_SIGNAL)
                time.sleep(0.1)
            self.take_the_box(*_ANY_SIGNAL)

    def _waiting(self, what: str, *signals: Signal) -> None:
        halt_on(self._run, *signals)()
        if what != self._last_wait:
            self._last_wait = what
            self._run.note({"step": BUILD, "phase": f"waiting {what}"})
