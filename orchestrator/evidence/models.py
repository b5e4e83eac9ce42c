"""The tables. A change here needs a migration in db/versions."""

import json
import zlib
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import JSON, ForeignKey, Index, String, UniqueConstraint, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from orchestrator.contract import limits
from orchestrator.contract.comparison import Comparison, Scores, compare
from orchestrator.contract.messages import Progress
from orchestrator.contract.paired import Samples
from orchestrator.contract.plan import Plan
from orchestrator.contract.result import Hardware, Outcome, Result, ReusedBy
from orchestrator.evidence.columns import (
    Drift,
    GateState,
    Heads,
    JsonOf,
    Origin,
    ReferenceFacts,
    Role,
    Ruling,
    RunState,
    Status,
    TargetFacts,
    Told,
    TracedError,
    Word,
    WordOf,
)
from orchestrator.kinds.base import Rules
from orchestrator.plan.options import Options
from orchestrator.schema.settings import Settings
from orchestrator.source.stack.model import Stack

UNKNOWN_HOST = "(unknown)"
"""The host of an imported result that names none. No ssh alias can be spelled so."""

_CLOCK_SLACK = 60
_JSON = JSON(none_as_null=True)


class Base(DeclarativeBase):
    pass


class Blob(Base):
    """A large value that many rows share."""

    __tablename__ = "blobs"

    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]
    """JSON, compressed with zlib."""

    @cached_property
    def value(self) -> Any:
        return json.loads(zlib.decompress(self.content))


class Gate(Base):
    """One question about one stack, with the configuration that it was asked under."""

    __tablename__ = "gates"

    id: Mapped[int] = mapped_column(primary_key=True)
    created: Mapped[float]
    finished: Mapped[float | None] = mapped_column(index=True)
    """Set once no box has anything more to tell."""
    origin: Mapped[Origin] = mapped_column(WordOf(Origin), default=Origin.BY_HAND)
    identity: Mapped[str] = mapped_column(index=True)
    """The same for two gates that ask the same question."""
    spec: Mapped[str] = mapped_column(index=True)
    stack: Mapped[Stack] = mapped_column("stack_json", JsonOf(Stack))
    options: Mapped[Options] = mapped_column(JsonOf(Options))
    settings: Mapped[Settings] = mapped_column(JsonOf(Settings), deferred=True)
    jobs_digest: Mapped[str | None]
    """The blob that holds its jobs and their files, for the controls that it may come to need."""
    against: Mapped[Stack | None] = mapped_column(JsonOf(Stack))
    user: Mapped[str | None]
    targets: Mapped[list[TargetFacts]] = mapped_column(_JSON)
    narrowed: Mapped[list[str]] = mapped_column(_JSON, default=list)
    cancelled: Mapped[bool] = mapped_column(default=False)
    heads: Mapped[Heads | None] = mapped_column(_JSON)
    verdict: Mapped[Word | None] = mapped_column(String)
    reason: Mapped[str | None]
    wants_post: Mapped[bool] = mapped_column(default=False, index=True)
    announced: Mapped[str | None]
    """The verdict that `on_verdict` was last given."""
    withdrawn: Mapped[str | None]
    """Why its green statuses have been taken back."""

    runs: Mapped[list["Run"]] = relationship(back_populates="gate", order_by="Run.id")
    cells: Mapped[list["Cell"]] = relationship(back_populates="gate", order_by="Cell.id")

    @property
    def state(self) -> GateState:
        # The origin is looked at as a gate concludes, and each new result clears what was seen.
        if self.heads is None:
            return GateState.RUNNING
        return GateState.CONCLUDED if self.is_open else GateState.FINISHED

    @property
    def is_open(self) -> bool:
        """Whether some box may have more to tell."""
        return self.finished is None

    @property
    def required_targets(self) -> list[str]:
        return [target["name"] for target in self.targets if target["required"]]

    @property
    def own_cells(self) -> list["Cell"]:
        """The steps of the stack itself."""
        return [cell for cell in self.cells if cell.role == "candidate"]

    @property
    def required_cells(self) -> list["Cell"]:
        return [cell for cell in self.own_cells if cell.target in self.required_targets]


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
    role: Mapped[Role] = mapped_column(String)
    folder: Mapped[str]
    """Where its files are, under the state folder."""
    plan: Mapped[Plan | None] = mapped_column(JsonOf(Plan), deferred=True)
    """Kept until the box has it."""
    trees: Mapped[list[str]] = mapped_column(_JSON)
    state: Mapped[RunState] = mapped_column(WordOf(RunState), default=RunState.PENDING)
    received: Mapped[list[str]] = mapped_column(_JSON, default=list)
    """The names of the results that are stored."""
    progress: Mapped[Progress | None] = mapped_column(_JSON)
    trouble: Mapped[str | None]

    gate: Mapped[Gate] = relationship(back_populates="runs")

    @property
    def is_over(self) -> bool:
        return self.state in (RunState.DONE, RunState.UNREACHED)

    @property
    def label(self) -> str:
        return self.folder.rpartition("/")[2]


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
    conditions: Mapped[dict[str, str]] = mapped_column(_JSON)
    source_key: Mapped[str] = mapped_column(index=True)
    kernel_free_key: Mapped[str] = mapped_column(index=True)
    outcome: Mapped[Outcome] = mapped_column(String)
    whole: Mapped[bool]
    """Measured to the end, with no fault."""
    stopped_against: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"))
    """For a workload that stopped early: the reference that made that sound."""
    result: Mapped[Result] = mapped_column("result_json", JsonOf(Result))
    """Without its samples, tests, reads and record, which are large."""
    tests: Mapped[list[str] | None] = mapped_column(_JSON, deferred=True)
    reads_digest: Mapped[str | None]
    samples: Mapped[Samples | None] = mapped_column(_JSON, deferred=True)
    record: Mapped[str | None] = mapped_column(deferred=True)

    run: Mapped[Run | None] = relationship()
    scores: Mapped[list["Score"]] = relationship()

    @property
    def order(self) -> tuple[int, int]:
        """Sorts attempts by when they were asked for: a detached run may be collected long after a later one."""
        return self.run_id or 0, self.id

    def shares_host_with(self, other: "Attempt") -> bool:
        return self.host == other.host != UNKNOWN_HOST

    def compared_with(self, reference: "Attempt | None", expect: limits.Expect, keep_tests: bool = False) -> Comparison:
        if reference is None:
            return compare(Scores(self.result.metrics), None, expect, same_host=False)
        theirs = Scores(reference.result.metrics, reference.samples, tests=reference.tests if keep_tests else None)
        samples, tests = self.samples if theirs.samples else None, self.tests if keep_tests else None
        ours = Scores(self.result.metrics, samples, self.result.throttled, tests)
        return compare(ours, theirs, expect, self.shares_host_with(reference), keep_tests)

    def box_changes_since(self, earlier: "Attempt") -> list[str]:
        """In words: the tools, driver, checkpoint and libraries that were others then."""
        now, then = self.result, earlier.result
        changes = [
            f"the {name} was {changed_line(before, after)} and is {changed_line(after, before)}"
            for name in sorted(now.identity.keys() | then.identity.keys())
            if (before := then.identity.get(name, "")) != (after := now.identity.get(name, ""))
        ]
        if self.shares_host_with(earlier):
            replaced = [path for path, facts in then.outside.items() if now.outside.get(path, facts) != facts]
            changes += [f"{path} has changed" for path in replaced]
        return changes

    def box_was_touched_since(self, earlier: "Attempt") -> bool:
        """Whether it is another box, or was restarted or had something installed in between."""
        now, then = self.result, earlier.result
        if not self.shares_host_with(earlier):
            return True
        if now.uptime and then.uptime and abs(now.started - now.uptime - then.started + then.uptime) > _CLOCK_SLACK:
            return True
        return any(now.software.get(place, facts) != facts for place, facts in then.software.items())

    def is_reference_for(self, expect: limits.Expect) -> bool:
        return self.whole and limits.counts_are_exact(self.result.metrics, expect)


def changed_line(text: str, other: str) -> str:
    lines = (line for line in text.splitlines() if line not in other.splitlines())
    return next(lines, "shorter" if text else "unknown")[:120]


class Score(Base):
    """The metrics of whole results again, where the best of a series can be looked up."""

    __tablename__ = "scores"
    __table_args__ = (Index("scores_by_value", "series", "metric", "value"),)

    attempt_id: Mapped[int] = mapped_column(ForeignKey("attempts.id"), primary_key=True)
    metric: Mapped[str] = mapped_column(primary_key=True)
    series: Mapped[str]
    value: Mapped[float]


class Cell(Base):
    """One step of a gate, with the attempt that answers it: its own, or a reused one."""

    __tablename__ = "cells"
    __table_args__ = (Index("cells_by_status", "series", "status"), Index("cells_by_step", "target", "job"))

    id: Mapped[int] = mapped_column(primary_key=True)
    gate_id: Mapped[int | None] = mapped_column(ForeignKey("gates.id"), index=True)
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    role: Mapped[Role] = mapped_column(String)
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
    conditions: Mapped[dict[str, str]] = mapped_column(_JSON)
    rules: Mapped[Rules] = mapped_column(_JSON)
    source_key: Mapped[str] = mapped_column(index=True)
    kernel_free_key: Mapped[str] = mapped_column(default="")
    base_key: Mapped[str | None]
    """The source key of this step on the stack's base."""
    not_reused: Mapped[str | None]
    """The files or settings that ruled out an earlier result."""

    key: Mapped[str | None]
    """`source_key` with the box's identity."""
    attempt_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"), index=True)
    reused_by: Mapped[ReusedBy | None] = mapped_column(String)
    skipped: Mapped[str | None]
    hardware: Mapped[Hardware | None] = mapped_column(_JSON)
    diagnostics: Mapped[list[TracedError]] = mapped_column(_JSON, default=list)

    reference_id: Mapped[int | None] = mapped_column(ForeignKey("attempts.id"))
    reference_cell_id: Mapped[int | None] = mapped_column(ForeignKey("cells.id"))
    """In the gates of release 0.1.0: the reference, when the same gate measured it."""
    reference_facts: Mapped[ReferenceFacts] = mapped_column(_JSON, default=dict)
    ruling: Mapped[Ruling | None] = mapped_column(_JSON)
    """None for a control, and for the steps of release 0.1.0."""
    drift: Mapped[list[Drift]] = mapped_column(_JSON, default=list)
    status: Mapped[Status | Literal["imported"] | None] = mapped_column(String)

    gate: Mapped[Gate | None] = relationship(back_populates="cells")
    run: Mapped[Run | None] = relationship()
    attempt: Mapped[Attempt | None] = relationship(foreign_keys=attempt_id)
    acceptance: Mapped["Acceptance | None"] = relationship()
    stored_reference: Mapped[Attempt | None] = relationship(foreign_keys=reference_id)
    reference_cell: Mapped["Cell | None"] = relationship(remote_side=id, post_update=True)

    @property
    def is_build(self) -> bool:
        return self.job is None

    @property
    def expect(self) -> limits.Expect:
        return self.rules.get("expect", {})

    @property
    def keeps_tests(self) -> bool:
        return self.rules.get("keeps_tests", False)

    @property
    def build(self) -> "Cell | None":
        """The build of its run."""
        cells = self.gate.cells if self.gate and self.run else []
        return next((cell for cell in cells if cell.run is self.run and cell.is_build), None)

    @property
    def label(self) -> str:
        """Its job, with its profile where the target runs that job on several."""
        cells = self.gate.cells if self.gate else []
        profiles = {cell.profile for cell in cells if (cell.target, cell.job) == (self.target, self.job)}
        return f"{self.job} ({self.profile})" if len(profiles) > 1 else str(self.job)

    @property
    def reference(self) -> Attempt | None:
        attempt = self.reference_cell.attempt if self.reference_cell else self.stored_reference
        # A run with a failed test still shows which tests there are.
        return attempt if attempt and (attempt.is_reference_for(self.expect) or attempt.result.failed_tests) else None


class Acceptance(Base):
    """Someone has taken a bare base's result as its new reference."""

    __tablename__ = "acceptances"

    cell_id: Mapped[int] = mapped_column(ForeignKey("cells.id"), primary_key=True)
    who: Mapped[str]
    why: Mapped[str]
    created: Mapped[float]


class Posted(Base):
    """The gate whose word stands in one place on the forge: a commit's status, or a PR's comment."""

    __tablename__ = "posted"

    place: Mapped[str] = mapped_column(primary_key=True)
    gate_id: Mapped[int] = mapped_column(ForeignKey("gates.id"))
    told: Mapped[Told] = mapped_column(String, index=True)

    gate: Mapped[Gate] = relationship()


class Approval(Base):
    """A fork's head that someone has read, and allowed to run unattended."""

    __tablename__ = "approvals"

    number: Mapped[int] = mapped_column(primary_key=True)
    head: Mapped[str] = mapped_column(primary_key=True)
    created: Mapped[float]


class Note(Base):
    """Something that train has said or counted. Losing it only makes train repeat itself."""

    __tablename__ = "notes"

    topic: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str | float | None] = mapped_column(_JSON)
    written: Mapped[float]
