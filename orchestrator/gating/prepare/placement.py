"""Spread a target's gates over its pool of boxes."""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy.orm import Session

from orchestrator.boxes.box import Box, BoxError
from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.gating.prepare.planned_step import PlannedStep
from orchestrator.schema.settings import Settings

_A_RUN_AHEAD = 1e7


def box_of(settings: Settings, target: str, host: str) -> Box:
    return Box(host, settings.targets[target].workdir, settings.targets[target].python, settings.ssh_config)


def place(session: Session, settings: Settings, target: str, gates: list[PlannedStep]) -> dict[str, list[PlannedStep]]:
    """At least one host, even with no gates."""
    hosts = settings.targets[target].host
    load = _queues(session, settings, target) if len(hosts) > 1 else {}
    load = load or {hosts[0]: 0.0}
    placed: dict[str, list[PlannedStep]] = {}
    for task in sorted(gates, key=lambda task: (not _speed_host(task), bool(task.likely_reused), -task.seconds)):
        # A result that is only looked up is not worth a build on another box.
        choices = placed if task.likely_reused and placed else load
        host = wanted if (wanted := _speed_host(task)) in load else min(choices, key=load.__getitem__)
        placed.setdefault(host, []).append(task)
        load[host] += 0 if task.likely_reused else task.seconds
    return placed or {min(load, key=load.__getitem__): []}


def _speed_host(task: PlannedStep) -> str:
    reference = task.reference.stored
    return reference.host if reference and limits.speed_metrics(task.subject.expect) and not task.likely_reused else ""


def _queues(session: Session, settings: Settings, target: str) -> dict[str, float]:
    """For each box that answers, how much is ahead of a new run."""
    facts = settings.targets[target]

    def is_held(host: str) -> bool | None:
        try:
            return bool(box_of(settings, target, host).ask("look", {"lock": facts.lock})[0]["holder"])
        except BoxError:
            return None

    with ThreadPoolExecutor(len(facts.host)) as pool:
        answers = dict(zip(facts.host, pool.map(is_held, facts.host), strict=True))
    ours = {
        host: sum(
            len(queries.recent_runs(session, host, facts.workdir, state)) for state in ("pending", "sent", "started")
        )
        for host in facts.host
    }
    return {host: max(held, ours[host]) * _A_RUN_AHEAD for host, held in answers.items() if held is not None}
