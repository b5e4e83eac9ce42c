"""Follow open gates in the background, each by one tick at a time, and deliver each verdict as it comes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from orchestrator.boxes.mode import Mode
from orchestrator.commands.cron.tick_log import TickLog
from orchestrator.contract.files import open_lock, try_lock
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Origin
from orchestrator.evidence.models import Gate
from orchestrator.gating.attend import attend
from orchestrator.gating.deliver.delivery import deliver, deliver_late, undelivered
from orchestrator.gating.deliver.standing import Pulls
from orchestrator.gating.deliver.statuses import review
from orchestrator.gating.workspace import Workspace
from orchestrator.schema.settings import Settings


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
                    self._tick_log.problems(deliver_late(self._workspace, gate_id, self._tick_log, self._current))

    def launch(self, gate_id: int) -> threading.Thread:
        """Returns once the boxes have it, so that gates reach a box in the order in which they were started."""
        self._tried.add(gate_id)
        attend(self._workspace, gate_id, Mode.LAUNCH, self._tick_log)
        return self._attend_in_background(gate_id, None)

    def review_passes(self, settings: Settings, open_pulls: Pulls) -> None:
        """In the background, since it may have to build."""

        def review_all() -> None:
            with alone(self._workspace.state / "cron/review.lock") as ours:
                with self._db.read() as session:
                    watched = queries.watched_gates(session) if ours else []
                for gate_id in watched:
                    with self._tick_log.noting_trouble():
                        if change := review(self._workspace, gate_id, settings, open_pulls, self._tick_log):
                            self._tick_log.add("reviewed", change, gate=gate_id)

        self._in_background(review_all)

    def _attend_in_background(self, gate_id: int, known_verdict: str | None) -> threading.Thread:
        return self._in_background(partial(self._attend, gate_id, known_verdict))

    def _in_background(self, duty: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                duty()
            except Exception as error:
                self._crashes.append(error)

        thread = threading.Thread(target=guarded, daemon=True)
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
        with self._tick_log.noting_trouble(), alone(lock) as ours:
            if ours and self._see_through(gate_id, known_verdict).finished:
                lock.unlink(missing_ok=True)

    def _see_through(self, gate_id: int, known_verdict: str | None) -> Gate:
        attend(self._workspace, gate_id, Mode.FOLLOW, self._tick_log)
        with self._db.read() as session:
            gate = session.get_one(Gate, gate_id)
        if gate.verdict != known_verdict and gate.origin not in (Origin.PICK, Origin.LANDING):
            text = f"Gate {gate_id}, {gate.spec}: {gate.verdict}: {gate.reason}."
            self._tick_log.add("verdict", text, gate=gate_id, spec=gate.spec, verdict=gate.verdict)
        self._tick_log.problems(deliver(self._workspace, gate_id, self._tick_log, self._current))
        return gate
