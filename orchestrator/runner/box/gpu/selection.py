"""Which of a box's GPUs a job uses: those that its environment lets it see, and that have the target's arch."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.runner.box.gpu.amd import is_apu
from orchestrator.runner.box.gpu.reading import Device, ProbeError


def same_arch(declared: str, seen: str) -> bool:
    """Whether both name one architecture, whatever their case and feature suffixes (sm_90a, gfx90a:xnack-)."""

    def bare(arch: str) -> str:
        return re.sub(r"^(?:sm|compute)_?(\d+)[af]?$", r"sm_\1", arch.strip().lower().partition(":")[0])

    return bare(declared) == bare(seen)


def of_arch(devices: list[Device], arch: str | None) -> list[Device]:
    """If none is known to have it, those that may; else all, for the caller to name. With no arch, cards win."""
    if not arch:
        return [device for device in devices if not is_apu(device.gpu.arch)] or devices
    matching = [device for device in devices if device.gpu.arch and same_arch(arch, device.gpu.arch)]
    return matching or [device for device in devices if not device.gpu.arch] or devices


def visible_to_cuda(devices: list[Device], env: Mapping[str, str]) -> list[Device]:
    chosen = env.get("CUDA_VISIBLE_DEVICES", "")
    if chosen.startswith("MIG-"):  # a slice's id does not say which GPU holds it
        return devices
    selected = _visible(devices, env, "CUDA_VISIBLE_DEVICES")
    # nvidia-smi counts by PCI address. CUDA puts the fastest first, so among unlike GPUs an index could be any.
    unlike = len({device.gpu.name for device in devices}) > 1
    if unlike and chosen[:1].isdigit() and env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        return devices
    return selected


def visible_to_hip(devices: list[Device], env: Mapping[str, str]) -> list[Device]:
    # The tools count by PCI address, the runtime by KFD node.
    devices = sorted(devices, key=lambda device: device.node or 0)
    # HIP counts within what ROCr lets through, and takes CUDA's variable when its own is unset or empty.
    devices = _visible(devices, env, "ROCR_VISIBLE_DEVICES")
    variable = next(filter(env.get, ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")), None)
    return _visible(devices, env, variable) if variable else devices


def _visible(devices: list[Device], env: Mapping[str, str], variable: str) -> list[Device]:
    if variable not in env:
        return devices
    chosen: list[int] = []
    for token in (token.strip().lower() for token in env[variable].split(",")):
        named = [
            index
            for index, device in enumerate(devices)
            if token == str(index) or (token.startswith("gpu-") and device.uuid.lower().startswith(token))
        ]
        if len(named) != 1:
            break  # the runtimes, too, stop at the first entry that names no GPU
        chosen += named
    if not chosen:
        raise ProbeError(f"lists {len(devices)} GPU(s), but {variable}={env[variable]!r} selects none of them")
    return [devices[index] for index in dict.fromkeys(chosen)]
