"""Examine a box from inside a detached run, where the environment is the one that jobs really get."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from orchestrator.runner import boxlock, fitness
from orchestrator.runner.attempt import Attempt
from orchestrator.runner.result import Trouble
from orchestrator.runner.workloads.atlas import check_scorer

_LOGIND = ("logind.conf", "logind.conf.d/*.conf")


def examine(attempt: Attempt) -> None:
    """Leaves a list of [check, passed, what was seen] in the result's record."""
    attempt.read_environment()
    checks: dict[str, Callable[[Attempt], str]] = {
        "needs": _needs,
        "identify": _identify,
        "lock": _lock,
        "logout": _survives_logout,
    }
    if attempt.run.plan.gates:
        checks["gpu"] = _gpu
    if any(gate.job.get("benchmark") == "bfcl-subset" for gate in attempt.run.plan.gates):
        checks["scorer"] = lambda _: "imports" if check_scorer(attempt) else "none yet; checked when Atlas installs it"
    findings = []
    for name, check in checks.items():
        try:
            findings.append((name, True, check(attempt)))
        except Trouble as trouble:
            findings.append((name, False, " ".join([str(trouble), *trouble.excerpt.splitlines()[-1:]])))
    attempt.result.record = json.dumps(findings)


def _needs(attempt: Attempt) -> str:
    if unmet := list(fitness.unmet_needs(attempt)):
        raise Trouble(". ".join(unmet))
    needs = attempt.target["needs"]
    return ", ".join([*needs["tools"], *needs["files"], f"{needs['disk'] / 1e9:g} GB of disk"])


def _identify(attempt: Attempt) -> str:
    toolchain = fitness.identify_toolchain(attempt)
    for gate in attempt.run.plan.gates:
        fitness.identify_profile(attempt, gate)
    return toolchain["toolchain"].partition("\n")[0] or "prints nothing, so a new compiler would go unnoticed"


def _lock(attempt: Attempt) -> str:
    if attempt.target["launcher"] == "slurm":
        return "Slurm does the queueing"
    holder = boxlock.holder(Path(attempt.target["lock"]).expanduser())
    return f"held by {holder}" if holder else "free"


def _gpu(attempt: Attempt) -> str:
    if not attempt.target["gpu"]["probe"]:
        return "not probed, as configured"
    reading = fitness.read_gpu(attempt)
    if not reading:
        raise Trouble(
            "no nvidia-smi, amd-smi or rocm-smi on the PATH that jobs get; add it, or set `gpu: {probe: false}`"
        )
    return f"{reading.name} ({reading.arch}), driver {reading.driver}; {fitness.obstacle(attempt, reading) or 'idle'}"


def _survives_logout(attempt: Attempt) -> str:
    text = "\n".join(path.read_text() for pattern in _LOGIND for path in sorted(Path("/etc/systemd").glob(pattern)))
    kills = re.findall(r"^\s*KillUserProcesses\s*=\s*(\w+)", text, re.MULTILINE)[-1:] in (
        ["yes"],
        ["true"],
        ["1"],
        ["on"],
    )
    if kills and os.getuid() and not attempt.target["wrap"] and attempt.target["launcher"] == "direct":
        fix = "run `loginctl enable-linger`, and set `wrap: systemd-run --user --scope`"
        raise Trouble(f"systemd's KillUserProcesses ends detached jobs at logout; {fix}")
    return "a detached job outlived its connection"
