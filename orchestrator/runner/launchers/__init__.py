"""The ways to start a run. Each also has its traits in `contract/launchers.py`."""

from orchestrator.contract.launchers import launcher_traits
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers.base import Launcher
from orchestrator.runner.launchers.direct import Direct
from orchestrator.runner.launchers.slurm import Slurm
from orchestrator.runner.launchers.wrap import Wrap

LAUNCHERS: dict[str, type[Launcher]] = {"direct": Direct, "wrap": Wrap, "slurm": Slurm}


def launcher_for(run: RunFolder) -> Launcher:
    traits = launcher_traits(run.plan.target["launcher"], run.plan.target["wrap"])
    return LAUNCHERS[traits.name](run)
