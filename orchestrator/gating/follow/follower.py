"""Stay in touch with a gate's runs: store what they send, and tell each box what the others have found."""

import contextlib
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import assert_never

from sqlalchemy.orm import Session, selectinload

from orchestrator.boxes.box import box_of
from orchestrator.boxes.connection import Event, Left, RunConnection, RunRequest
from orchestrator.boxes.mode import Mode
from orchestrator.contract.messages import Progress
from orchestrator.contract.result import Result
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.columns import RunState
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating import lifecycle
from orchestrator.gating.follow.heads import check_heads
from orchestrator.gating.follow.ingest import ingest
from orchestrator.gating.follow.signals import signals_for
from orchestrator.gating.project import Project
from orchestrator.gating.settle.settle import Settler
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import Workspace
from orchestrator.source.stack.compose import restore
from orchestrator.source.stack.mirror import Mirror

_LOOK_FOR_CANCEL = 2.0
_CHECK_HEADS = 600.0
_STORE_PROGRESS = 20.0
_PATIENCE_WITH_OPTIONAL = 120.0


@dataclass
class _Attended:
    run: Run
    connection: RunConnection
    progress_stored: float = 0


def follow(workspace: Workspace, gate_id: int, mode: Mode, watcher: Watcher, project: Project | None = None) -> Gate:
    """Returns the gate with its runs, once every connection has ended."""
    if not project:
        _restore_mirror(workspace, gate_id)
    _Follower(workspace, gate_id, mode, watcher, Settler(workspace, gate_id, project)).follow()
    with workspace.db.read() as session:
        return session.get_one(Gate, gate_id, options=[selectinload(Gate.runs)])


class _Follower:
    def __init__(self, workspace: Workspace, gate_id: int, mode: Mode, watcher: Watcher, settler: Settler) -> None:
        self._workspace, self._db, self._gate_id = workspace, workspace.db, gate_id
        self._mode, self._watcher, self._settler = mode, watcher, settler
        self._inbox: queue.SimpleQueue[tuple[int, Event]] = queue.SimpleQueue()
        self._attended: dict[int, _Attended] = {}
        self._called: set[int] = set()
        self._warned_of_heads = False
        with self._db.read() as session:
            self._settings = session.get_one(Gate, gate_id).settings

    def follow(self) -> None:
        try:
            self._connect(self._mode)
            if not self._attended:
                self._coordinate()
            last_look = last_heads = time.monotonic()
            while self._attended:
                if self._take_events():
                    self._coordinate()
                if time.monotonic() - last_look > _LOOK_FOR_CANCEL:
                    last_look = time.monotonic()
                    if self._may_have_news():
                        self._coordinate()
                if time.monotonic() - last_heads > _CHECK_HEADS:
                    last_heads = time.monotonic()
                    self._warn_of_moved_heads()
        finally:
            for attended in self._attended.values():
                if attended.connection.is_alive():
                    attended.connection.leave()

    def _take_events(self) -> bool:
        """Handle all that has come in. Returns whether any of it bears on a ruling."""
        kinds: set[str] = set()
        with contextlib.suppress(queue.Empty):
            while True:
                run_id, event = self._inbox.get(timeout=0 if kinds else _LOOK_FOR_CANCEL)
                self._handle(run_id, event)
                kinds.add(event["kind"])
        return not kinds.isdisjoint(("result", "left"))

    def _may_have_news(self) -> bool:
        """From another controller: a cancel, or a build of the base, which spares a control its wait for the box."""
        with self._db.read() as session:
            gate = session.get_one(Gate, self._gate_id)
            suspects = [cell for cell in gate.own_cells if cell.ruling and cell.ruling.get("suspect")]
            return gate.cancelled or any(cell.is_build for cell in suspects)

    def _connect(self, mode: Mode) -> None:
        """Call the box of each run that this controller has not called yet."""
        with self._db.write() as session:
            gate = session.get_one(Gate, self._gate_id)
            runs = [run for run in gate.runs if not run.is_over and run.id not in self._called]
            for run in runs:
                tell = partial(self._post, run.id)
                connection = RunConnection(self._request(session, run), self._workspace.repo, mode, tell)
                self._attended[run.id] = _Attended(run, connection)
                self._called.add(run.id)
                lifecycle.attending(run, may_start=mode is not Mode.PEEK)
        self._signal()
        for run in runs:
            self._watcher.progress(run, run.progress or {"phase": "connecting"})
            self._attended[run.id].connection.start()

    def _request(self, session: Session, run: Run) -> RunRequest:
        settings = self._settings
        earlier = [
            other
            for state in (RunState.STARTED, RunState.DONE)
            for other in queries.recent_runs(session, run.host, run.workdir, state)[:3]
        ]
        required = run.target in run.gate.required_targets
        return RunRequest(
            box=box_of(settings, run.target, run.host),
            run=run.uid,
            folder=self._workspace.state / run.folder,
            plan=run.plan,
            probably_held=sorted({tree for other in earlier if not other.trouble for tree in other.trees}),
            never_sent=run.state is RunState.PENDING,
            retries=settings.retries,
            patience=settings.reconnect if required else min(settings.reconnect, _PATIENCE_WITH_OPTIONAL),
            have=set(run.received),
        )

    def _post(self, run_id: int, event: Event) -> None:
        self._inbox.put((run_id, event))

    def _handle(self, run_id: int, event: Event) -> None:
        attended = self._attended[run_id]
        match event["kind"]:
            case "started":
                self._change(attended, lifecycle.started)
            case "progress":
                self._progress(attended, event["progress"])
            case "result":
                result = Result.from_json(event["result"])
                ingest(self._workspace, self._settings, run_id, event["name"], result)
                self._watcher.result(attended.run, result)
            case "ended":
                self._change(attended, partial(lifecycle.ended, trouble=event["end"]["trouble"]))
            case "lost":
                self._change(attended, lifecycle.lost)
            case "absent":
                self._change(attended, lifecycle.absent)
            case "left":
                self._left(attended, event)
            case "crashed":
                raise event["error"]
            case _:
                assert_never(event)

    def _change(self, attended: _Attended, transition: Callable[[Run], None]) -> None:
        with self._db.write() as session:
            attended.run = session.get_one(Run, attended.run.id)
            transition(attended.run)

    def _progress(self, attended: _Attended, progress: Progress) -> None:
        self._watcher.progress(attended.run, progress)
        only_a_count = "done" in progress and self._mode is Mode.FOLLOW
        if not only_a_count or time.monotonic() - attended.progress_stored > _STORE_PROGRESS:
            attended.progress_stored = time.monotonic()
            self._change(attended, partial(lifecycle.progressed, progress=progress))

    def _left(self, attended: _Attended, event: Left) -> None:
        attended.connection.leave()
        del self._attended[attended.run.id]
        if event["trouble"]:
            never_ran = event["never_ran"] and self._mode is not Mode.PEEK
            transition = lifecycle.unreached if never_ran else lifecycle.silent
            self._change(attended, partial(transition, cause=event["trouble"]))
        self._watcher.left(attended.run)

    def _coordinate(self) -> None:
        """Rule on what has come in, and start the controls that this calls for, even for a mere look."""
        self._settler.settle()
        with self._db.read() as session:
            runs = session.get_one(Gate, self._gate_id).runs
        if any(not run.is_over and run.id not in self._called for run in runs):
            self._connect(Mode.LAUNCH if self._mode is Mode.PEEK else self._mode)
        else:
            self._signal()

    def _signal(self) -> None:
        if not self._attended:
            return
        with self._db.read() as session:
            signals = signals_for(session.get_one(Gate, self._gate_id))
        for run_id in signals.keys() & self._attended.keys():
            self._attended[run_id].connection.signal(*signals[run_id])

    def _warn_of_moved_heads(self) -> None:
        if self._warned_of_heads:
            return
        if stale := check_heads(self._workspace, self._gate_id).get("stale"):
            self._warned_of_heads = True
            number = self._gate_id
            self._watcher.notice(f"Gate {number} will be stale: {stale}. `train cancel {number}` stops it.")


def _restore_mirror(workspace: Workspace, gate_id: int) -> None:
    """Someone may have deleted it. If the origin cannot help either, what needs the trees says so."""
    with workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        origin = None if workspace.repo.commit(gate.stack.commit) else gate.settings.repo
    if origin:
        with contextlib.suppress(TrainError):
            mirror = Mirror(workspace.state, origin)
            for stack in filter(None, (gate.stack, gate.against)):
                restore(mirror, stack)
