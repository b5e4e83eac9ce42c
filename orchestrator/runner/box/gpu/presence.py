"""Is a server on the GPU? Lists can be incomplete and processes hidden, so the answer may be that nobody can tell."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.box.gpu.reading import GpuReading

PROC = Path("/proc")
_HOST_PID_NAMESPACE = "pid:[4026531836]"
_LEAST_MODEL_MIB = 64
# The tools list what computes through CUDA or HIP, and may leave out Vulkan.
_VULKAN = re.compile(r"/libvulkan\.so")
# Asking CUDA for its devices opens this file. Only a context maps it.
_CUDA_CONTEXT = "/dev/nvidia-uvm"


def has_host_pids() -> bool:
    """In a container, the numbers that the driver and the kernel give to processes are not ours."""
    try:
        return os.readlink(PROC / "self/ns/pid") == _HOST_PID_NAMESPACE
    except OSError:
        return False


def is_on_gpu(vendor: str, pids: Collection[int], before: GpuReading | None, now: GpuReading | None) -> bool | None:
    """For a server among `pids`. `before` is from before it started."""
    listed = now.processes if now else None
    if any(process.pid in pids for process in listed or []):
        # AMD's tools also list a process that has only opened the driver, or that took the iGPU.
        return vendor != "amd" or _memory_grew(before, now) is not False
    try:
        opened, mapped = _files_of(pids)
    except PermissionError:
        return None
    if not any(re.match(VENDORS[vendor].device_files, path) for path in opened | mapped):
        return False
    # It has opened the driver, as does a server that only looks for GPUs, or takes another one.
    grew = _memory_grew(before, now)
    if grew or (grew is None and _CUDA_CONTEXT in mapped):
        return True
    if any(map(_VULKAN.search, mapped)):
        return None
    would_be_listed = listed is not None and has_host_pids()
    has_no_context = grew is False and _CUDA_CONTEXT in opened - mapped
    return False if would_be_listed or has_no_context else None


def is_anything_on_gpu(before: GpuReading | None, now: GpuReading | None) -> bool | None:
    """For a server whose processes belong to a container engine."""
    grew = _memory_grew(before, now)
    if grew or (before and now and set(now.processes or []) - set(before.processes or [])):
        return True
    return False if now and now.processes == [] and grew is False and has_host_pids() else None


def _memory_grew(before: GpuReading | None, now: GpuReading | None) -> bool | None:
    if not before or not now or before.memory_used_mib is None or now.memory_used_mib is None:
        return None
    growth = now.memory_used_mib - before.memory_used_mib
    # What somebody else has freed may hide what the server took.
    return None if growth <= -_LEAST_MODEL_MIB else growth >= _LEAST_MODEL_MIB


def _files_of(pids: Collection[int]) -> tuple[set[str], set[str]]:
    opened, mapped = set(), set()
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for descriptor in (PROC / f"{pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    opened.add(os.readlink(descriptor))
            lines = (PROC / f"{pid}/maps").read_text(errors="replace").splitlines()
            mapped |= {line[line.index("/") :] for line in lines if "/" in line}
    return opened, mapped
