"""Follow open gates in the background, each by one tick at a time, and deliver each verdict as it comes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.boxes.connection import Mode
from orchestrator.contract.files import open_lock, try_lock
from orchestrator.contract.result import Result
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating.deliver.delivery import deliver, deliver_late, undelivered
from orchestrator.gating.follow.follower import follow
from orchestrator.gating.workspace import Workspace
from orchestrator.schema.settings import Settings

Event = dict[str, Any]


@dataclass
class TickLog:
    """What a tick did. As a watcher of gates, it keeps their progress out of cron's log."""

    tell: Callable[[Event], None]
    events: list[Event] = field(default_factory=list)

    def add(self, event: str, text: str, **facts: Any) -> None:
        entry = {"event": event, "time": time.time(), "text": text, **facts}
        self.events.append(entry)
        self.tell(entry)

    @contextmanager
    def noting_trouble(self) -> Iterator[None]:
        """One duty's trouble does not keep a tick from its others."""
        try:
            yield
        except TrainError as error:
            if not any(event["text"] == str(error) for event in self.events):
                self.add("problem", str(error), exit_code=error.exit_code)

    def problems(self, texts: list[str]) -> None:
        for text in texts:
            self.add("problem", text, exit_code=TrainError.exit_code)

    def progress(self, run: Run, progress: dict[str, Any]) -> None:
        pass

    def result(self, run: Run, result: Result) -> None:
        pass

    def notice(self, text: str) -> None:
        self.add("notice", text)


@contextmanager
def alone(lock: Path) -> Iterator[bool]:
    """Whether this tick has the duty; the kernel takes it from one that dies."""
    with open_lock(lock) as file:
        yield try_lock(file)


class Collector:
    def __init__(self, workspace: Workspace, current: Settings | None, tick_log: TickLog) -> None:
        self._workspace, self._db, self._current, self._tick_log = workspace, workspace.db, current, tick_log
        self._threads: list[threading.Thread] = []
        self._crashes: list[Exception] = []
        self._tried: set[int] = set()

    def collect(self) -> None:
        with self._db.read() as session:
            gates = queries.open_gates(session)
        self._tried |= {gate.id for gate in gates}
        for gate in gates:
            self._attend_in_background(gate.id, gate.verdict)
        self.deliver_late()

    def deliver_late(self) -> None:
        for gate_id in undelivered(self._workspace):
            if gate_id not in self._tried:
                self._tried.add(gate_id)
                with self._tick_log.noting_trouble():
                    self._tick_log.problems(deliver_late(self._workspace, gate_id, self._current))

    def launch(self, gate_id: int) -> threading.Thread:
        """Returns once the boxes have it, so that gates reach a box in the order in which they were started."""
        self._tried.add(gate_id)
        follow(self._workspace, [gate_id], Mode.LAUNCH, self._tick_log)
        return self._attend_in_background(gate_id, None)

    def _attend_in_background(self, gate_id: int, known_verdict: str | None) -> threading.Thread:
        thread = threading.Thread(target=self._attend, args=[gate_id, known_verdict], daemon=True)
        self._threads.append(thread)
        thread.start()
        return thread

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()
        if self._crashes:
            raise self._crashes[0]

    def _attend(self, gate_id: int, known_verdict: str | None) -> None:
        lock = self._workspace.state / f"cron/gate-{gate_id}.lock"
        try:
            with self._tick_log.noting_trouble(), alone(lock) as ours:
                if ours and self._see_through(gate_id, known_verdict).finished:
                    lock.unlink(missing_ok=True)
        except Exception as error:
            self._crashes.append(error)

    def _see_through(self, gate_id: int, known_verdict: str | None) -> Gate:
        follow(self._workspace, [gate_id], Mode.FOLLOW, self._tick_log)
        with self._db.read() as session:
            gate = session.get_one(Gate, gate_id)
        if gate.verdict != known_verdict and gate.origin != "pick":
            text = f"Gate {gate_id}, {gate.spec}: {gate.verdict}: {gate.reason}."
            self._tick_log.add("verdict", text, gate=gate_id, spec=gate.spec, verdict=gate.verdict)
        self._tick_log.problems(deliver(self._workspace, gate_id, self._current))
        return gate
