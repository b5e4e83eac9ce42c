"""How each kind of job runs. Its other half, on the controller, is in `kinds`."""

from typing import Any

from orchestrator.runner.workloads.atlas import AtlasWorkload
from orchestrator.runner.workloads.base import Workload
from orchestrator.runner.workloads.bfcl import BfclWorkload
from orchestrator.runner.workloads.command import CommandWorkload
from orchestrator.runner.workloads.parity import ParityWorkload
from orchestrator.runner.workloads.screen.workload import ScreenWorkload
from orchestrator.runner.workloads.speed import SpeedWorkload

WORKLOADS: dict[str, type[Workload[Any]]] = {
    "atlas": AtlasWorkload,
    "bfcl": BfclWorkload,
    "command": CommandWorkload,
    "parity": ParityWorkload,
    "screen": ScreenWorkload,
    "speed": SpeedWorkload,
}
