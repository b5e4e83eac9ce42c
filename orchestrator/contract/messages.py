"""The calls that a controller makes to a box, and the messages that answer them.

A call is one JSON request on the runner's stdin. Each message is one line of JSON behind MESSAGE_MARK, since a login
may print anything else.
"""

from __future__ import annotations

from typing import Literal, TypedDict

MESSAGE_MARK = "@train "
PYTHON_OPTIONS = "-ES"

Signal = Literal["cancel", "stop", "skip"]
"""End everything; end the workloads but finish the build; start no further workload."""

RECONNECTED: Signal = "skip"
"""`train doctor` sends this over a second connection. A run that sees it has outlived the first."""


class Attend(TypedDict):
    """Create the run if need be, pass on signals, keep it running, and report on it. Safe to repeat."""

    verb: Literal["attend"]
    run: str
    plan: object
    """As `Plan.to_json` gives it; None once the box has it."""
    pack: bool
    """Whether a git pack follows the request."""
    signals: dict[Signal, str]
    have: list[str]
    """The attempts whose results the controller has stored."""
    follow: bool
    revive: bool


class Look(TypedDict):
    verb: Literal["look"]
    lock: str


class ReadLogs(TypedDict):
    verb: Literal["logs"]
    run: str
    offsets: dict[str, int]


Call = Attend | Look | ReadLogs


class _Phase(TypedDict):
    phase: str


class Progress(_Phase, total=False):
    step: str
    time: float
    done: int
    total: int
    elapsed: float


class RunEnd(TypedDict):
    trouble: str | None
    runner_died: bool
    failed: bool
    doubtful: dict[str, float | None]
    """The steps that need a control: each with the seconds after which it failed, or None if it has scores."""


class Beat(TypedDict):
    kind: Literal["beat"]


class CallFailed(TypedDict):
    kind: Literal["error"]
    reason: str


class LockHolder(TypedDict):
    kind: Literal["box"]
    holder: str | None


class TreesNeeded(TypedDict):
    kind: Literal["need"]
    held: list[str]


class RunAbsent(TypedDict):
    kind: Literal["absent"]


class RunStarted(TypedDict):
    kind: Literal["started"]


class RunProgress(TypedDict):
    kind: Literal["progress"]
    progress: Progress


class StepResult(TypedDict):
    kind: Literal["result"]
    name: str
    result: object
    """As `Result.to_json` gives it."""


class FilePiece(TypedDict):
    kind: Literal["file"]
    name: str
    first: bool
    offset: int
    """Of the next piece, in the box's file."""
    data: str
    """Compressed with zlib, in base64."""


class RunLost(TypedDict):
    kind: Literal["lost"]


class RunEnded(TypedDict):
    kind: Literal["ended"]
    end: RunEnd


class LogsOver(TypedDict):
    kind: Literal["over"]


RunNews = RunAbsent | RunStarted | RunProgress | StepResult | RunLost | RunEnded
Message = RunNews | Beat | CallFailed | LockHolder | TreesNeeded | FilePiece | LogsOver
