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

from orchestrator.boxes.box import Bell, Box, BoxError, Interrupted, Message
from orchestrator.boxes.shipment import write_pack
from orchestrator.git import Repo


class Mode(Enum):
    FOLLOW = "start it if need be, and stay to the end"
    LAUNCH = "start it if need be, collect what is there, and leave"
    PEEK = "collect what is there, and start nothing"


@dataclass
class Errand:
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


class Attendant(threading.Thread):
    """Passes on the box's messages, then always one `left`: with `trouble` if the box could not be reached."""

    def __init__(self, errand: Errand, repo: Repo, mode: Mode, tell: Callable[[Message], None]) -> None:
        super().__init__(daemon=True)
        self._errand, self._repo, self._mode, self._tell = errand, repo, mode, tell
        self._bell = Bell()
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
                self._bell.ring()

    def leave(self) -> None:
        self._leaving = True
        self._bell.ring()
        self.join(5)
        if not self.is_alive():
            self._bell.close()

    def run(self) -> None:
        try:
            self._tell({"kind": "left", **self._attend()})
        except Exception as error:
            self._tell({"kind": "crashed", "error": error})

    def _attend(self) -> dict[str, Any]:
        errand = self._errand
        while not self._leaving:
            try:
                if self._call():
                    break
            except Interrupted:
                self._bell.clear()
            except BoxError as error:
                self._failures += 1
                errand.never_sent &= not error.maybe_ran
                if self._is_hopeless(error):
                    return {"trouble": str(error), "never_ran": errand.never_sent}
                self._tell({"kind": "progress", "progress": {"phase": f"no contact, trying again: {error}"}})
                select.select([self._bell], [], [], 0.25 * 2 ** min(self._failures, 6))
                self._bell.clear()
        return {}

    def _is_hopeless(self, error: BoxError) -> bool:
        if self._mode is Mode.PEEK or (error.permanent and not self._reached):
            return True
        if self._errand.plan is None and self._mode is Mode.FOLLOW and "cancel" not in self._signals:
            return self._failures > 1 and time.monotonic() - self._last_contact > self._errand.patience
        return error.permanent or self._failures > self._errand.retries

    def _call(self) -> bool:
        """Returns False when another call is needed."""
        errand = self._errand
        self._answer, self._sent_signals = "", self._signals
        plan = errand.plan if self._mode is not Mode.PEEK and "cancel" not in self._signals else None
        trees = {source["tree"] for source in plan["sources"]} if plan else set()
        # With no idea of what the box holds, ask before sending a whole tree.
        packs = bool(errand.probably_held and trees - set(errand.probably_held))

        def attach(file: IO[bytes]) -> None:
            write_pack(self._repo, trees, errand.probably_held, file)

        request = {
            "run": errand.run,
            "plan": plan,
            "pack": packs,
            "signals": self._sent_signals,
            "have": sorted(errand.have),
            "follow": self._mode is Mode.FOLLOW,
            "revive": self._mode is not Mode.PEEK,
        }
        before = errand.probably_held
        errand.box.call("attend", request, self._hear, self._bell, attach if packs else None)
        if self._answer == "need" and before == errand.probably_held:
            raise BoxError(f"the tree did not arrive whole; remove store.git from {errand.box.workdir}")
        if not self._answer or (self._answer == "started" and self._mode is Mode.FOLLOW):
            raise BoxError("the runner's answer was cut short", maybe_ran=True)
        return self._answer != "need"

    def _hear(self, message: Message) -> None:
        errand, kind = self._errand, message["kind"]
        self._reached = True
        # Not at every message: a call that always breaks just after it begins must run out of patience too.
        if kind in ("beat", "result"):
            self._failures, self._last_contact = 0, time.monotonic()
        if kind in ("need", "absent", "started", "lost", "ended"):
            self._answer = kind
        if kind == "need":
            errand.probably_held = [*message["held"], "0" * 40]
        elif kind == "started":
            errand.plan, errand.never_sent = None, False
        elif kind == "result":
            errand.have.add(message["name"])
        if kind == "file":
            self._store(message)
        elif kind not in ("need", "beat"):
            self._tell(message)
        if self._answer == "started" and self._signals != self._sent_signals:
            raise Interrupted

    def _store(self, message: Message) -> None:
        """Written in place, never truncated: another controller may be storing the same bytes."""
        path = (self._errand.folder / message["name"]).resolve()
        if not path.is_relative_to(self._errand.folder.resolve()):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(0 if message["first"] else self._written[path])
            file.write(unpack(message))
            self._written[path] = file.tell()
