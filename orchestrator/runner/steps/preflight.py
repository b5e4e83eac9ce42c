"""Is this box fit to build, and to measure?"""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from orchestrator.contract.files import digest
from orchestrator.contract.plan import Step
from orchestrator.contract.result import Trouble
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import gpu, machine, processes

_USUAL_IDENTIFY = {"nvidia": "nvcc --version 2>/dev/null || :", "amd": "hipcc --version 2>/dev/null || :"}
_BUSY_UTILIZATION = 20
_LONGEST_IDENTITY = 2000


def unmet_needs(attempt: LiveAttempt) -> Iterator[str]:
    needs, path = attempt.target["needs"], attempt.environment.get("PATH", "")
    for tool in needs["tools"]:
        if not shutil.which(tool, path=path):
            yield f"`{tool}` is not on the PATH that jobs get; install it, or add its folder to PATH in `setup`"
    for name in needs["files"]:
        if not (attempt.shell.checkout / os.path.expanduser(name)).exists():
            yield f"{name} is missing; put it on the box, or correct `needs.files`"
    if (free := shutil.disk_usage(attempt.folder).free) < needs["disk"]:
        yield f"the disk has {free / 1e9:.2f} GB free and `needs.disk` is {needs['disk'] / 1e9:g} GB; free some space"


def identify_toolchain(attempt: LiveAttempt) -> dict[str, str]:
    command = attempt.target["identify"] or _USUAL_IDENTIFY[attempt.target["vendor"]]
    return {"toolchain": _identify(attempt, command, "`identify`")}


def identify_gates(attempt: LiveAttempt, gates: list[Step], toolchain: dict[str, str]) -> dict[str, dict[str, str]]:
    reading = read_gpu(attempt) if gates else None
    shared = toolchain | ({"gpu": f"{reading.name}, driver {reading.driver}"} if reading else {})
    return {gate.name: shared | identify_profile(attempt, gate) for gate in gates}


def identify_profile(attempt: LiveAttempt, gate: Step) -> dict[str, str]:
    if not gate.profile or not gate.profile["identify"]:
        return {}
    env = {**gate.profile["env"], "TRAIN_MODEL": gate.profile["model"]}
    return {"profile": _identify(attempt, gate.profile["identify"], "the profile's `identify`", env)}


def _identify(attempt: LiveAttempt, command: str, what: str, env: dict[str, str] | None = None) -> str:
    # Many tools print their version on stderr.
    said = attempt.shell.output_of(f"exec 2>&1\n{command}", attempt.folder / "identify.log", what, env)
    said = said.replace(str(attempt.shell.checkout), ".").strip()
    return said if len(said) <= _LONGEST_IDENTITY else f"{said[:_LONGEST_IDENTITY]}… {digest(said)}"


def read_gpu(attempt: LiveAttempt) -> gpu.GpuReading | None:
    if not attempt.target["gpu"]["probe"]:
        return None
    try:
        reading = gpu.probe(attempt.target["vendor"], attempt.environment)
    except gpu.ProbeError as error:
        raise Trouble(f"the GPU cannot be read: {error}; check the driver", retry=True) from None
    if reading:
        attempt.result.hardware = {name: value for name, value in asdict(reading).items() if name != "processes"}
        if reading.arch and not gpu.same_arch(attempt.target["arch"], reading.arch):
            raise Trouble(
                f"the GPU is {reading.name} ({reading.arch}), not {attempt.target['arch']}; correct `host` or `arch`"
            )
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


def was_throttled(before: gpu.GpuReading | None, after: gpu.GpuReading | None) -> bool:
    if not before or not after:
        return False
    # A healthy GB10 counts some milliseconds of slowdown in a day.
    return bool(after.throttled) or (after.throttle_us or 0) - (before.throttle_us or 0) > 1_000_000
