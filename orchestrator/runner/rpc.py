"""Answer one call from a controller: a JSON line in, marked JSON lines out (a login may print anything else)."""

from __future__ import annotations

import base64
import itertools
import json
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from orchestrator.contract.files import read_json, regular_files
from orchestrator.contract.result import Ended
from orchestrator.contract.secrets import pieces, redact
from orchestrator.runner import launch
from orchestrator.runner.box import box_lock
from orchestrator.runner.box.store import Store
from orchestrator.runner.entry import HOME, MESSAGE_MARK
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers import slurm
from orchestrator.runner.tidy import is_held

_HEARTBEAT = 4.0
_SLURM_POLL = 5.0
_MAX_OUT_BYTES = 256_000_000
_speaking = threading.Lock()


def answer(verb: str) -> None:
    threading.Thread(target=_beat, daemon=True).start()
    # Unbuffered, so that git can read the pack that follows the request.
    stdin = os.fdopen(0, "rb", buffering=0)
    wanted, text = int(stdin.readline()), b""
    while len(text) < wanted and (more := stdin.read(wanted - len(text))):
        text += more
    verbs: dict[str, Callable[[dict[str, Any], IO[bytes]], None]] = {"attend": attend, "look": look, "logs": logs}
    try:
        os.utime(HOME)
        verbs[verb](json.loads(text), stdin)
    except (Ended, OSError) as error:
        say("error", reason=str(error))
    # Not in the middle of a beat.
    _speaking.acquire()


def say(kind: str, **facts: Any) -> None:
    with _speaking:
        try:
            sys.stdout.write(f"\n{MESSAGE_MARK}{json.dumps({'kind': kind, **facts})}\n")
            sys.stdout.flush()
        except OSError:
            os._exit(0)


def _beat() -> None:
    """Tells a slow upload or a slow `stop` from a frozen link, and notices a controller that has gone."""
    while True:
        time.sleep(_HEARTBEAT)
        say("beat")


def _run(request: dict[str, Any]) -> RunFolder:
    return RunFolder(HOME.parent.parent / "runs" / request["run"])


def look(request: dict[str, Any], _: IO[bytes]) -> None:
    say("box", holder=box_lock.holder(box_lock.path_of(request["lock"])))


def logs(request: dict[str, Any], _: IO[bytes]) -> None:
    run = _run(request)
    over = bool(run.launches()) and not launch.is_alive(run)
    for path in sorted(run.attempts.glob("*/*.log")):
        offset = request["offsets"].get(str(path.relative_to(run.path)), 0)
        if path.stat().st_size != offset:
            _send_file(run, path, min(offset, path.stat().st_size))
    if over:
        say("over")


def attend(request: dict[str, Any], stdin: IO[bytes]) -> None:
    """Create the run if a plan is given, pass on signals, keep it running, and report until it ends."""
    run = _run(request)
    # Signals come first, so that a cancel also holds against a plan that is still on its way.
    for name, reason in request["signals"].items():
        run.signal(name, reason)
    if not run.plan_file.exists():
        if not (plan := request.get("plan")):
            return say("absent")
        trees = [source["tree"] for source in plan["sources"]]
        held = Store(run.workdir).receive(run.path.name, trees, stdin if request["pack"] else None)
        if held is not None:
            return say("need", held=held)
        run.create(plan)
    if "cancel" in request["signals"]:
        slurm.withdraw(run)
    if request["revive"]:
        launch.ensure_running(run)
    say("started")
    _Reporter(run, set(request["have"])).report(request["follow"], request["revive"])


class _Reporter:
    def __init__(self, run: RunFolder, have: set[str]) -> None:
        self._run, self._have = run, have
        self._sent_files: set[Path] = set()
        self._offset = 0

    def report(self, follow: bool, revive: bool) -> None:
        run, pause = self._run, 0.01
        last_poll = -_SLURM_POLL
        while True:
            held = is_held(run)
            end = run.end
            if self._send_news():
                pause = 0.01
            # Only once the runner has gone is nothing of the run left on the box.
            if end and not held:
                for attempt in self._have:
                    self._send_result_files(attempt)
                self._send_once([*run.path.glob("*.log"), *run.attempts.glob("*/*.log")])
                return say("ended", trouble=end["trouble"])
            if not held and (run.plan.target["launcher"] != "slurm" or time.monotonic() - last_poll > _SLURM_POLL):
                last_poll = time.monotonic()
                if revive:
                    launch.ensure_running(run)
                elif launch.is_lost(run):
                    return say("lost")
            if not follow and not end:
                return None
            time.sleep(pause := min(pause * 1.15, 0.25))

    def _send_news(self) -> bool:
        catching_up = self._offset == 0
        progress = []
        for event, self._offset in self._run.events(self._offset):  # noqa: B020
            if event.get("event") == "progress":
                progress.append(event)
        unsent = progress[-1:] if catching_up else progress[:]
        for path in sorted(self._run.results.glob("[0-9]*.json")):
            if path.stem not in self._have and (result := read_json(path)):
                while unsent and unsent[0]["time"] < result["started"] + result["seconds"]:
                    say("progress", progress=unsent.pop(0))
                self._send_result_files(path.stem)
                say("result", name=path.stem, result=result)
                self._have.add(path.stem)
        for event in unsent:
            say("progress", progress=event)
        return bool(progress) and "done" not in progress[-1]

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
            say("file", name=str(path.relative_to(run.path)), first=not number, offset=file.tell(), data=packed)
