"""The screen, run as a job."""

from __future__ import annotations

from orchestrator.contract.files import write_json
from orchestrator.contract.stopping import StopRules
from orchestrator.runner.box import processes
from orchestrator.runner.workloads.client import ClientWorkload
from orchestrator.runner.workloads.screen import client
from orchestrator.runner.workloads.screen.client import ScreenResult, ScreenSettings
from orchestrator.runner.workloads.screen.memory import WATCHED_FILE, Watched


class ScreenWorkload(ClientWorkload[ScreenSettings, ScreenResult]):
    def stop_rules(self) -> StopRules:
        """It always runs to its end."""
        return StopRules(reference={}, early_pass=None, to_outdo={})

    def run(self) -> None:
        attempt, target = self.attempt, self.attempt.target
        servers = [proc.pid for proc in processes.started_by(attempt.run.path, attempt.supervisor)]
        vendor = target["vendor"] if target["gpu"]["probe"] else None
        write_json(self.files / WATCHED_FILE, Watched(pids=servers, vendor=vendor, arch=target["arch"]))
        found = self.run_client(client.__name__)
        self.result.metrics, self.result.subsets = found["metrics"], found["subsets"]
        self.result.samples = found["samples"]
        self.result.notes += found["notes"]
        if attempt.step.profile and attempt.step.profile["stop"]:
            self.result.notes.append("if the server runs in a container, its host memory was not watched")
