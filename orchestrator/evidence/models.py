"""The tables. A change here needs a migration in db/versions."""

from functools import cached_property
from typing import Any, ClassVar, Literal

from sqlalchemy import JSON, ForeignKey, Index, String, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from orchestrator.contract import limits
from orchestrator.contract.result import Result
from orchestrator.source.stack.model import Stack

Json = dict[str, Any]
JsonRows = list[dict[str, Any]]
Role = Literal["candidate", "reference", "imported"]
RunState = Literal["pending", "sent", "started", "done"]


class Base(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        Json: JSON(none_as_null=True),
        JsonRows: JSON,
        list[str]: JSON,
        Role: String,
        RunState: String,
    }


class Gate(Base):
    """One question about one stack, with the configuration that it was asked under."""

    __tablename__ = "gates"

    id: Mapped[int] = mapped_column(primary_key=True)
    created: Mapped[float]
    finished: Mapped[float | None] = mapped_column(index=True)
    """Set once no box has anything more to tell."""
    origin: Mapped[str] = mapped_column(default="gate")
    identity: Mapped[str] = mapped_column(index=True)
    """The same for two gates that ask the same question."""
    spec: Mapped[str] = mapped_column(index=True)
    stack_json: Mapped[Json]
    options: Mapped[Json]
    settings: Mapped[Json] = mapped_column(deferred=True)
    targets: Mapped[JsonRows]
    narrowed: Mapped[list[str]] = mapped_column(default=list)
    cancelled: Mapped[bool] = mapped_column(default=False)
    heads: Mapped[Json | None]
    """What the last look at the origin found; None while results are still arriving."""
    verdict: Mapped[str | None]
    reason: Mapped[str | None]
    wants_post: Mapped[bool] = mapped_column(default=False, index=True)
    announced: Mapped[str | None]
    """The verdict that `on_verdict` was last given."""

    runs: Mapped[list["Run"]] = relationship(back_populates="gate", order_by="Run.id")
    cells: Mapped[list["Cell"]] = relationship(back_populates="gate", order_by="Cell.id")

    @cached_property
    def stack(self) -> Stack:
        return Stack.from_json(self.stack_json)


class Run(Base):
    """One frozen plan on one box."""

    __tablename__ = "runs"
    __table_args__ = (Index("runs_by_box", "host", "workdir", "state"), Index("runs_by_state", "state"))

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    gate_id: Mapped[int] = mapped_column(ForeignKey("gates.id"), index=True)
    target: Mapped[str]
    host: Mapped[str]
    workdir: Mapped[str]
    role: Mapped[Role]
    folder: Mapped[str]
    """Where its files are, under the state folder."""
    plan: Mapped[Json | None] = mapped_column(deferred=True)
    """Kept until the box has it."""
    trees: Mapped[list[str]]
    state: Mapped[RunState] = mapped_column(default="pending")
    received: Mapped[list[str]] = mapped_column(default=list)
    """The names of the results that are stored."""
    progress: Mapped[Json | None]
    trouble: Mapped[str | None]

    gate: Mapped[Gate] = relationship(back_populates="runs")


class Attempt(Base):
    """What happened when a build or a workload ran. Never changed, never deleted."""

    __tablename__ = "attempts"
    __table_args__ = (
        UniqueConstraint("run_id", "name", name="one_attempt_per_name"),
        # Partial, or SQLite would walk it for `imported IS NULL`, which is nearly every row.
        Index("one_attempt_per_import", "imported", unique=True, sqlite_where=text("imported IS NOT NULL")),
        Index("attempts_by_job", "target", "job"),
        Index("attempts_by_time", "target", "job", "created"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    name: Mapped[str]
    imported: Mapped[str | None]
    """A digest of the record, for a result that train did not measure."""
    created: Mapped[float]
    spec: Mapped[str]
    target: Mapped[str]
    host: Mapped[str]
    job: Mapped[str | None]
    profile: Mapped[str | None]
    series: Mapped[str] = mapped_column(index=True)
    conditions: Mapped[Json]
    source_key: Mapped[str] = mapped_column(index=True)
    kernel_free_key: Mapped[str] = mapped_column(index=True)
    outcome: Mapped[str]
    whole: Mapped[bool]
    """Measured to the end, with no fault."""
    stopped_against: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"))
    """For a workload that stopped early: the reference that made that sound."""
    result_json: Mapped[Json]
    samples: Mapped[Json | None] = mapped_column(deferred=True)
    record: Mapped[str | None] = mapped_column(deferred=True)

    run: Mapped[Run | None] = relationship()
    scores: Mapped[list["Score"]] = relationship()

    @property
    def order(self) -> tuple[int, int]:
        """By when it was asked for; a detached run may be collected long after a later one."""
        return self.run_id or 0, self.id

    @cached_property
    def result(self) -> Result:
        return Result(**self.result_json)

    def is_reference_for(self, expect: limits.Expect) -> bool:
        return self.whole and limits.counts_are_exact(self.result.metrics, expect)


class Score(Base):
    """The metrics of whole results again, where the best of a series can be looked up."""

    __tablename__ = "scores"
    __table_args__ = (Index("scores_by_value", "series", "metric", "value"),)

    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id"), primary_key=True)
    metric: Mapped[str] = mapped_column(primary_key=True)
    series: Mapped[str]
    value: Mapped[float]


class Cell(Base):
    """One build or workload that a gate needs, and the attempt that answers it, its own or a reused one."""

    __tablename__ = "cells"
    __table_args__ = (Index("cells_by_status", "series", "status"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    gate_id: Mapped[int | None] = mapped_column(ForeignKey("gates.id"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    role: Mapped[Role]
    step: Mapped[str]
    position: Mapped[int] = mapped_column(default=0)
    """Its place in the order in which its box works."""
    target: Mapped[str]
    job: Mapped[str | None]
    profile: Mapped[str | None]
    spec: Mapped[str] = mapped_column(index=True)
    base: Mapped[str]
    commit: Mapped[str]
    tree: Mapped[str] = mapped_column(index=True)
    series: Mapped[str] = mapped_column(index=True)
    conditions: Mapped[Json]
    rules: Mapped[Json]
    source_key: Mapped[str] = mapped_column(index=True)
    kernel_free_key: Mapped[str] = mapped_column(default="")

    key: Mapped[str | None]
    """`source_key` with the box's identity."""
    attempt_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"), index=True)
    reused_by: Mapped[str | None]
    skipped: Mapped[str | None]
    hardware: Mapped[Json | None]
    diagnostics: Mapped[JsonRows] = mapped_column(default=list)

    reference_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"))
    reference_cell_id: Mapped[int | None] = mapped_column(ForeignKey("cells.id"))
    """Set when the reference is measured by this same gate."""
    reference_facts: Mapped[Json] = mapped_column(default=dict)
    """How the reference was chosen, or why there is none."""
    drift: Mapped[JsonRows] = mapped_column(default=list)
    status: Mapped[str | None]

    gate: Mapped[Gate | None] = relationship(back_populates="cells")
    run: Mapped[Run | None] = relationship()
    attempt: Mapped[Attempt | None] = relationship(foreign_keys=attempt_id)
    stored_reference: Mapped[Attempt | None] = relationship(foreign_keys=reference_id)
    reference_cell: Mapped["Cell | None"] = relationship(remote_side=id, post_update=True)

    @property
    def label(self) -> str:
        """Its job, with its profile where the target runs that job on several."""
        cells = self.gate.cells if self.gate else []
        profiles = {cell.profile for cell in cells if (cell.target, cell.job) == (self.target, self.job)}
        return f"{self.job} ({self.profile})" if len(profiles) > 1 else str(self.job)

    @property
    def reference(self) -> Attempt | None:
        attempt = self.reference_cell.attempt if self.reference_cell else self.stored_reference
        return attempt if attempt and attempt.is_reference_for(self.rules["expect"]) else None


class Approval(Base):
    """A fork's head that someone has read, and allowed to run unattended."""

    __tablename__ = "approvals"

    number: Mapped[int] = mapped_column(primary_key=True)
    head: Mapped[str] = mapped_column(primary_key=True)
    created: Mapped[float]
