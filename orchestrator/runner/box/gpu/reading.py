"""What a probe finds. What a tool does not report is None, never zero."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from orchestrator.contract.result import Hardware


class ProbeError(Exception):
    """The GPU tool is installed, but failed, hung or found no GPU."""


@dataclass(frozen=True)
class GpuProcess:
    pid: int
    name: str


@dataclass(frozen=True)
class GpuReading:
    """The GPUs that a job uses: the first one's identity, and totals or worst values over all of them."""

    name: str | None = None
    arch: str | None = None
    driver: str | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    processes: list[GpuProcess] | None = None
    utilization: int | None = None
    temperature_c: float | None = None
    throttled: bool | None = None
    throttle_us: int | None = None
    tool: str = ""
    addresses: tuple[str, ...] = ()

    def hardware(self) -> Hardware:
        """What is stored with a result."""
        return cast(Hardware, {name: getattr(self, name) for name in Hardware.__annotations__})


@dataclass(frozen=True, eq=False)
class Device:
    """One GPU, as its tool lists it."""

    gpu: GpuReading
    uuid: str
    """What a *_VISIBLE_DEVICES variable may give in place of an index."""
    node: int | None = None
    """AMD's KFD node."""
    shares_list: bool = False
    """Whether its processes are those of the whole box."""
