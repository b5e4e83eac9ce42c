"""Stay in touch with one run, through lost and frozen links, on a thread of its own."""

import base64
import os
import select
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import IO, Any

from orchestrator.boxes.box import Box, BoxError, Interrupted, Message, Wakeup
from orchestrator.boxes.shipment import write_pack
from orchestrator.source.git import Repo


class Mode(Enum):
    FOLLOW = "start it if need be, and stay to the end"
    LAUNCH = "start it if need be, collect what is there, and leave"
    PEEK = "collect what is there, and start nothing"


@dataclass
class RunRequest:
    box: Box
    run: str
    folder: Path
    plan: dict[str, Any] | None
    """None once the box is known to have it."""
    probably_held: list[str]
    never_sent: bool
    retries: int
    patience: float
    have: set[str] = field(default_factory=set)


def unpack(message: Message) -> bytes:
    return zlib.decompress(base64.b64decode(message["data"]))


class RunConnection(threading.Thread):
    """Passes on the box's messages, then always one `left`: with `trouble` if the box could not be reached."""

    def __init__(self, request: RunRequest, repo: Repo, mode: Mode, tell: Callable[[Message], None]) -> None:
        super().__init__(daemon=True)
        self._request, self._repo, self._mode, self._tell = request, repo, mode, tell
        self._wakeup = Wakeup()
        self._signals: dict[str, str] = {}
        self._sent_signals: dict[str, str] = {}
        self._answer = ""
        self._written: dict[Path, int] = {}
        self._leaving = False
        self._reached = False
        self._failures = 0
        self._last_contact = time.monotonic()

    def signal(self, name: str, reason: str) -> None:
        if name not in self._signals:
            self._signals = {**self._signals, name: reason}
            if self._answer == "started":
                self._wakeup.ring()

    def leave(self) -> None:
        self._leaving = True
        self._wakeup.ring()
        self.join(5)
        if not self.is_alive():
            self._wakeup.close()

    def run(self) -> None:
        try:
            self._tell({"kind": "left", **self._attend()})
        except Exception as error:
            self._tell({"kind": "crashed", "error": error})

    def _attend(self) -> dict[str, Any]:
        request = self._request
        while not self._leaving:
            try:
                if self._call():
                    break
            except Interrupted:
                self._wakeup.clear()
            except BoxError as error:
                self._failures += 1
                request.never_sent &= not error.maybe_ran
                if self._is_hopeless(error):
                    return {"trouble": str(error), "never_ran": request.never_sent}
                self._tell({"kind": "progress", "progress": {"phase": f"no contact, trying again: {error}"}})
                select.select([self._wakeup], [], [], 0.25 * 2 ** min(self._failures, 6))
                self._wakeup.clear()
        return {}

    def _is_hopeless(self, error: BoxError) -> bool:
        if self._mode is Mode.PEEK or (error.permanent and not self._reached):
            return True
        if self._request.plan is None and self._mode is Mode.FOLLOW and "cancel" not in self._signals:
            return self._failures > 1 and time.monotonic() - self._last_contact > self._request.patience
        return error.permanent or self._failures > self._request.retries

    def _call(self) -> bool:
        """Returns False when another call is needed."""
        request = self._request
        self._answer, self._sent_signals = "", self._signals
        plan = request.plan if self._mode is not Mode.PEEK and "cancel" not in self._signals else None
        trees = {source["tree"] for source in plan["sources"]} if plan else set()
        # With no idea of what the box holds, ask before sending a whole tree.
        packs = bool(request.probably_held and trees - set(request.probably_held))

        def attach(file: IO[bytes]) -> None:
            write_pack(self._repo, trees, request.probably_held, file)

        body = {
            "run": request.run,
            "plan": plan,
            "pack": packs,
            "signals": self._sent_signals,
            "have": sorted(request.have),
            "follow": self._mode is Mode.FOLLOW,
            "revive": self._mode is not Mode.PEEK,
        }
        before = request.probably_held
        request.box.call("attend", body, self._hear, self._wakeup, attach if packs else None)
        if self._answer == "need" and before == request.probably_held:
            raise BoxError(f"the tree did not arrive whole; remove store.git from {request.box.workdir}")
        if not self._answer or (self._answer == "started" and self._mode is Mode.FOLLOW):
            raise BoxError("the runner's answer was cut short", maybe_ran=True)
        return self._answer != "need"

    def _hear(self, message: Message) -> None:
        request, kind = self._request, message["kind"]
        self._reached = True
        # Not at every message: a call that always breaks just after it begins must run out of patience too.
        if kind in ("beat", "result"):
            self._failures, self._last_contact = 0, time.monotonic()
        if kind in ("need", "absent", "started", "lost", "ended"):
            self._answer = kind
        if kind == "need":
            request.probably_held = [*message["held"], "0" * 40]
        elif kind == "started":
            request.plan, request.never_sent = None, False
        elif kind == "result":
            request.have.add(message["name"])
        if kind == "file":
            self._store(message)
        elif kind not in ("need", "beat"):
            self._tell(message)
        if self._answer == "started" and self._signals != self._sent_signals:
            raise Interrupted

    def _store(self, message: Message) -> None:
        """Written in place, never truncated: another controller may be storing the same bytes."""
        path = (self._request.folder / message["name"]).resolve()
        if not path.is_relative_to(self._request.folder.resolve()):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(0 if message["first"] else self._written[path])
            file.write(unpack(message))
            self._written[path] = file.tell()
