"""Start the supervisor at once, on this machine."""

from orchestrator.runner.entry import supervisor_command
from orchestrator.runner.launchers.base import Launcher


class Direct(Launcher):
    def submit(self) -> None:
        self.detach(supervisor_command(self.run.path))
