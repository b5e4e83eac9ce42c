"""The ways to start a run on a box. Each also has a module in `runner/launchers`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class LauncherTraits:
    """The defaults are those of a cluster's queue, which assume the least."""

    name: str
    queues: bool = True
    """A queued run must never wait for another: it would hold the very place that the other needs."""
    picks_the_machine: bool = True
    """The run gets a machine of its own, so the login's lock and processes say nothing about it."""
    script_template: str | None = None
    """Rendered by the controller into the plan's `launch_script`."""


_WRAP = LauncherTraits("wrap", picks_the_machine=False)
NAMED_LAUNCHERS = {
    traits.name: traits
    for traits in (
        LauncherTraits("direct", queues=False, picks_the_machine=False),
        LauncherTraits("slurm", script_template="sbatch.j2"),
    )
}
"""The values of a target's `launcher`."""


def launcher_traits(launcher: str, wrap: str | None) -> LauncherTraits:
    return _WRAP if wrap else NAMED_LAUNCHERS[launcher]
