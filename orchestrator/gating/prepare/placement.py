"""Spread a target's checks over its pool of boxes."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy.orm import Session

from orchestrator.boxes.box import BoxError, box_of
from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.columns import RunState
from orchestrator.gating.prepare.planned_step import PlannedStep
from orchestrator.schema.settings import Settings

_A_RUN_AHEAD = 1e7
_OPEN = (RunState.PENDING, RunState.SENT, RunState.STARTED, RunState.LOST)


def place(session: Session, settings: Settings, target: str, checks: list[PlannedStep]) -> dict[str, list[PlannedStep]]:
    """The checks that each host runs. One host is named even when there is only a build."""
    hosts = settings.targets[target].host
    load = _queues(session, settings, target) if len(hosts) > 1 else {}
    load = load or {hosts[0]: 0.0}
    placed: dict[str, list[PlannedStep]] = {}
    for step in sorted(checks, key=lambda step: (not _speed_host(step), bool(step.likely_reused), -step.seconds)):
        # A result that is only looked up is not worth a build on another box.
        choices = placed if step.likely_reused and placed else load
        host = wanted if (wanted := _speed_host(step)) in load else min(choices, key=load.__getitem__)
        placed.setdefault(host, []).append(step)
        load[host] += 0 if step.likely_reused else step.seconds
    return placed or {min(load, key=load.__getitem__): []}


def _speed_host(step: PlannedStep) -> str:
    reference = step.reference.stored
    return reference.host if reference and limits.speed_metrics(step.spec.expect) and not step.likely_reused else ""


def _queues(session: Session, settings: Settings, target: str) -> dict[str, float]:
    """For each box that answers, how much is ahead of a new run."""
    facts = settings.targets[target]

    def is_held(host: str) -> bool | None:
        try:
            return bool(box_of(settings, target, host).lock_holder(facts.lock))
        except BoxError:
            return None

    with ThreadPoolExecutor(len(facts.host)) as pool:
        answers = dict(zip(facts.host, pool.map(is_held, facts.host), strict=True))
    ours = {
        host: sum(len(queries.recent_runs(session, host, facts.workdir, state)) for state in _OPEN)
        for host in facts.host
    }
    return {host: max(held, ours[host]) * _A_RUN_AHEAD for host, held in answers.items() if held is not None}
