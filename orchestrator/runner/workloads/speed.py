"""train's own speed client, run as a job."""

from __future__ import annotations

from orchestrator.runner.workloads import speed_client
from orchestrator.runner.workloads.client import ClientWorkload
from orchestrator.runner.workloads.speed_client import Speeds, SpeedSettings


class SpeedWorkload(ClientWorkload[SpeedSettings, Speeds]):
    def run(self) -> None:
        found = self.run_client(speed_client.__name__)
        self.result.metrics = found["metrics"]
        self.result.notes += found["notes"]
