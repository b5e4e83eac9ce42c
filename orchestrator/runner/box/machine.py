"""Plain facts about the box."""

from __future__ import annotations

import re
import time
from pathlib import Path


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def uptime() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def available_memory() -> int:
    return _counter("/proc/meminfo", "MemAvailable:") * 1024


def oom_kills() -> int:
    return _counter("/proc/vmstat", "oom_kill")


def _counter(path: str, name: str) -> int:
    text = Path(path).read_text() if Path(path).exists() else ""
    return int(found[1]) if (found := re.search(rf"^{name}\s+(\d+)", text, re.MULTILINE)) else 0
