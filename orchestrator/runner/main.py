"""The runner's verbs. Each imports only what it needs, since a box starts one for every call."""

from __future__ import annotations

import gc
import os
import sys
from pathlib import Path

from orchestrator.runner.folder import RunFolder


def main() -> None:
    gc.set_threshold(20_000)
    verb = sys.argv.pop(1)
    if verb == "bfcl":
        import runpy

        runpy.run_module("orchestrator.runner.workloads.bfcl_main", run_name="__main__")
    elif verb == "keep":
        from orchestrator.runner.supervisor import keep

        keep(RunFolder(Path(sys.argv[1])))
    elif verb == "wrap":
        from orchestrator.runner.launch import wrap

        wrap(RunFolder(Path(sys.argv[1])))
    else:
        from orchestrator.runner.rpc import answer

        answer(verb)
    # The controller is waiting, and there is nothing left to close.
    sys.stderr.flush()
    os._exit(0)
