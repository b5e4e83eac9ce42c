"""The newest results of each target and job, in like-for-like series. The work does not grow with the store."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute, Session, joinedload

from orchestrator.commands.history.results import StoredResult, described, drift, unlike
from orchestrator.contract import limits
from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Drift
from orchestrator.evidence.models import UNKNOWN_HOST, Attempt, Cell
from orchestrator.schema.yamlfile import nearest

_BARS = "▁▂▃▄▅▆▇█"
_MOST_TRENDS = 4


class Trend(TypedDict):
    metric: str
    host: str | None
    values: list[float]
    sparkline: str
    best: float | None


class Series(TypedDict):
    target: str
    job: str | None
    profile: str | None
    model: str | None
    expect: limits.Expect
    results: list[StoredResult]
    trends: list[Trend]
    drift: list[Drift]
    unlike: list[str]
    more: bool


class History(TypedDict):
    limit: int
    series: list[Series]


def history(session: Session, targets: list[str], job: str | None, limit: int) -> History:
    stored = {
        target: jobs
        for target in _distinct(session, Attempt.target)
        if (jobs := list(_distinct(session, Attempt.job, Attempt.target == target)))
    }
    for target in targets:
        if target not in stored:
            raise UsageError(f"No result is stored for the target `{target}`.{_hint(target, set(stored))}")
    pairs = [(target, name) for target in stored if target in targets or not targets for name in stored[target]]
    if job and job not in (names := {name for _, name in pairs}):
        raise UsageError(f"No result is stored for the job `{job}`.{_hint(job, names)}")
    return {
        "limit": limit,
        "series": [
            series
            for target, name in pairs
            if job in (None, name)
            for series in _series_of(session, target, name, limit)
        ],
    }


def sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values)
    top = len(_BARS) - 1
    return "".join(_BARS[round((value - low) / span * top) if span else top // 2] for value in values)


def _hint(name: str, stored: set[str]) -> str:
    return f" {nearest(name, stored)}" if stored else " Run `train gate STACK` or `train import` first."


def _distinct(session: Session, column: InstrumentedAttribute[Any], *where: ColumnElement[bool]) -> Iterator[str]:
    """Hops through the index, where DISTINCT would read all of it."""
    value = ""
    while value := session.scalar(select(func.min(column)).where(column > value, *where)):
        yield value


def _series_of(session: Session, target: str, job: str, limit: int) -> list[Series]:
    query = select(Attempt).where(Attempt.target == target, Attempt.job == job).options(joinedload(Attempt.run))
    newest = session.scalars(query.order_by(Attempt.created.desc(), Attempt.id.desc()).limit(limit + 1)).all()
    cells = _last_words(session, newest[:limit])
    grouped: dict[str, list[Attempt]] = {}
    for attempt in newest[:limit]:
        grouped.setdefault(attempt.series, []).append(attempt)
    # What train measures itself is what the other series are described against.
    groups = sorted(grouped.values(), key=lambda attempts: all(attempt.imported for attempt in attempts))
    return [_series(session, attempts[::-1], cells, groups[0][0], len(newest) > limit) for attempts in groups]


def _last_words(session: Session, attempts: Sequence[Attempt]) -> dict[int | None, Cell]:
    """Where each result was last judged or linked: one that failed and passed under wider limits is accepted."""
    said = select(Cell.id).where(
        Cell.attempt_id == Attempt.id, Cell.role != "reference", Cell.status.in_(("pass", "fail", "imported"))
    )
    last = said.order_by(Cell.id.desc()).limit(1).correlate(Attempt).scalar_subquery()
    ids = session.scalars(select(last).where(Attempt.id.in_([attempt.id for attempt in attempts]))).all()
    return {cell.attempt_id: cell for cell in session.scalars(select(Cell).where(Cell.id.in_(ids)))}


def _series(
    session: Session, attempts: list[Attempt], cells: dict[int | None, Cell], first: Attempt, more: bool
) -> Series:
    last = attempts[-1]
    rules = session.scalar(select(Cell.rules).where(Cell.series == last.series).order_by(Cell.id.desc()).limit(1))
    expect = rules.get("expect", {}) if rules else {}
    results = [described(attempt, cells.get(attempt.id), expect) for attempt in attempts]
    accepted = [attempt for attempt, result in zip(attempts, results, strict=True) if is_accepted(result)]
    return {
        "target": last.target,
        "job": last.job,
        "profile": last.profile,
        "model": last.conditions.get("profile.model"),
        "expect": expect,
        "results": results,
        "trends": [
            trend for metric in _followed(accepted, expect) for trend in _trends(session, accepted, metric, expect)
        ],
        "drift": drift(session, accepted[-1], expect) if accepted else [],
        "unlike": unlike(last.conditions, first.conditions),
        "more": more,
    }


def is_accepted(result: StoredResult) -> bool:
    """A rejected stack never landed, so its score is no part of the trend."""
    return bool(result["whole"]) and result["status"] != "fail"


def _followed(attempts: list[Attempt], expect: limits.Expect) -> list[str]:
    """Those held against a reference; then those with a bound, or else any, that have moved."""
    relative = limits.relative_metrics(expect)
    judged = [name for name in expect if expect[name].keys() - {"equals"}]
    others = judged or (list(attempts[-1].result.metrics) if attempts else [])
    moved = [name for name in others if len({attempt.result.metrics.get(name) for attempt in attempts}) > 1]
    return list(dict.fromkeys(relative + moved))[:_MOST_TRENDS]


def _trends(session: Session, attempts: list[Attempt], metric: str, expect: limits.Expect) -> Iterator[Trend]:
    """A speed has one trend for each host."""
    is_speed = metric in limits.speed_metrics(expect)
    by_host: dict[str | None, list[float]] = {}
    for attempt in attempts:
        if metric in attempt.result.metrics and not (is_speed and attempt.host == UNKNOWN_HOST):
            by_host.setdefault(attempt.host if is_speed else None, []).append(attempt.result.metrics[metric])
    for host, values in by_host.items():
        best = None
        if metric in limits.relative_metrics(expect):
            best = queries.best(session, attempts[0].series, metric, "max_drop" in expect[metric], host)
        yield {
            "metric": metric,
            "host": host,
            "values": values,
            "sparkline": sparkline(values),
            "best": best.result.metrics[metric] if best else None,
        }
