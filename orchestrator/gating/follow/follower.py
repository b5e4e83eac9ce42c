"""Attend the runs of some gates: store what they send, and tell each box what the others have found."""

import contextlib
import queue
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from orchestrator.boxes.box import Message
from orchestrator.boxes.connection import Mode, RunConnection, RunRequest
from orchestrator.contract.result import Result
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating.follow.conclude import conclude
from orchestrator.gating.follow.heads import check_heads
from orchestrator.gating.follow.ingest import ingest
from orchestrator.gating.prepare.placement import box_of
from orchestrator.gating.workspace import Workspace
from orchestrator.schema.settings import Settings
from orchestrator.verdict.gate import decide

_LOOK_FOR_CANCEL = 2.0
_CHECK_HEADS = 600.0
_STORE_PROGRESS = 20.0
_PATIENCE_WITH_OPTIONAL = 120.0


class Watcher(Protocol):
    def progress(self, run: Run, progress: Message) -> None: ...
    def result(self, run: Run, result: Result) -> None: ...
    def notice(self, text: str) -> None: ...


@dataclass
class _Attended:
    run: Run
    connection: RunConnection
    progress_stored: float = 0


def follow(
    workspace: Workspace,
    gate_ids: Iterable[int],
    mode: Mode,
    watcher: Watcher,
    concluded: Callable[[int], None] = lambda _: None,
) -> None:
    """`concluded` is called for each gate that has its verdict, as soon as it has."""
    _Follower(workspace, mode, watcher, concluded).follow(list(gate_ids))


class _Follower:
    def __init__(self, workspace: Workspace, mode: Mode, watcher: Watcher, concluded: Callable[[int], None]) -> None:
        self._workspace, self._db, self._mode = workspace, workspace.db, mode
        self._watcher, self._concluded = watcher, concluded
        self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()
        self._attended: dict[int, _Attended] = {}
        self._settings: dict[int, Settings] = {}
        self._warned: set[int] = set()

    def follow(self, gate_ids: list[int]) -> None:
        try:
            for gate_id in gate_ids:
                self._begin(gate_id)
            last_look = last_heads = time.monotonic()
            while self._attended:
                with contextlib.suppress(queue.Empty):
                    self._handle(*self._inbox.get(timeout=_LOOK_FOR_CANCEL))
                if time.monotonic() - last_look > _LOOK_FOR_CANCEL:
                    last_look = time.monotonic()
                    self._notice_cancels()
                if time.monotonic() - last_heads > _CHECK_HEADS:
                    last_heads = time.monotonic()
                    self._warn_of_moved_heads()
        finally:
            for attended in self._attended.values():
                if attended.connection.is_alive():
                    attended.connection.leave()

    def _begin(self, gate_id: int) -> None:
        with self._db.write() as session:
            gate = session.get_one(Gate, gate_id)
            self._settings[gate_id] = Settings.model_validate(gate.settings)
            runs = [run for run in gate.runs if run.state != "done"]
            for run in runs:
                connection = RunConnection(
                    self._request(session, run), self._workspace.repo, self._mode, partial(self._post, run.id)
                )
                self._attended[run.id] = _Attended(run, connection)
                run.trouble = None
                if run.state == "pending" and self._mode is not Mode.PEEK:
                    run.state = "sent"
            if runs:
                gate.heads = gate.finished = None
        self._coordinate(gate_id)
        for run in runs:
            self._watcher.progress(run, run.progress or {"phase": "connecting"})
            self._attended[run.id].connection.start()
        self._conclude_if_left(gate_id)

    def _request(self, session: Session, run: Run) -> RunRequest:
        settings = self._settings[run.gate_id]
        earlier = [
            other
            for state in ("started", "done")
            for other in queries.recent_runs(session, run.host, run.workdir, state)[:3]
        ]
        required = any(target["required"] for target in run.gate.targets if target["name"] == run.target)
        return RunRequest(
            box=box_of(settings, run.target, run.host),
            run=run.uid,
            folder=self._workspace.state / run.folder,
            plan=run.plan,
            probably_held=sorted({tree for other in earlier if not other.trouble for tree in other.trees}),
            never_sent=run.state == "pending",
            retries=settings.retries,
            patience=settings.reconnect if required else min(settings.reconnect, _PATIENCE_WITH_OPTIONAL),
            have=set(run.received),
        )

    def _post(self, run_id: int, message: Message) -> None:
        self._inbox.put((run_id, message))

    def _handle(self, run_id: int, message: Message) -> None:
        attended = self._attended[run_id]
        run, kind = attended.run, message["kind"]
        if kind == "crashed":
            raise message["error"]
        if kind == "progress":
            self._progress(attended, message["progress"])
        elif kind == "result":
            result = Result(**message["result"])
            ingest(self._workspace, self._settings[run.gate_id], run_id, message["name"], result)
            self._watcher.result(run, result)
            self._coordinate(run.gate_id)
        elif kind == "started":
            self._set(run, state="started", plan=None, trouble=None)
        elif kind == "ended":
            self._set(run, state="done", trouble=message["trouble"], progress=None)
        elif kind == "lost":
            self._progress(
                attended,
                {"phase": f"lost: its runner is gone; `train resume {run.gate_id}` starts it again", "lost": True},
            )
        elif kind == "absent":
            self._absent(run)
        elif kind == "left":
            self._left(attended, message)

    def _progress(self, attended: _Attended, progress: Message) -> None:
        self._watcher.progress(attended.run, progress)
        if (
            "done" not in progress
            or self._mode is not Mode.FOLLOW
            or time.monotonic() - attended.progress_stored > _STORE_PROGRESS
        ):
            attended.progress_stored = time.monotonic()
            self._set(attended.run, progress=progress)

    def _absent(self, run: Run) -> None:
        with self._db.read() as session:
            cancelled = session.get_one(Gate, run.gate_id).cancelled
        if run.state == "started":
            self._set(run, state="done", trouble=f"its folder is gone from {run.workdir} on {run.host}; gate it again")
        elif cancelled:
            self._set(run, state="done", plan=None)
        else:
            self._progress(self._attended[run.id], {"phase": f"not started; `train resume {run.gate_id}` starts it"})

    def _left(self, attended: _Attended, message: Message) -> None:
        run = attended.run
        attended.connection.leave()
        del self._attended[run.id]
        if trouble := message.get("trouble"):
            if message["never_ran"] and self._mode is not Mode.PEEK:
                # Another controller may have got through.
                trouble = f"cannot use {run.host}: {trouble}"
                self._set(run, Run.plan.is_not(None), state="done", trouble=trouble, progress=None)
            else:
                self._set(
                    run,
                    trouble=f"no contact with {run.host}: {trouble}; `train resume {run.gate_id}` collects its results",
                )
        self._watcher.progress(
            run, {"phase": run.trouble or "done", "final": True} if run.trouble or run.state == "done" else {}
        )
        self._coordinate(run.gate_id)
        self._conclude_if_left(run.gate_id)

    def _set(self, run: Run, *conditions: ColumnElement[bool], **values: object) -> None:
        """A run that another controller has seen end stays ended."""
        with self._db.write() as session:
            still_open = (Run.state != "done") | Run.plan.is_not(None)
            session.execute(update(Run).where(Run.id == run.id, still_open, *conditions).values(values))
        for name, value in values.items():
            setattr(run, name, value)

    def _coordinate(self, gate_id: int) -> None:
        attended = [each for each in self._attended.values() if each.run.gate_id == gate_id]
        if not attended:
            return
        with self._db.read() as session:
            gate = session.get_one(Gate, gate_id)
            verdict = decide(gate)
            never_started = {
                (run.target, run.host)
                for run in gate.runs
                if run.role == "candidate" and run.state == "done" and run.trouble
            }
        stops = verdict.word == "fail" and not gate.options["keep_going"]
        for each in attended:
            run, connection = each.run, each.connection
            if gate.cancelled:
                connection.signal("cancel", "cancelled")
            elif run.role == "reference" and (run.target, run.host) in never_started:
                connection.signal("cancel", "the stack itself was not measured")
            elif stops and verdict.broken_build:
                connection.signal("cancel" if run.role == "reference" else "stop", verdict.broken_build)
            elif stops:
                connection.signal("skip", verdict.reason.partition(":")[0])

    def _notice_cancels(self) -> None:
        with self._db.read() as session:
            cancelled = session.scalars(select(Gate.id).where(Gate.id.in_(self._settings), Gate.cancelled)).all()
        for gate_id in cancelled:
            self._coordinate(gate_id)

    def _warn_of_moved_heads(self) -> None:
        for gate_id in {each.run.gate_id for each in self._attended.values()} - self._warned:
            with self._db.read() as session:
                gate = session.get_one(Gate, gate_id)
            if stale := check_heads(self._workspace, self._settings[gate_id], gate).get("stale"):
                self._warned.add(gate_id)
                self._watcher.notice(f"Gate {gate_id} will be stale: {stale}. `train cancel {gate_id}` stops it.")

    def _conclude_if_left(self, gate_id: int) -> None:
        if any(each.run.gate_id == gate_id for each in self._attended.values()):
            return
        with self._db.read() as session:
            runs = session.get_one(Gate, gate_id).runs
        if self._mode is Mode.FOLLOW or all(run.state == "done" for run in runs):
            conclude(self._workspace, self._settings[gate_id], gate_id)
            self._concluded(gate_id)
