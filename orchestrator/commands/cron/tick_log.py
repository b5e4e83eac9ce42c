"""What one tick did."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, TypedDict, Unpack

from orchestrator.errors import TrainError
from orchestrator.gating.watcher import Watcher

EventName = Literal["started", "verdict", "cancelled", "dropped", "reviewed", "waiting", "notice", "problem"]


class Facts(TypedDict, total=False):
    gate: int
    spec: str
    verdict: str | None
    number: int | None
    head: str
    reason: str
    exit_code: int


class TickEvent(Facts):
    event: EventName
    time: float
    text: str


class TickLog(Watcher):
    """As a watcher of gates, it keeps their progress out of cron's log."""

    def __init__(self, tell: Callable[[TickEvent], None]) -> None:
        self._tell = tell
        self.events: list[TickEvent] = []

    def add(self, event: EventName, text: str, **facts: Unpack[Facts]) -> None:
        entry: TickEvent = {"event": event, "time": time.time(), "text": text, **facts}
        self.events.append(entry)
        self._tell(entry)

    @contextmanager
    def noting_trouble(self) -> Iterator[None]:
        """Log an error and go on: one duty's trouble does not keep a tick from its others."""
        try:
            yield
        except TrainError as error:
            if not any(event["text"] == str(error) for event in self.events):
                self.add("problem", str(error), exit_code=error.exit_code)

    def problems(self, texts: list[str]) -> None:
        for text in texts:
            self.add("problem", text, exit_code=TrainError.exit_code)

    def notice(self, text: str) -> None:
        self.add("notice", text)
