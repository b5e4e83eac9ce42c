"""What the controller knows of each kind of job. Its other half, on the box, is in `runner/workloads`."""

from orchestrator.kinds.atlas import AtlasJob
from orchestrator.kinds.base import Job, Rules
from orchestrator.kinds.bfcl.job import BfclJob
from orchestrator.kinds.command import CommandJob
from orchestrator.kinds.parity import ParityJob
from orchestrator.kinds.screen.job import ScreenJob
from orchestrator.kinds.speed import SpeedJob

KINDS: dict[str, type[Job]] = {
    "atlas": AtlasJob,
    "bfcl": BfclJob,
    "command": CommandJob,
    "parity": ParityJob,
    "screen": ScreenJob,
    "speed": SpeedJob,
}


def kind_of(rules: Rules) -> type[Job]:
    """The kind that judges a stored result. One that is no longer known gets the safe defaults."""
    return KINDS.get(rules.get("kind", ""), Job)
