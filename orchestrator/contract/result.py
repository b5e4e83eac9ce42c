"""What one attempt at a step found, and the three ways for it to end early."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = Literal["measured", "failed", "trouble", "skipped", "reused"]


@dataclass
class Result:
    step: str
    outcome: Outcome = "measured"
    reason: str = ""
    excerpt: str = ""
    notes: list[str] = field(default_factory=list)
    retry: bool = False
    started: float = 0
    seconds: float = 0
    uptime: float | None = None

    key: str | None = None
    objects_key: str | None = None
    reused_attempt: int | None = None
    reused_by: Literal["sources", "objects"] | None = None
    copied_from: list[str] | None = None
    """The run and attempt on this box that found this result, after this run was planned."""

    identity: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    throttled: bool = False
    artifacts: dict[str, str] = field(default_factory=dict)
    diagnostics: list[dict[str, Any]] = field(default_factory=list)

    metrics: dict[str, float] = field(default_factory=dict)
    subsets: dict[str, float] = field(default_factory=dict)
    samples: dict[str, Any] | None = None
    total: int | None = None
    stopped: Literal["regression", "identical"] | None = None
    faults: dict[str, int] = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)
    failed_tests: list[str] = field(default_factory=list)
    run_id: str | None = None
    record: str | None = None


class Ended(Exception):
    outcome: Outcome

    def __init__(self, reason: str, excerpt: str = "", retry: bool = False) -> None:
        super().__init__(reason)
        self.excerpt = excerpt
        self.retry = retry


class Failed(Ended):
    """The code under test is at fault."""

    outcome = "failed"


class Trouble(Ended):
    """There is no answer, and the code is not to blame."""

    outcome = "trouble"


class Halted(Ended):
    """The controller asked for this."""

    outcome = "skipped"
