"""Read the box's GPUs through whichever of their vendor's tools it has."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.box.gpu.amd import read_amd_smi, read_rocm_smi
from orchestrator.runner.box.gpu.nvidia import read_nvidia_smi
from orchestrator.runner.box.gpu.reading import GpuProcess, GpuReading, ProbeError
from orchestrator.runner.box.gpu.tools import Value, if_known

__all__ = ["GpuProcess", "GpuReading", "ProbeError", "probe", "same_arch"]

READERS = {"nvidia-smi": read_nvidia_smi, "amd-smi": read_amd_smi, "rocm-smi": read_rocm_smi}
ROCM_BIN = "/opt/rocm/bin"
# In a container the tools cannot see other containers' processes: an empty list beside this much memory proves nothing.
DESKTOP_MEMORY_MIB = 2048
_DESKTOP = re.compile(r"(?:^|/)(?:xorg|xwayland|gnome-shell|gnome-remote-de[\w-]*|kwin_\w+)(?: |$)", re.IGNORECASE)


def probe(vendor: str, env: Mapping[str, str]) -> GpuReading | None:
    """Read the GPUs that a job with this environment sees; None when the vendor's tools are not installed."""
    search_path = os.pathsep.join([env.get("PATH", os.defpath), ROCM_BIN])
    failures = []
    for name in VENDORS[vendor].gpu_tools:
        if tool := shutil.which(name, path=search_path):
            try:
                return _combine(name, READERS[name](tool, env))
            except ProbeError as error:
                failures.append(f"{name} {error}")
    if failures:
        raise ProbeError(f"{'; '.join(failures)}. Run it on the box; check the driver and the target's env.")
    return None


def same_arch(declared: str, seen: str) -> bool:
    """Whether both name one architecture, whatever their case and feature suffixes (sm_90a, gfx90a:xnack-)."""

    def bare(arch: str) -> str:
        return re.sub(r"^(?:sm|compute)_?(\d+)[af]?$", r"sm_\1", arch.strip().lower().partition(":")[0])

    return bare(declared) == bare(seen)


def _combine(tool: str, gpus: list[GpuReading]) -> GpuReading:
    def over(merge: Callable[[list[Any]], Value], field: str) -> Value | None:
        return if_known(merge, (getattr(gpu, field) for gpu in gpus))

    used = over(sum, "memory_used_mib")
    processes = over(lambda lists: list(dict.fromkeys(one for some in lists for one in some)), "processes")
    if processes is not None:
        processes = [process for process in processes if not _DESKTOP.search(process.name)]
    if not processes and any((gpu.memory_used_mib or 0) > DESKTOP_MEMORY_MIB for gpu in gpus):
        processes = None
    return GpuReading(
        name=gpus[0].name,
        arch=gpus[0].arch,
        driver=gpus[0].driver,
        memory_used_mib=used,
        memory_total_mib=over(sum, "memory_total_mib"),
        processes=processes,
        utilization=over(max, "utilization"),
        temperature_c=over(max, "temperature_c"),
        throttled=any(gpu.throttled for gpu in gpus) or over(any, "throttled"),
        throttle_us=over(sum, "throttle_us"),
        tool=tool,
    )
