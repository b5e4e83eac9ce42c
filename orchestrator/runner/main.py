"""The runner's verbs. Each imports only what it needs, since a box starts one for every call."""

from __future__ import annotations

import gc
import os
import sys
from pathlib import Path


def main() -> None:
    gc.set_threshold(20_000)
    verb = sys.argv.pop(1)
    if verb == "module":
        import importlib

        importlib.import_module(sys.argv.pop(1)).main()
    elif verb == "supervise":
        from orchestrator.runner.folder import RunFolder
        from orchestrator.runner.supervisor import supervise

        supervise(RunFolder(Path(sys.argv[1])))
    else:
        from orchestrator.runner.rpc import answer

        answer()
    # The controller is waiting, and there is nothing left to close.
    sys.stderr.flush()
    os._exit(0)
