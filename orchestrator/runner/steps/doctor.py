"""Examine a box from inside a detached run, where the environment is the one that jobs really get."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from orchestrator.contract.result import Trouble
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import box_lock, checkout
from orchestrator.runner.box.store import Store
from orchestrator.runner.folder import RunFolder, Signal
from orchestrator.runner.steps import preflight
from orchestrator.runner.tidy import is_held
from orchestrator.runner.workloads.atlas import check_scorer

EXAMINING = "examining"
RECONNECTED: Signal = "skip"
"""Sent over the controller's second connection. A run that sees it has outlived the first."""

_LOGIND = ("logind.conf", "logind.conf.d/*.conf")
_WAIT_FOR_RECONNECTION = 120
_WAIT_FOR_LOGIN_SHELL = 10
_ABANDONED_AFTER = 86400

Seen = Iterator[tuple[str, str]]
"""Each a status (pass, warn or fail) and what was seen."""


def run_name(examiner: str) -> str:
    """Not named like a gate's run, so that it displaces none. An examiner has one run at a time."""
    return f"doctor-{examiner}-{time.time_ns()}"


def examine(attempt: LiveAttempt) -> None:
    """Leaves a list of [check, status, what was seen] in the result's record."""
    attempt.phase(EXAMINING)
    _remove_earlier_runs(attempt.run)
    findings = _checked("setup", _setup, attempt)
    checks: dict[str, Callable[[LiveAttempt], Seen]] = {}
    if attempt.environment:
        checks = {"needs": _needs, "identify": _identify, "gpu": _gpu, "scorer": _scorer}
    for name, check in {**checks, "lock": _lock, "detaching": _detaching}.items():
        findings += _checked(name, check, attempt)
    attempt.result.record = json.dumps(findings)


def _checked(name: str, check: Callable[[LiveAttempt], Seen], attempt: LiveAttempt) -> list[tuple[str, str, str]]:
    findings = []
    try:
        for status, text in check(attempt):
            findings.append((name, status, text))
    except Trouble as trouble:
        cause = str(trouble).replace("`train doctor` checks it", "correct it in targets.yaml")
        said = "".join(f". It said: {line}" for line in trouble.excerpt.strip().splitlines()[-1:])
        findings.append((name, "fail", cause + said))
    return findings


def _remove_earlier_runs(ours: RunFolder) -> None:
    examiner = ours.path.name.rpartition("-")[0]
    spent = [
        path
        for path in ours.path.parent.glob("doctor-*")
        if (path.name.startswith(examiner) or time.time_ns() - int(path.name.split("-")[-1]) > _ABANDONED_AFTER * 1e9)
        and path != ours.path
        and not is_held(RunFolder(path))
    ]
    if spent:
        Store(ours.workdir).forget({path.name for path in spent})
    for path in spent:
        checkout.remove(path)


def _setup(attempt: LiveAttempt) -> Seen:
    # GpuReading the environment keeps no log, so it would not show what `setup` said.
    attempt.shell.output_of(":", attempt.folder / "setup.log", "a job's first command")
    attempt.read_environment()
    if attempt.target["setup"]:
        yield "pass", "runs"


def _needs(attempt: LiveAttempt) -> Seen:
    needs = attempt.target["needs"]
    unmet = list(preflight.unmet_needs(attempt))
    for problem in unmet:
        tool = next((tool for tool in needs["tools"] if problem.startswith(f"`{tool}`")), None)
        if found := tool and _in_interactive_shell(attempt, tool):
            problem += f". Only an interactive shell finds it, in {found}"
        yield "fail", problem
    if not unmet:
        free = shutil.disk_usage(attempt.folder).free
        yield "pass", ", ".join([*needs["tools"], *needs["files"], f"{free / 1e9:.1f} GB of free disk"])


def _in_interactive_shell(attempt: LiveAttempt, tool: str) -> str | None:
    """The folder that holds the tool, for a person who logs in."""
    ask = shlex.quote(f"command -v {shlex.quote(tool)}")
    command = f'for how in -ic -lic; do "${{SHELL:-bash}}" $how {ask} || :; done'
    process = attempt.shell.start(command, Path(os.devnull), capture=True)
    attempt.shell.wait(lambda: process.code is not None, _WAIT_FOR_LOGIN_SHELL)
    attempt.shell.drain()
    found = re.search(rf"(?m)^(/.*)/{re.escape(tool)}$", process.stdout.decode(errors="replace"))
    return found[1] if found else None


def _identify(attempt: LiveAttempt) -> Seen:
    if toolchain := preflight.identify_toolchain(attempt)["toolchain"]:
        yield "pass", _brief(toolchain)
    else:
        yield "warn", "no compiler is named, so results would be reused after an upgrade; set `identify`"
    for model, gate in {gate.profile["model"]: gate for gate in attempt.run.plan.gates if gate.profile}.items():
        if identity := preflight.identify_profile(attempt, gate):
            yield "pass", f"{model}: {_brief(identity['profile'])}"


def _brief(text: str) -> str:
    return "; ".join(text.splitlines())[:200]


def _gpu(attempt: LiveAttempt) -> Seen:
    if not attempt.run.plan.gates or not attempt.target["gpu"]["probe"]:
        return
    reading = preflight.read_gpu(attempt)
    if reading:
        yield "pass", f"{reading.name} ({reading.arch}), driver {reading.driver}"
    else:
        tools = "nvidia-smi" if attempt.target["vendor"] == "nvidia" else "amd-smi or rocm-smi"
        yield "warn", f"no {tools}, so a wrong or busy GPU goes unnoticed; install it, or set `gpu: {{probe: false}}`"
    if obstacle := preflight.obstacle(attempt, reading):
        yield "warn", f"{obstacle}; a gate would wait, for at most `gpu.wait`"


def _scorer(attempt: LiveAttempt) -> Seen:
    if not any(gate.job.get("benchmark") == "bfcl-subset" for gate in attempt.run.plan.gates):
        return
    if check_scorer(attempt):
        yield "pass", "Atlas's BFCL scorer imports"
    else:
        yield "pass", "Atlas has installed no BFCL scorer yet; a gate checks it as the first samples run"


def _lock(attempt: LiveAttempt) -> Seen:
    if attempt.target["launcher"] != "slurm":
        holder = box_lock.holder(box_lock.path_of(attempt.target["lock"]))
        yield "pass", f"held by {holder}" if holder else "free"


def _detaching(attempt: LiveAttempt) -> Seen:
    text = "\n".join(path.read_text() for pattern in _LOGIND for path in sorted(Path("/etc/systemd").glob(pattern)))
    settings = re.findall(r"(?m)^\s*KillUserProcesses\s*=\s*(\w+)", text)
    kills = settings and settings[-1].lower() in ("yes", "true", "1", "on") and os.getuid()
    if kills and not attempt.target["wrap"] and attempt.target["launcher"] == "direct":
        fix = "run `loginctl enable-linger`, and set `wrap: systemd-run --user --scope`"
        yield "fail", f"systemd's KillUserProcesses ends detached jobs at logout; {fix}"
    elif attempt.shell.wait(lambda: attempt.run.signalled(RECONNECTED), _WAIT_FOR_RECONNECTION):
        yield "pass", "a job outlived the connection that started it"
    else:
        yield "fail", "the controller did not connect a second time; check the network, and run this again"
