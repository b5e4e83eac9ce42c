"""The questions that train asks of its evidence. Each is answered from an index."""

import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from orchestrator.contract import limits
from orchestrator.contract.result import Result
from orchestrator.errors import UsageError
from orchestrator.evidence.columns import RunState
from orchestrator.evidence.models import Attempt, Cell, Gate, Run, Score
from orchestrator.source.git import CommitId

_CONCLUSIVE = ("measured", "failed")
_RECENT = 200


def new_attempt(cell: Cell, result: Result, name: str, host: str, imported: str | None = None) -> Attempt:
    """The attempt that was made for this cell."""
    whole = result.outcome == "measured" and not result.stopped
    scores = []
    if whole and (imported or limits.counts_are_exact(result.metrics, cell.expect)):
        scores = [Score(metric=metric, series=cell.series, value=value) for metric, value in result.metrics.items()]
    return Attempt(
        run_id=cell.run_id,
        name=name,
        imported=imported,
        created=result.started,
        spec=cell.spec,
        target=cell.target,
        host=host,
        job=cell.job,
        profile=cell.profile,
        series=cell.series,
        conditions=cell.conditions,
        source_key=cell.source_key,
        kernel_free_key=cell.kernel_free_key or "",
        outcome=result.outcome,
        whole=whole,
        stopped_against=cell.reference_id if result.stopped else None,
        result=replace(result, samples=None, record=None),
        samples=result.samples,
        record=result.record,
        scores=scores,
    )


def gate_by_id(session: Session, gate_id: int | None) -> Gate:
    """The latest when no id is given."""
    query = select(Gate).order_by(Gate.id.desc()).limit(1)
    gate = session.scalar(query.where(Gate.id == gate_id) if gate_id is not None else query)
    if gate is None:
        missing = f"There is no gate {gate_id}. `train status` shows the latest."
        raise UsageError("No gate has run yet. Start one with `train gate STACK`." if gate_id is None else missing)
    return gate


def open_gates(session: Session) -> Sequence[Gate]:
    return session.scalars(select(Gate).where(Gate.finished.is_(None)).order_by(Gate.id)).all()


def recent_gates(session: Session) -> Sequence[Gate]:
    return session.scalars(select(Gate).order_by(Gate.id.desc()).limit(6)).all()


def latest_gate(session: Session, identity: str) -> Gate | None:
    return session.scalar(select(Gate).where(Gate.identity == identity).order_by(Gate.id.desc()).limit(1))


def recent_runs(session: Session, host: str, workdir: str, state: RunState) -> Sequence[Run]:
    on_box = select(Run).where(Run.host == host, Run.workdir == workdir, Run.state == state)
    return session.scalars(on_box.order_by(Run.id.desc()).limit(30)).all()


def reusable(session: Session, source_key: str, kernel_free_key: str) -> list[tuple[str, Attempt]]:
    """Full keys that have a verdict, oldest attempt first."""
    usable = (Attempt.outcome.in_(_CONCLUSIVE), Attempt.imported.is_(None))
    by_sources = select(Cell.key, Attempt).join(Cell.attempt).where(Cell.source_key == source_key, *usable)
    rows = session.execute(by_sources.order_by(Cell.id.desc()).limit(_RECENT))
    found = [(key, attempt) for key, attempt in rows if key]
    by_objects = select(Attempt).where(Attempt.kernel_free_key == kernel_free_key, *usable)
    same_but_for_kernels = (
        session.scalars(by_objects.order_by(Attempt.id.desc()).limit(_RECENT)).all() if kernel_free_key else []
    )
    for attempt in same_but_for_kernels:
        if objects_key := attempt.result.objects_key:
            # A later attempt at the same objects also answers the sources that were linked to an earlier one.
            linked = {key for key, earlier in found if earlier.result.objects_key == objects_key}
            found += [(key, attempt) for key in linked | {objects_key}]
    return sorted(found, key=lambda pair: pair[1].order)


def whole_result(session: Session, source_key: str) -> Attempt | None:
    query = (
        select(Attempt).join(Cell, Cell.attempt_id == Attempt.id).where(Cell.source_key == source_key, Attempt.whole)
    )
    return session.scalar(
        query.order_by(Attempt.imported.is_not(None), Attempt.run_id.desc(), Attempt.id.desc()).limit(1)
    )


def judged_cells(session: Session, source_key: str) -> Sequence[Cell]:
    query = select(Cell).where(
        Cell.source_key == source_key, Cell.role == "candidate", Cell.status.in_(("pass", "fail"))
    )
    return session.scalars(query.order_by(Cell.id.desc()).limit(20)).all()


class EarlierPass(NamedTuple):
    attempt_id: int
    spec: str
    base: CommitId
    commit: CommitId
    tree: str
    source_key: str


def recent_passes(session: Session, series: str) -> list[EarlierPass]:
    columns = select(Cell.attempt_id, Cell.spec, Cell.base, Cell.commit, Cell.tree, Cell.source_key)
    query = columns.join(Cell.attempt).where(Cell.series == series, Cell.status == "pass", Attempt.whole)
    return [EarlierPass._make(row) for row in session.execute(query.order_by(Cell.id.desc()).limit(1000))]


def newest_import(session: Session, series: str) -> Attempt | None:
    query = (
        select(Attempt)
        .join(Cell, Cell.attempt_id == Attempt.id)
        .where(Cell.series == series, Cell.status == "imported")
    )
    return session.scalar(query.where(Attempt.whole).order_by(Attempt.created.desc(), Attempt.id.desc()).limit(1))


def newest_unlike(session: Session, target: str, job: str | None, series: str, leave_out: set[str]) -> Attempt | None:
    """The job's latest whole result outside the profiles in `leave_out`, if it was measured under other conditions."""
    query = select(Attempt).where(Attempt.target == target, Attempt.job == job, Attempt.whole)
    query = query.where(Attempt.profile.not_in(leave_out)) if leave_out else query
    newest = session.scalar(query.order_by(Attempt.id.desc()).limit(1))
    return newest if newest and newest.series != series else None


def attempts_at(session: Session, source_key: str, gate_id: int) -> list[Attempt]:
    """Every attempt that was made or reused for this key, up to that gate, oldest first."""
    made = select(Attempt.id).where(Attempt.source_key == source_key)
    reused = select(Cell.attempt_id).where(Cell.source_key == source_key, Cell.gate_id <= gate_id)
    query = select(Attempt).where(Attempt.id.in_(made.union(reused))).options(joinedload(Attempt.run))
    attempts = session.scalars(query.order_by(Attempt.id.desc()).limit(_RECENT))
    return sorted((each for each in attempts if each.run and each.run.gate_id <= gate_id), key=lambda each: each.order)


def usual_seconds(session: Session, series: str) -> float | None:
    query = select(func.json_extract(Attempt.result, "$.seconds")).where(Attempt.series == series, Attempt.whole)
    durations = [seconds for seconds in session.scalars(query.order_by(Attempt.id.desc()).limit(9)) if seconds]
    return statistics.median(durations) if durations else None


def chance_of_failure(session: Session, series: str) -> float:
    query = select(Cell.status, Cell.reused_by).where(Cell.series == series).order_by(Cell.id.desc()).limit(100)
    statuses = [status for status, reused in session.execute(query) if status in ("pass", "fail") and not reused]
    return (statuses.count("fail") + 1) / (len(statuses) + 2)


def best(session: Session, series: str, metric: str, highest: bool, host: str | None) -> Attempt | None:
    query = select(Attempt).join(Score).where(Score.series == series, Score.metric == metric)
    query = query.where(Attempt.host == host) if host else query
    return session.scalar(query.order_by(Score.value.desc() if highest else Score.value).limit(1))
