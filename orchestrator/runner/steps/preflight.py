"""Is this box fit to build, and to measure?"""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from orchestrator.contract.files import digest
from orchestrator.contract.plan import Step
from orchestrator.contract.settings import Env
from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import gpu, machine, processes
from orchestrator.runner.endings import Trouble

_BUSY_UTILIZATION = 20
_LONGEST_IDENTITY = 2000
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def missing_tools(attempt: LiveAttempt) -> dict[str, str]:
    """Each tool that jobs would not find, with the fix."""
    path = attempt.environment.get("PATH", "")
    return {
        tool: f"`{tool}` is not on the PATH that jobs get; install it, or add its folder to PATH in `setup`"
        for tool in attempt.target["needs"]["tools"]
        if not shutil.which(tool, path=path)
    }


def unmet_needs(attempt: LiveAttempt) -> list[str]:
    return [*missing_tools(attempt).values(), *missing_files_or_space(attempt)]


def missing_files_or_space(attempt: LiveAttempt) -> Iterator[str]:
    needs = attempt.target["needs"]
    for name in needs["files"]:
        if not (attempt.shell.checkout / os.path.expanduser(name)).exists():
            yield f"{name} is missing; put it on the box, or correct `needs.files`"
    if (free := shutil.disk_usage(attempt.folder).free) < needs["disk"]:
        yield f"the disk has {free / 1e9:.2f} GB free and `needs.disk` is {needs['disk'] / 1e9:g} GB; free some space"


def identify_toolchain(attempt: LiveAttempt) -> dict[str, str]:
    compiler = VENDORS[attempt.target["vendor"]].compiler
    command = attempt.target["identify"] or f"{compiler} --version 2>/dev/null || :"
    return {"toolchain": _identify(attempt, command, "`identify`")}


def identify_checks(attempt: LiveAttempt, checks: list[Step], toolchain: dict[str, str]) -> dict[str, dict[str, str]]:
    reading = read_gpu(attempt) if checks else None
    shared = toolchain | ({"gpu": f"{reading.name}, driver {reading.driver}"} if reading else {})
    return {check.name: shared | identify_profile(attempt, check) for check in checks}


def identify_profile(attempt: LiveAttempt, check: Step) -> dict[str, str]:
    if not check.profile or not check.profile["identify"]:
        return {}
    env = {**check.profile["env"], "TRAIN_MODEL": check.profile["model"]}
    return {"profile": _identify(attempt, check.profile["identify"], "the profile's `identify`", env)}


def _identify(attempt: LiveAttempt, command: str, what: str, env: Env | None = None) -> str:
    # Many tools print their version on stderr.
    said = attempt.shell.output_of(f"exec 2>&1\n{command}", attempt.folder / "identify.log", what, env)
    said = said.replace(str(attempt.shell.checkout), ".").strip()
    return said if len(said) <= _LONGEST_IDENTITY else f"{said[:_LONGEST_IDENTITY]}… {digest(said)}"


def read_gpu(attempt: LiveAttempt) -> gpu.GpuReading | None:
    if not attempt.target["gpu"]["probe"]:
        return None
    try:
        reading = gpu.probe(attempt.target["vendor"], attempt.environment, attempt.target["arch"])
    except gpu.ProbeError as error:
        raise Trouble(f"the GPU cannot be read: {error}; check the driver", retry=True) from None
    if reading:
        attempt.result.hardware = reading.hardware()
        if reading.arch and not gpu.same_arch(attempt.target["arch"], reading.arch):
            chosen = [f"{name}={value}" for name, value in attempt.environment.items() if name in _DEVICE_VARIABLES]
            fix = " or ".join(["`host`", "`arch`", *chosen])
            raise Trouble(f"the GPU is {reading.name} ({reading.arch}), not {attempt.target['arch']}; correct {fix}")
    return reading


def strangers(attempt: LiveAttempt, reading: gpu.GpuReading | None) -> list[str]:
    """Other people's processes on the GPU."""
    ours = {proc.pid for proc in processes.started_by(attempt.run.path, attempt.supervisor)}
    allowed = attempt.target["gpu"]["allow"]
    return [
        f"{Path(process.name or 'a process').name} (pid {process.pid})"
        for process in (reading and reading.processes) or []
        if process.pid not in ours and not any(re.search(pattern, process.name or "") for pattern in allowed)
    ]


def obstacle(attempt: LiveAttempt, reading: gpu.GpuReading | None) -> str | None:
    if others := strangers(attempt, reading):
        return f"the GPU is in use by {', '.join(others[:3])}"
    # With no process list (a container, an old driver), load is the only sign of a colleague.
    if reading and not reading.processes and (reading.utilization or 0) > _BUSY_UTILIZATION:
        return "the GPU is busy with work that its tool does not list"
    if machine.available_memory() < (needed := attempt.target["needs"]["memory"]):
        return f"less than {needed / 1e9:g} GB of memory is available"
    return None


def wait_until_free(attempt: LiveAttempt) -> gpu.GpuReading | None:
    limit = attempt.target["gpu"]["wait"]
    deadline, pause = time.monotonic() + limit, 0.5
    while blocked := obstacle(attempt, reading := read_gpu(attempt)):
        if time.monotonic() > deadline:
            raise Trouble(f"{blocked}, still after {limit:g} s; try later, or raise `gpu.wait`")
        attempt.phase(f"waiting: {blocked}")
        attempt.shell.wait(lambda: False, min(pause := min(pause * 1.5, 20), deadline - time.monotonic()))
    if attempt.target["gpu"]["probe"] and not reading:
        attempt.result.notes.append("the box has no tool to read its GPU, so neither its kind nor its load was checked")
    elif reading and reading.processes is None:
        attempt.result.notes.append("the GPU's tool lists no processes, so it may not have been idle")
    return reading


def guard_memory(attempt: LiveAttempt) -> None:
    floor = attempt.target["needs"]["memory_floor"]
    if floor and machine.available_memory() < floor:
        raise Trouble(f"available memory fell under `needs.memory_floor` ({floor / 1e9:g} GB)", retry=True)
