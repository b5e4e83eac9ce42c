"""What every launcher does: have a run's supervisor started, now or when its turn comes."""

from __future__ import annotations

import fcntl
import subprocess
from abc import ABC, abstractmethod

from orchestrator.contract.files import open_lock
from orchestrator.contract.launchers import launcher_traits
from orchestrator.runner.folder import RunFolder


class Launcher(ABC):
    poll_seconds = 0.0
    """The least time between two calls of `is_waiting`."""
    when_terminated: str | None = None
    """The trouble that ends a run whose supervisor gets SIGTERM. With None, the run is started again."""

    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.traits = launcher_traits(run.plan.target["launcher"], run.plan.target["wrap"])

    @abstractmethod
    def submit(self) -> None:
        """Arrange for `supervisor_command` to run, and return. Raises Trouble if it cannot."""

    def is_waiting(self) -> bool:
        """Whether a queue has the run, though no process of the runner may be alive."""
        return False

    def withdraw(self) -> None:  # noqa: B027
        """Take a cancelled run out of the queue. One that has started sees the signal by itself."""

    def detach(self, command: list[str]) -> None:
        """Start a process that outlives this call. It holds the launcher's lock, which shows that it is alive."""
        with open_lock(self.run.launcher_lock) as lock, self.run.log.open("ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.run.workdir,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
