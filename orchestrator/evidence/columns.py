"""What the tables' columns hold. All of it is part of the stored format."""

from enum import StrEnum
from typing import Any, Literal, Protocol, Self

from sqlalchemy import JSON, Dialect, String, TypeDecorator

# pydantic, which publishes some of these in the report's schema, needs this TypedDict on Python 3.11.
from typing_extensions import TypedDict

from orchestrator.contract.result import BuildError

Role = Literal["candidate", "reference", "superseded", "imported"]
"""The stack's own step; a control; one of the stack's that the same gate has asked again; an import."""
Told = Literal["pass", "other", "left out"]
"""A pass, which may stop being true; any other verdict; that cron, after this gate, left the PR out."""
Blame = Literal["stack", "base", "box"]
Status = Literal["pass", "fail", "incomplete", "skipped"]
Word = Literal["pass", "fail", "incomplete", "stale"]


class Origin(StrEnum):
    """Who started a gate."""

    BY_HAND = "gate"
    PICK = "pick"
    CRON_STACK = "cron"
    CRON_CANDIDATE = "candidate"
    CRON_PR_BUILD = "check"
    LANDING = "landing"
    """A build of a passed stack on its base's new tip."""

    @property
    def is_announced(self) -> bool:
        """Whether its verdict gets a comment and runs `on_verdict`."""
        return self not in (Origin.PICK, Origin.CRON_PR_BUILD, Origin.LANDING)

    @property
    def is_cron(self) -> bool:
        return self not in (Origin.BY_HAND, Origin.PICK, Origin.LANDING)


class RunState(StrEnum):
    """`gating/lifecycle.py` has the transitions."""

    PENDING = "pending"
    SENT = "sent"
    STARTED = "started"
    LOST = "lost"
    UNREACHED = "unreached"
    DONE = "done"


class GateState(StrEnum):
    RUNNING = "running"
    CONCLUDED = "concluded"
    """It has a verdict, but a box that went silent may have more to tell."""
    FINISHED = "finished"


class StoredFinding(TypedDict):
    rule: str
    file: str
    line: int | None
    via: str | None
    message: str


class TargetFacts(TypedDict):
    name: str
    required: bool
    vendor: str
    arch: str
    host: list[str]
    findings: list[StoredFinding]
    gates: list[list[str | None]]
    """The job and profile of each check, in the configuration's order."""


class Heads(TypedDict, total=False):
    """What the last look at the origin found. `stale` or `unknown` keeps a gate from passing; `notes` do not."""

    notes: list[str]
    stale: str
    unknown: str
    base: str
    """The base's new tip, if it has moved."""
    gone: list[str]
    """The labels of the PRs and branches that the origin no longer has."""
    building: bool
    """The stack is still being built on that tip."""


class TracedError(TypedDict):
    """A build's error, traced to the real file, the link that carried it, and the PR that wrote its line."""

    file: str | None
    line: int | None
    message: str
    excerpt: str
    via: str | None
    pr: int | str | None
    commit: str | None
    located: bool


class Drift(TypedDict):
    metric: str
    value: float
    best: float
    spec: str
    when: float


class SpeedRatio(TypedDict):
    """The means of one speed over alternating starts of the stack and its control."""

    metric: str
    value: float
    control: float
    margin: float
    """Half the width of the 95% interval of their difference."""
    starts: int
    """Of each side."""
    answer: Literal["same", "slower", "noisy"]


class ReferenceFacts(TypedDict, total=False):
    """How a reference was chosen, or why there is none."""

    spec: str
    how: str
    withheld: str
    only_supports: bool
    """It is no control: it can support a pass, and never blame."""
    speeds: list[SpeedRatio]
    """These decide, in place of the one result and its reference."""


class Ruling(TypedDict, total=False):
    """What a step's control has shown. With neither `waiting` nor `unanswered`, the step is settled."""

    waiting: str
    suspect: bool
    """While waiting: the step fails, unless its control excuses it."""
    unanswered: str
    blame: Blame
    because: str
    """Why that one is to blame, or why a limit has no control."""
    void: bool
    """The box spoiled this result in a way that no key shows, so it is never reused."""


def untraced(error: BuildError) -> TracedError:
    return TracedError(**error, via=None, pr=None, commit=None, located=False)


class Storable(Protocol):
    def to_json(self) -> object: ...

    @classmethod
    def from_json(cls, data: Any) -> Self: ...


class JsonOf(TypeDecorator[Storable]):
    impl = JSON
    cache_ok = True

    def __init__(self, kind: type[Storable]) -> None:
        super().__init__(none_as_null=True)
        self.kind = kind

    def process_bind_param(self, value: Storable | None, dialect: Dialect) -> object:
        return None if value is None else value.to_json()

    def process_result_value(self, value: object, dialect: Dialect) -> Storable | None:
        return None if value is None else self.kind.from_json(value)


class WordOf(TypeDecorator[StrEnum]):
    impl = String
    cache_ok = True

    def __init__(self, kind: type[StrEnum]) -> None:
        super().__init__()
        self.kind = kind

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.kind(value)
