"""The questions that train asks of its evidence. Each is answered from an index."""

import getpass
import json
import statistics
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session, contains_eager, defer, joinedload

from orchestrator.contract import limits
from orchestrator.contract.files import digest
from orchestrator.contract.reads import Reads
from orchestrator.contract.result import Result
from orchestrator.errors import UsageError
from orchestrator.evidence.columns import Origin, Role, RunState
from orchestrator.evidence.models import Acceptance, Attempt, Blob, Cell, Gate, Posted, Run, Score
from orchestrator.source.git import CommitId

_CONCLUSIVE = ("measured", "failed")
_RECENT = 200
_STATES = 500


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
        result=replace(result, samples=None, record=None, tests=None, reads=None),
        tests=result.tests,
        samples=result.samples,
        record=result.record,
        scores=scores,
    )


def store_blob(session: Session, value: object) -> str:
    """Returns its digest."""
    row = {"digest": digest(value), "content": zlib.compress(json.dumps(value).encode())}
    session.execute(insert(Blob).values(row).on_conflict_do_nothing())
    return str(row["digest"])


def reads_of(session: Session, attempt: Attempt | None) -> Reads | None:
    """None where nothing was observed."""
    if not attempt or not attempt.reads_digest:
        return None
    reads: Reads = session.get_one(Blob, attempt.reads_digest).value
    return reads


def own_latest_gate(session: Session) -> Gate | None:
    """The latest that this user started by hand."""
    own = or_(Gate.user == getpass.getuser(), Gate.user.is_(None))
    return session.scalar(select(Gate).where(own, Gate.origin == Origin.BY_HAND).order_by(Gate.id.desc()).limit(1))


def gate_by_id(session: Session, gate_id: int | None) -> Gate:
    """With no id: this user's latest, else anyone's."""
    if gate_id is None and (own := own_latest_gate(session)):
        return own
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


def latest_gates(session: Session, count: int, *conditions: ColumnElement[bool]) -> Sequence[Gate]:
    """Newest first."""
    return session.scalars(select(Gate).where(*conditions).order_by(Gate.id.desc()).limit(count)).all()


def has_posted(session: Session, gate_id: int) -> bool:
    return bool(
        session.scalar(select(Posted.gate_id).where(Posted.gate_id == gate_id, Posted.told != "left out").limit(1))
    )


def is_left_out(session: Session, head: str) -> bool:
    statuses = select(Posted.place).where(Posted.told == "left out", Posted.place.startswith(f"{head} "))
    return bool(session.scalar(statuses.limit(1)))


def watched_gates(session: Session) -> Sequence[int]:
    """Those whose pass still stands somewhere on the forge."""
    return session.scalars(
        select(Posted.gate_id).where(Posted.told == "pass").distinct().order_by(Posted.gate_id)
    ).all()


def recent_runs(session: Session, host: str, workdir: str, state: RunState) -> Sequence[Run]:
    on_box = select(Run).where(Run.host == host, Run.workdir == workdir, Run.state == state)
    return session.scalars(on_box.order_by(Run.id.desc()).limit(30)).all()


def answered_cells(session: Session, source_key: str) -> Sequence[Cell]:
    """The cells at this key whose attempt gave a result or a failure, newest first."""
    return _answered(session, Cell.source_key == source_key)


def cells_but_for_kernels(session: Session, kernel_free_key: str) -> Sequence[Cell]:
    return _answered(session, Attempt.kernel_free_key == kernel_free_key, Cell.run_id == Attempt.run_id)


def _answered(session: Session, *conditions: ColumnElement[bool]) -> Sequence[Cell]:
    # Each reuse adds a cell, and of most only the tree and the ruling are read.
    large = (Cell.conditions, Cell.rules, Cell.hardware, Cell.diagnostics, Cell.reference_facts, Cell.drift)
    query = select(Cell).join(Cell.attempt).options(contains_eager(Cell.attempt), *map(defer, large))
    query = query.where(*conditions, Cell.key.is_not(None), Attempt.outcome.in_(_CONCLUSIVE))
    return session.scalars(query.order_by(Cell.id.desc()).limit(_RECENT)).all()


def cells_of_tree(session: Session, tree: str, like: Cell) -> Sequence[Cell]:
    """Where that tree was itself gated on this cell's step."""
    return _answered(session, Cell.tree == tree, Cell.series == like.series, Cell.role == "candidate")


def linked_import(session: Session, source_key: str) -> Attempt | None:
    query = select(Attempt).join(Cell, Cell.attempt_id == Attempt.id)
    query = query.where(Cell.source_key == source_key, Cell.role == "imported", Attempt.whole)
    return session.scalar(query.order_by(Attempt.id.desc()).limit(1))


class StoredState(NamedTuple):
    """A tree on which a step gave a whole result."""

    cell_id: int
    spec: str
    base: CommitId
    commit: CommitId
    tree: str
    role: Role
    passed: bool
    accepted: bool


def recent_states(session: Session, target: str, job: str | None, profile: str | None) -> list[StoredState]:
    """Under any settings, newest first. The passes of bare bases reach back further than the rest."""
    passed, accepted = Cell.status == "pass", Acceptance.cell_id.is_not(None)
    query = select(Cell.id, Cell.spec, Cell.base, Cell.commit, Cell.tree, Cell.role, passed, accepted).join(
        Cell.attempt
    )
    query = query.outerjoin(Acceptance, Acceptance.cell_id == Cell.id).order_by(Cell.id.desc())
    query = query.where(Cell.target == target, Cell.job == job, Cell.profile == profile, Attempt.whole)
    query = query.where(Cell.role.in_(("candidate", "reference")))
    rows = session.execute(query.limit(_STATES)).all()
    if len(rows) == _STATES:
        bare = query.where(Cell.id < rows[-1][0], Cell.role == "candidate", Cell.commit == Cell.base, passed | accepted)
        rows = [*rows, *session.execute(bare.limit(20))]
    return [StoredState._make(row) for row in rows]


def newest_cell(session: Session, target: str, job: str | None, profile: str | None) -> Cell | None:
    """This step's latest whole result, under any settings."""
    query = select(Cell).join(Cell.attempt).where(Cell.target == target, Cell.job == job, Cell.profile == profile)
    return session.scalar(query.where(Attempt.whole, Cell.role != "imported").order_by(Cell.id.desc()).limit(1))


def newest_whole(session: Session, series: str, besides: Attempt | None = None) -> Attempt | None:
    query = select(Attempt).where(Attempt.series == series, Attempt.whole).order_by(Attempt.id.desc())
    return next((attempt for attempt in session.scalars(query.limit(2)) if attempt is not besides), None)


def has_run_tests(session: Session, series: str) -> bool:
    return bool(
        session.scalar(select(Score.attempt_id).where(Score.series == series, Score.metric == limits.TESTS).limit(1))
    )


def newest_import(session: Session, series: str) -> Attempt | None:
    query = (
        select(Attempt)
        .join(Cell, Cell.attempt_id == Attempt.id)
        .where(Cell.series == series, Cell.status == "imported")
    )
    return session.scalar(query.where(Attempt.whole).order_by(Attempt.created.desc(), Attempt.id.desc()).limit(1))


def newest_unlike(session: Session, target: str, job: str | None, series: str, leave_out: set[str]) -> Attempt | None:
    """The job's latest whole result under other conditions, outside the profiles in `leave_out`."""
    query = select(Attempt).where(Attempt.target == target, Attempt.job == job, Attempt.whole)
    query = query.where(Attempt.profile.not_in(leave_out)) if leave_out else query
    return session.scalar(query.where(Attempt.series != series).order_by(Attempt.id.desc()).limit(1))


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
