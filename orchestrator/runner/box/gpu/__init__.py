"""Read the box's GPUs through whichever of their vendor's tools it has."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.box.gpu.amd import is_apu, read_amd_smi, read_rocm_smi
from orchestrator.runner.box.gpu.nvidia import read_nvidia_smi
from orchestrator.runner.box.gpu.reading import Device, GpuProcess, GpuReading, ProbeError
from orchestrator.runner.box.gpu.selection import of_arch, same_arch, visible_to_cuda, visible_to_hip
from orchestrator.runner.box.gpu.tools import Value, if_known

__all__ = ["GpuProcess", "GpuReading", "ProbeError", "probe", "same_arch"]

READERS = {"nvidia-smi": read_nvidia_smi, "amd-smi": read_amd_smi, "rocm-smi": read_rocm_smi}
VISIBLE = {"nvidia-smi": visible_to_cuda, "amd-smi": visible_to_hip, "rocm-smi": visible_to_hip}
ROCM_BIN = "/opt/rocm/bin"
# In a container the tools cannot see other containers' processes: an empty list beside this much memory proves nothing.
DESKTOP_MEMORY_MIB = 2048
_DESKTOP = re.compile(r"(?:^|/)(?:xorg|xwayland|gnome-shell|gnome-remote-de[\w-]*|kwin_\w+)(?: |$)", re.IGNORECASE)
_GAPS = ("arch", "utilization", "temperature_c", "throttled")


def probe(vendor: str, env: Mapping[str, str], arch: str | None = None) -> GpuReading | None:
    """Read the GPUs that a job with this environment uses; None when the vendor's tools are not installed."""
    search_path = os.pathsep.join([env.get("PATH", os.defpath), ROCM_BIN])
    tools = {name: path for name in VENDORS[vendor].gpu_tools if (path := shutil.which(name, path=search_path))}
    failures = []
    for name in list(tools):
        try:
            devices = READERS[name](tools.pop(name), env)
            devices = _fill_gaps(devices, tools, env)
            return _combine(name, of_arch(VISIBLE[name](devices, env), arch), devices)
        except ProbeError as error:
            failures.append(f"{name} {error}")
    if failures:
        raise ProbeError(f"{'; '.join(failures)}. Run it on the box; check the driver and the target's env.")
    return None


def _fill_gaps(devices: list[Device], other_tools: Mapping[str, str], env: Mapping[str, str]) -> list[Device]:
    """amd-smi names no arch in ROCm 6.2, and up to 7.2 reads no sensor of a Strix Halo. rocm-smi does both."""
    for name, path in other_tools.items():
        if any(getattr(device.gpu, field) is None for device in devices for field in _GAPS):
            with contextlib.suppress(ProbeError):
                others = {other.gpu.addresses: other for other in READERS[name](path, env) if other.gpu.addresses}
                devices = [_filled(device, others.get(device.gpu.addresses, device)) for device in devices]
    return devices


def _filled(device: Device, other: Device) -> Device:
    fields = [field for field in _GAPS if getattr(device.gpu, field) is None]
    if "arch" in fields:  # which pools of memory count depends on it
        fields += ["memory_used_mib", "memory_total_mib"]
    found = {field: value for field in fields if (value := getattr(other.gpu, field)) is not None}
    return replace(device, gpu=replace(device.gpu, **found), node=device.node or other.node)


def _combine(tool: str, used: list[Device], every: list[Device]) -> GpuReading:
    gpus = [device.gpu for device in used]
    others = [device for device in every if device not in used]

    def over(merge: Callable[[list[Any]], Value], field: str) -> Value | None:
        return if_known(merge, (getattr(gpu, field) for gpu in gpus))

    processes = over(lambda lists: list(dict.fromkeys(one for some in lists for one in some)), "processes")
    if processes is not None:
        processes = [process for process in processes if not _DESKTOP.search(process.name)]
    if not processes and any((gpu.memory_used_mib or 0) > DESKTOP_MEMORY_MIB for gpu in gpus):
        processes = None
    # A process could be on a card that was left out. An iGPU is not likely to be that card.
    if processes and any(other.shares_list and not is_apu(other.gpu.arch) for other in others):
        processes = None
    return GpuReading(
        name=gpus[0].name,
        arch=gpus[0].arch,
        driver=gpus[0].driver,
        memory_used_mib=over(sum, "memory_used_mib"),
        memory_total_mib=over(sum, "memory_total_mib"),
        processes=processes,
        utilization=over(max, "utilization"),
        temperature_c=over(max, "temperature_c"),
        throttled=any(gpu.throttled for gpu in gpus) or over(any, "throttled"),
        throttle_us=over(sum, "throttle_us"),
        tool=tool,
        addresses=tuple(address for gpu in gpus for address in gpu.addresses),
    )
