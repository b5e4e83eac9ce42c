"""Examine a box from inside a detached run, where the environment is the one that jobs really get."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import time
from pathlib import Path

from orchestrator.contract.messages import RECONNECTED
from orchestrator.contract.plan import EXAMINING
from orchestrator.contract.result import Observation
from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import box_lock, checkout
from orchestrator.runner.box.gpu import kernel_log
from orchestrator.runner.box.store import Store
from orchestrator.runner.endings import Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import launcher_for
from orchestrator.runner.steps import preflight
from orchestrator.runner.workloads import WORKLOADS
from orchestrator.runner.workloads.base import Examination, Seen

_LOGIND = ("logind.conf", "logind.conf.d/*.conf")
_WAIT_FOR_RECONNECTION = 120
_WAIT_FOR_LOGIN_SHELL = 10
_ABANDONED_AFTER = 86400


def examine(attempt: LiveAttempt) -> None:
    attempt.phase(EXAMINING)
    _remove_earlier_runs(attempt.run)
    attempt.shell.advice = "correct it in targets.yaml"
    _observe(attempt, "setup", _setup)
    if attempt.environment:
        _observe(attempt, "needs", _needs)
        _observe(attempt, "identify", _identify)
        _observe(attempt, "gpu", _gpu)
        jobs = [check.job for check in attempt.run.plan.checks if check.job]
        examinations = {name: how for job in jobs for name, how in WORKLOADS[job["kind"]].examinations(job).items()}
        for name, examination in examinations.items():
            _observe(attempt, name, examination)
    _observe(attempt, "lock", _lock)
    _observe(attempt, "detaching", _detaching)


def _observe(attempt: LiveAttempt, name: str, examination: Examination) -> None:
    observations = attempt.result.observations
    try:
        for grade, detail in examination(attempt):
            observations.append(Observation(name=name, grade=grade, detail=detail))
    except Trouble as trouble:
        said = trouble.excerpt.strip().rpartition("\n")[2]
        detail = f"{trouble}. It said: {said}" if said else str(trouble)
        observations.append(Observation(name=name, grade="fail", detail=detail))


def _remove_earlier_runs(ours: RunFolder) -> None:
    examiner = ours.path.name.rpartition("-")[0]
    spent = [
        path
        for path in ours.path.parent.glob("doctor-*")
        if (path.name.startswith(examiner) or time.time_ns() - int(path.name.split("-")[-1]) > _ABANDONED_AFTER * 1e9)
        and path != ours.path
        and not RunFolder(path).is_held
    ]
    if spent:
        Store(ours.workdir).forget({path.name for path in spent})
    for path in spent:
        checkout.remove(path)


def _setup(attempt: LiveAttempt) -> Seen:
    # Reading the environment keeps no log, so it would not show what `setup` said.
    attempt.shell.output_of(":", attempt.folder / "setup.log", "a job's first command")
    attempt.read_environment()
    if attempt.target["setup"]:
        yield "pass", "runs"


def _needs(attempt: LiveAttempt) -> Seen:
    needs = attempt.target["needs"]
    unmet = list(preflight.missing_files_or_space(attempt))
    tools = preflight.missing_tools(attempt)
    for tool, problem in tools.items():
        found = _in_interactive_shell(attempt, tool)
        yield "fail", f"{problem}. Only an interactive shell finds it, in {found}" if found else problem
    for problem in unmet:
        yield "fail", problem
    if not unmet and not tools:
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
    by_model = {check.profile["model"]: check for check in attempt.run.plan.checks if check.profile}
    for model, check in by_model.items():
        if identity := preflight.identify_profile(attempt, check):
            yield "pass", f"{model}: {_brief(identity['profile'])}"


def _brief(text: str) -> str:
    return "; ".join(text.splitlines())[:200]


def _gpu(attempt: LiveAttempt) -> Seen:
    if not attempt.run.plan.checks or not attempt.target["gpu"]["probe"]:
        return
    reading = preflight.read_gpu(attempt)
    if reading:
        yield "pass", f"{reading.name} ({reading.arch}), driver {reading.driver}"
        if reading.throttled is None:
            yield "warn", f"{reading.tool} does not tell when it is hot, so a slowdown from heat would fail a PR"
        with kernel_log.follow(attempt.environment) as log:
            if not log:
                fix = "add this user to the group `adm` or `systemd-journal`"
                yield "warn", f"the kernel's log cannot be read, so a hang may last until a timeout; {fix}"
    else:
        tools = " or ".join(VENDORS[attempt.target["vendor"]].gpu_tools)
        yield "warn", f"no {tools}, so a wrong or busy GPU goes unnoticed; install it, or set `gpu: {{probe: false}}`"
    if obstacle := preflight.obstacle(attempt, reading):
        yield "warn", f"{obstacle}; a gate would wait, for at most `gpu.wait`"


def _lock(attempt: LiveAttempt) -> Seen:
    if not launcher_for(attempt.run).traits.picks_the_machine:
        holder = box_lock.holder(box_lock.path_of(attempt.target["lock"]))
        yield "pass", f"held by {holder}" if holder else "free"


def _detaching(attempt: LiveAttempt) -> Seen:
    text = "\n".join(path.read_text() for pattern in _LOGIND for path in sorted(Path("/etc/systemd").glob(pattern)))
    settings = re.findall(r"(?m)^\s*KillUserProcesses\s*=\s*(\w+)", text)
    kills = settings and settings[-1].lower() in ("yes", "true", "1", "on") and os.getuid()
    if kills and not launcher_for(attempt.run).traits.queues:
        fix = "run `loginctl enable-linger`, and set `wrap: systemd-run --user --scope`"
        yield "fail", f"systemd's KillUserProcesses ends detached jobs at logout; {fix}"
    elif attempt.shell.wait(lambda: attempt.run.signalled(RECONNECTED), _WAIT_FOR_RECONNECTION):
        yield "pass", "a job outlived the connection that started it"
    else:
        yield "fail", "the controller did not connect a second time; check the network, and run this again"
