"""Answer one call from a controller; `contract/messages.py` defines the calls."""

from __future__ import annotations

import base64
import itertools
import json
import os
import sys
import threading
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from orchestrator.contract.files import read_json, regular_files
from orchestrator.contract.messages import MESSAGE_MARK, Attend, Call, Message, ReadLogs
from orchestrator.contract.plan import Plan
from orchestrator.contract.result import Result
from orchestrator.contract.secrets import pieces, redact
from orchestrator.runner import launch
from orchestrator.runner.box import box_lock
from orchestrator.runner.box.store import Store
from orchestrator.runner.endings import Ended
from orchestrator.runner.entry import HOME
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import launcher_for

_HEARTBEAT = 4.0
_MAX_OUT_BYTES = 256_000_000
_speaking = threading.Lock()


def answer() -> None:
    threading.Thread(target=_beat, daemon=True).start()
    # Unbuffered, so that git can read the pack that follows the request.
    stdin = os.fdopen(0, "rb", buffering=0)
    wanted, text = int(stdin.readline()), b""
    while len(text) < wanted and (more := stdin.read(wanted - len(text))):
        text += more
    call: Call = json.loads(text)
    try:
        os.utime(HOME)
        if call["verb"] == "attend":
            _attend(call, stdin)
        elif call["verb"] == "look":
            say({"kind": "box", "holder": box_lock.holder(box_lock.path_of(call["lock"]))})
        else:
            _send_logs(call)
    except (Ended, OSError) as error:
        say({"kind": "error", "reason": str(error)})
    # The process must not end in the middle of a beat.
    _speaking.acquire()


def say(message: Message) -> None:
    with _speaking:
        try:
            sys.stdout.write(f"\n{MESSAGE_MARK}{json.dumps(message)}\n")
            sys.stdout.flush()
        except OSError:
            os._exit(0)


def _beat() -> None:
    """Tells a slow upload or a slow `stop` from a frozen link, and notices a controller that has gone."""
    while True:
        time.sleep(_HEARTBEAT)
        say({"kind": "beat"})


def _run_named(name: str) -> RunFolder:
    return RunFolder(HOME.parent.parent / "runs" / name)


def _send_logs(call: ReadLogs) -> None:
    run = _run_named(call["run"])
    over = bool(run.launches()) and not launch.is_alive(run)
    for path in sorted(run.attempts.glob("*/*.log")):
        offset = call["offsets"].get(str(path.relative_to(run.path)), 0)
        if path.stat().st_size != offset:
            _send_file(run, path, min(offset, path.stat().st_size))
    if over:
        say({"kind": "over"})


def _attend(call: Attend, stdin: IO[bytes]) -> None:
    run = _run_named(call["run"])
    # Signals come first, so that a cancel also holds against a plan that is still on its way.
    for name, reason in call["signals"].items():
        run.signal(name, reason)
    if not run.plan_file.exists():
        if not call["plan"]:
            say({"kind": "absent"})
            return
        plan = Plan.from_json(call["plan"])
        trees = [source.tree for source in plan.sources]
        held = Store(run.workdir).receive(run.path.name, trees, stdin if call["pack"] else None)
        if held is not None:
            say({"kind": "need", "held": held})
            return
        run.create(plan)
    if "cancel" in call["signals"]:
        launcher_for(run).withdraw()
    if call["revive"]:
        launch.ensure_running(run)
    say({"kind": "started"})
    _Reporter(run, set(call["have"])).report(call["follow"], call["revive"])


class _Reporter:
    def __init__(self, run: RunFolder, have: set[str]) -> None:
        self._run, self._have = run, have
        self._sent_files: set[Path] = set()
        self._offset = 0

    def report(self, follow: bool, revive: bool) -> None:
        run, pause = self._run, 0.01
        poll_seconds = launcher_for(run).poll_seconds
        last_poll = -poll_seconds
        while True:
            held = run.is_held
            end = run.end
            if self._send_news():
                pause = 0.01
            # Only once the runner has gone is nothing of the run left on the box.
            if end and not held:
                for attempt in self._have:
                    self._send_result_files(attempt)
                self._send_once([*run.path.glob("*.log"), *run.attempts.glob("*/*.log")])
                say({"kind": "ended", "end": end})
                return
            if not held and time.monotonic() - last_poll >= poll_seconds:
                last_poll = time.monotonic()
                if revive:
                    launch.ensure_running(run)
                elif launch.is_lost(run):
                    say({"kind": "lost"})
                    return
            if not follow and not end:
                return
            time.sleep(pause := min(pause * 1.15, 0.25))

    def _send_news(self) -> bool:
        """Send progress and results in the order in which they happened. Returns whether a new phase has begun."""
        catching_up = self._offset == 0
        events = []
        for event, offset in self._run.events(self._offset):
            events.append(event)
            self._offset = offset
        unsent = events[-1:] if catching_up else events[:]
        for path in sorted(self._run.results.glob("[0-9]*.json")):
            if path.stem not in self._have and (saved := read_json(path)):
                result = Result.from_json(saved)
                while unsent and unsent[0]["time"] < result.started + result.seconds:
                    say({"kind": "progress", "progress": unsent.pop(0)})
                self._send_result_files(path.stem)
                say({"kind": "result", "name": path.stem, "result": saved})
                self._have.add(path.stem)
        for event in unsent:
            say({"kind": "progress", "progress": event})
        return bool(events) and "done" not in events[-1]

    def _send_result_files(self, attempt: str) -> None:
        folder = self._run.attempts / attempt
        # A server's log is still growing when its result is known, so it waits for the end.
        self._send_once(path for path in folder.glob("*.log") if path.name != "server.log")
        by_size = sorted((path.stat().st_size, path) for path in regular_files(folder / "out"))
        totals = itertools.accumulate(size for size, _ in by_size)
        self._send_once(path for (_, path), total in zip(by_size, totals, strict=True) if total <= _MAX_OUT_BYTES)

    def _send_once(self, paths: Iterable[Path]) -> None:
        for path in set(paths) - self._sent_files:
            self._sent_files.add(path)
            _send_file(self._run, path, 0)


def _send_file(run: RunFolder, path: Path, offset: int) -> None:
    if not os.access(path, os.R_OK):
        return
    with path.open("rb") as file:
        file.seek(offset)
        data = pieces(file)
        # An empty file is sent too.
        for number, piece in enumerate(itertools.chain([next(data, b"")], data)):
            packed = base64.b64encode(zlib.compress(redact(piece, {}), 1)).decode()
            name = str(path.relative_to(run.path))
            say({"kind": "file", "name": name, "first": number == 0, "offset": file.tell(), "data": packed})
