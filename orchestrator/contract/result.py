"""What one attempt at a step found."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypedDict

from orchestrator.contract.paired import Samples
from orchestrator.contract.reads import Reads

RESULT_FORMAT = 4
"""Raise this with any new field of `Result`, so that an older runner on a box leaves newer runs' results unread."""

Outcome = Literal["measured", "failed", "trouble", "skipped", "reused"]
ReusedBy = Literal["sources", "objects"]
EarlyStop = Literal["regression", "identical", "no_drop", "outlasted"]
"""Certainly worse; enough answers equal the reference's; a drop is ruled out; a control has done better."""
Grade = Literal["pass", "warn", "fail"]


class Hardware(TypedDict, total=False):
    """The GPU, as far as its tool tells."""

    name: str | None
    arch: str | None
    driver: str | None
    memory_used_mib: int | None
    memory_total_mib: int | None
    utilization: int | None
    temperature_c: float | None
    throttled: bool | None
    throttle_us: int | None
    tool: str


class BuildError(TypedDict):
    """An error from a build's log, with its file as the compiler spelled it."""

    file: str | None
    line: int | None
    message: str
    excerpt: str


class Observation(TypedDict):
    name: str
    grade: Grade
    detail: str


@dataclass
class Result:
    step: str
    outcome: Outcome = "measured"
    reason: str = ""
    excerpt: str = ""
    notes: list[str] = field(default_factory=list)
    retry: bool = False
    sign: str | None = None
    """What in a failure's output points at the box. It explains; the control decides."""
    lasting: bool | None = None
    """Whether nothing that is installed or repaired on the box could mend a failure."""
    transient: bool = False
    """Whether a failure's sign is of a kind that passes by itself."""
    hung: bool = False
    software: dict[str, str] = field(default_factory=dict)
    """The times of the places where packages and tools are installed."""
    started: float = 0
    seconds: float = 0
    uptime: float | None = None

    key: str | None = None
    objects_key: str | None = None
    reused_attempt: int | None = None
    reused_by: ReusedBy | None = None
    copied_from: list[str] | None = None
    """The run and attempt on this box that found this result, after this run was planned."""

    identity: dict[str, str] = field(default_factory=dict)
    hardware: Hardware = field(default_factory=Hardware)
    throttled: bool = False
    artifacts: dict[str, str] = field(default_factory=dict)
    reads: Reads | None = None
    """None where nothing could be observed."""
    outputs: dict[str, str] | None = None
    """For a check: the artifacts, and each other file of the build that it opened, hashed without their stamps."""
    outside: dict[str, str] = field(default_factory=dict)
    """The size and time of the model's files and of the server's libraries, by path."""
    diagnostics: list[BuildError] = field(default_factory=list)

    metrics: dict[str, float] = field(default_factory=dict)
    subsets: dict[str, float] = field(default_factory=dict)
    samples: Samples | None = None
    total: int | None = None
    stopped: EarlyStop | None = None
    faults: dict[str, int] = field(default_factory=dict)
    start_errors: dict[str, str] = field(default_factory=dict)
    """The errors that the server logged up to its first reply, each under a digest of its wording."""
    cases: dict[str, str] = field(default_factory=dict)
    tests: list[str] | None = None
    """The names of those that ran."""
    unusable_metrics: list[str] = field(default_factory=list)
    """Those that the job gave, but not as finite numbers."""
    failed_tests: list[str] = field(default_factory=list)
    run_id: str | None = None
    record: str | None = None
    observations: list[Observation] = field(default_factory=list)
    """What `train doctor` saw."""

    def to_json(self) -> object:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Any) -> Result:
        return cls(**data)
