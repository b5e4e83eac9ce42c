"""Run one check: wait for the GPU, serve, measure, and stop."""

from __future__ import annotations

import contextlib
import os
import time
from functools import partial
from typing import Any

from orchestrator.contract.settings import ProfileSettings
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import gpu, outside, processes
from orchestrator.runner.box.gpu.hangs import HangWatch
from orchestrator.runner.endings import Ended, Failed, Outlasted, Trouble
from orchestrator.runner.serving.model_server import ModelServer, is_out_of_memory
from orchestrator.runner.steps import gpu_watch, preflight
from orchestrator.runner.steps.job_reads import JobReads
from orchestrator.runner.steps.outputs import Outputs, hashes
from orchestrator.runner.workloads import WORKLOADS
from orchestrator.runner.workloads.base import Workload


def measure(attempt: LiveAttempt, outputs: Outputs) -> None:
    assert attempt.step.job
    attempt.read_environment()
    workload = WORKLOADS[attempt.step.job["kind"]](attempt)
    workload.prepare()
    before = preflight.wait_until_free(attempt)
    globs = [artifact["glob"] for artifact in attempt.target["build"]["artifacts"]]
    if hashes(attempt.shell.checkout, globs) != attempt.result.artifacts:
        raise Trouble("the build's artifacts changed before this gate; an earlier gate must not rebuild or edit them")
    _record_model(attempt)
    attempt.before_saving = JobReads(attempt, outputs).record
    with (
        attempt.shell.guarded(partial(preflight.guard_memory, attempt)),
        attempt.shell.guarded(partial(_stop_once_outlasted, attempt.step.outlast, time.monotonic())),
        gpu_watch.for_hangs(attempt, before) as hangs,
    ):
        if attempt.step.profile:
            _measure_served(attempt, attempt.step.profile, workload, before, hangs)
        else:
            _measure_alone(attempt, workload, before, hangs)


def _measure_alone(
    attempt: LiveAttempt, workload: Workload[Any], before: gpu.GpuReading | None, hangs: HangWatch
) -> None:
    try:
        with gpu_watch.for_throttling(attempt, before):
            workload.run()
            hangs.check()
    except Failed as failed:
        raise hangs.explain(failed) from None


def _measure_served(
    attempt: LiveAttempt,
    profile: ProfileSettings,
    workload: Workload[Any],
    before: gpu.GpuReading | None,
    hangs: HangWatch,
) -> None:
    server = ModelServer(attempt, profile)
    try:
        with attempt.shell.guarded(server.check):
            server.wait_until_ready()
            server.smoke_test(workload.needs_tool_calls)
            _record_libraries(attempt)
            serving = gpu_watch.read(attempt)
            gpu_watch.require_server_on_gpu(attempt, profile, before, serving, server.says_it_is_on_the_gpu)
            with gpu_watch.for_throttling(attempt, serving or before):
                workload.run()
                server.settle()
        attempt.save()
    except Failed as failed:
        workload.interrupt()
        attempt.save(_unless_crowded(attempt, hangs.explain(server.explain(failed))))
    except Ended as ended:
        workload.interrupt()
        attempt.save(ended)
    finally:
        server.stop()


def _stop_once_outlasted(enough: float | None, began: float) -> None:
    if enough and time.monotonic() - began > enough:
        raise Outlasted(f"it ran for {enough:.0f} s without failing")


def _record_model(attempt: LiveAttempt) -> None:
    """A profile's own `identify` says what its checkpoint is. Without one, the files' sizes and times do."""
    profile = attempt.step.profile
    if profile and profile["identify"]:
        return
    needed = map(os.path.expanduser, attempt.target["needs"]["files"])
    paths = [path for path in needed if os.path.isabs(path)]
    if profile:
        paths += outside.model_paths(profile["model"], attempt.environment)
    attempt.result.outside |= outside.fingerprints(paths)


def _record_libraries(attempt: LiveAttempt) -> None:
    servers = processes.started_by(attempt.run.path, attempt.supervisor)
    attempt.result.outside |= outside.fingerprints(outside.libraries_of(servers, attempt.run.workdir))


def _unless_crowded(attempt: LiveAttempt, ended: Ended) -> Ended:
    with contextlib.suppress(Trouble):
        if is_out_of_memory(ended) and (others := preflight.strangers(attempt, preflight.read_gpu(attempt))):
            return Trouble(f"the GPU ran out of memory after {others[0]} joined it", ended.excerpt, retry=True)
    return ended
