"""How much memory the server holds, and whether that keeps growing."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypedDict

from orchestrator.runner.box import gpu, processes

WATCHED_FILE = "watched.json"


class Watched(TypedDict):
    pids: list[int]
    vendor: str | None
    """None where the GPU is not to be probed."""
    arch: str


class Reading(NamedTuple):
    """In MiB; None where the box does not tell."""

    host: float | None
    gpu: float | None


def read(watched: Watched) -> Reading:
    held = [mib for pid in _with_descendants(watched["pids"]) if (mib := _resident(pid)) is not None]
    return Reading(sum(held) if held else None, _on_the_gpu(watched))


def growth(readings: Sequence[float | None]) -> float | None:
    """The least of the stretches between readings, so that one allocation, or a cache that fills, does not count."""
    known = [reading for reading in readings if reading is not None]
    if len(known) < len(readings):
        return None
    return max(0, min(after - before for before, after in pairwise(known)))


def _with_descendants(pids: list[int]) -> set[int]:
    found, everyone = set(pids), processes.everyone()
    while children := {proc.pid for proc in everyone if proc.parent in found} - found:
        found |= children
    return found


def _resident(pid: int) -> float | None:
    """Without the pages of mapped files, which come and go as the weights are read."""
    try:
        status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return None
    kib = {name: int(size) for name, size in re.findall(r"(?m)^(\w+):\s+(\d+) kB", status)}
    return (kib["VmRSS"] - kib.get("RssFile", 0) + kib.get("VmSwap", 0)) / 1024 if "VmRSS" in kib else None


def _on_the_gpu(watched: Watched) -> float | None:
    with contextlib.suppress(gpu.ProbeError):
        if watched["vendor"] and (reading := gpu.probe(watched["vendor"], os.environ, watched["arch"])):
            return reading.memory_used_mib
    return None
