"""Run one gate: wait for the GPU, serve, measure, and stop."""

from __future__ import annotations

import contextlib

from orchestrator.runner import fitness, gpu
from orchestrator.runner.attempt import Attempt
from orchestrator.runner.build import hashes
from orchestrator.runner.result import Ended, Failed, Trouble
from orchestrator.runner.server import Server, is_out_of_memory
from orchestrator.runner.workloads import KINDS
from orchestrator.runner.workloads.base import Workload


def measure(attempt: Attempt) -> None:
    attempt.read_environment()
    workload = KINDS[attempt.step.job["kind"]](attempt)
    workload.prepare()
    before = fitness.wait_until_free(attempt)
    if (
        hashes(attempt.shell.checkout, [a["glob"] for a in attempt.target["build"]["artifacts"]])
        != attempt.result.artifacts
    ):
        raise Trouble("the build's artifacts changed before this gate; an earlier gate must not rebuild or edit them")
    with attempt.shell.guarded(lambda: fitness.guard_memory(attempt)):
        if not attempt.step.profile:
            workload.run()
            _record_throttling(attempt, before)
            return
        server = Server(attempt, attempt.step.profile)
        try:
            _measure_served(attempt, server, workload)
            _record_throttling(attempt, before)
            attempt.save()
        except Ended as ended:
            workload.interrupt()
            attempt.save(_unless_crowded(attempt, server.explain(ended)) if isinstance(ended, Failed) else ended)
        finally:
            server.stop()


def _measure_served(attempt: Attempt, server: Server, workload: Workload) -> None:
    with attempt.shell.guarded(server.check):
        server.wait_until_ready()
        server.smoke_test(workload.needs_tool_calls)
        workload.run()
        server.settle()


def _record_throttling(attempt: Attempt, before: gpu.Reading | None) -> None:
    # A probe that fails now must not cost the hours just spent.
    with contextlib.suppress(Trouble):
        attempt.result.throttled = fitness.was_throttled(before, fitness.read_gpu(attempt))


def _unless_crowded(attempt: Attempt, ended: Ended) -> Ended:
    with contextlib.suppress(Trouble):
        if is_out_of_memory(ended) and (others := fitness.strangers(attempt, fitness.read_gpu(attempt))):
            return Trouble(f"the GPU ran out of memory after {others[0]} joined it", ended.excerpt, retry=True)
    return ended
