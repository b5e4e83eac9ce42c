"""The kinds of job."""

from orchestrator.runner.workloads.atlas import AtlasWorkload
from orchestrator.runner.workloads.base import Workload
from orchestrator.runner.workloads.bfcl import BfclWorkload
from orchestrator.runner.workloads.command import CommandWorkload, ParityWorkload

KINDS: dict[str, type[Workload]] = {
    "atlas": AtlasWorkload,
    "bfcl": BfclWorkload,
    "command": CommandWorkload,
    "parity": ParityWorkload,
}
