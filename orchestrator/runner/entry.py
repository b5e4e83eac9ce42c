"""How the runner is started. On a box it is a folder that holds this package and a `__main__.py` that calls `main`."""

from __future__ import annotations

import sys
from pathlib import Path

from orchestrator.contract.messages import PYTHON_OPTIONS

HOME = Path(__file__).parents[2]
# Under sshd, a plain `bash -c` reads ~/.bashrc, which may print anything.
BASH = ("bash", "--norc", "-c")


def supervisor_command(run: Path) -> list[str]:
    return [sys.executable, PYTHON_OPTIONS, str(HOME), "supervise", str(run)]


def module_command(module: str, *arguments: str) -> list[str]:
    """Runs the `main` of one of the runner's modules."""
    return [sys.executable, PYTHON_OPTIONS, str(HOME), "module", module, *arguments]
