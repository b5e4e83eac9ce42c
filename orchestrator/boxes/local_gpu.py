"""Read this machine's GPU with the runner's own probe."""

import contextlib
import os

from orchestrator.runner.box import gpu


def local_arch(vendor: str) -> str | None:
    with contextlib.suppress(gpu.ProbeError):
        if reading := gpu.probe(vendor, os.environ):
            return reading.arch
    return None
