"""How the runner is started. On a box it is a folder that holds this package and a `__main__.py` that calls `main`."""

from __future__ import annotations

import sys
from pathlib import Path

HOME = Path(__file__).parents[2]
PYTHON_OPTIONS = "-ES"
MESSAGE_MARK = "@train "
# Under sshd, a plain `bash -c` reads ~/.bashrc, which may print anything.
BASH = ("bash", "--norc", "-c")


def runner_command(*arguments: str) -> list[str]:
    return [sys.executable, PYTHON_OPTIONS, str(HOME), *arguments]
