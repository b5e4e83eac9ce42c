"""Stored results that are no control, and can support a pass where a control would take hours."""

from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.evidence.models import Attempt
from orchestrator.gating.prepare.earlier import Earlier
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.plan.step_spec import StepSpec, stored_check_spec
from orchestrator.source.stack.model import Stack


class Support(NamedTuple):
    attempt: Attempt
    spec: str
    how: str


def supports(results: StoredResults, earlier: Earlier, spec: StepSpec, base: Stack) -> Iterator[Support]:
    """Nearest first. Another job counts if it sends the same requests, though with another client and order."""
    config, requests = results.planner.config, spec.job.requests() if spec.job else None
    names = [name for name, job in config.jobs.items() if requests and job.requests() == requests]
    others = [
        stored_check_spec(config, spec.target, name, spec.profile_name, {}) for name in names if name != spec.job_name
    ]
    for other in others:
        for attempt in results.sure(results.planner.source_key(other, base.tree), base.tree)[:1]:
            if attempt.samples:
                yield Support(attempt, base.spec, f"its result of {other.job_name}")
    for state in earlier.passes(spec):
        if state.attempt.series == spec.series:
            yield Support(state.attempt, state.cell.spec, state.how)
    for other in others:
        for state in earlier.passes(other):
            if state.attempt.series == other.series and state.attempt.samples:
                yield Support(state.attempt, state.cell.spec, f"{state.how}, by {other.job_name}")
