"""Run one check: wait for the GPU, serve, measure, and stop."""

from __future__ import annotations

import contextlib
from typing import Any

from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import gpu
from orchestrator.runner.endings import Ended, Failed, Trouble
from orchestrator.runner.serving.model_server import ModelServer, is_out_of_memory
from orchestrator.runner.steps import preflight
from orchestrator.runner.steps.build import hashes
from orchestrator.runner.workloads import WORKLOADS
from orchestrator.runner.workloads.base import Workload


def measure(attempt: LiveAttempt) -> None:
    attempt.read_environment()
    assert attempt.step.job
    workload = WORKLOADS[attempt.step.job["kind"]](attempt)
    workload.prepare()
    before = preflight.wait_until_free(attempt)
    globs = [artifact["glob"] for artifact in attempt.target["build"]["artifacts"]]
    if hashes(attempt.shell.checkout, globs) != attempt.result.artifacts:
        raise Trouble("the build's artifacts changed before this gate; an earlier gate must not rebuild or edit them")
    with attempt.shell.guarded(lambda: preflight.guard_memory(attempt)):
        if not attempt.step.profile:
            workload.run()
            _record_throttling(attempt, before)
            return
        server = ModelServer(attempt, attempt.step.profile)
        try:
            _measure_served(attempt, server, workload)
            _record_throttling(attempt, before)
            attempt.save()
        except Ended as ended:
            workload.interrupt()
            attempt.save(_unless_crowded(attempt, server.explain(ended)) if isinstance(ended, Failed) else ended)
        finally:
            server.stop()


def _measure_served(attempt: LiveAttempt, server: ModelServer, workload: Workload[Any]) -> None:
    with attempt.shell.guarded(server.check):
        server.wait_until_ready()
        server.smoke_test(workload.needs_tool_calls)
        workload.run()
        server.settle()


def _record_throttling(attempt: LiveAttempt, before: gpu.GpuReading | None) -> None:
    # A probe that fails now must not cost the hours just spent.
    with contextlib.suppress(Trouble):
        attempt.result.throttled = preflight.was_throttled(before, preflight.read_gpu(attempt))


def _unless_crowded(attempt: LiveAttempt, ended: Ended) -> Ended:
    with contextlib.suppress(Trouble):
        if is_out_of_memory(ended) and (others := preflight.strangers(attempt, preflight.read_gpu(attempt))):
            return Trouble(f"the GPU ran out of memory after {others[0]} joined it", ended.excerpt, retry=True)
    return ended
