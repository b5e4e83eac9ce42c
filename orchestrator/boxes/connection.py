"""Stay in touch with one run, through lost and frozen links, on a thread of its own."""

import base64
import logging
import os
import select
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal, TypedDict, assert_never

from orchestrator.boxes.box import Box, BoxError
from orchestrator.boxes.mode import Mode
from orchestrator.boxes.shipment import write_pack
from orchestrator.boxes.wakeup import Interrupted, Wakeup
from orchestrator.contract.messages import Attend, FilePiece, Message, RunNews, Signal
from orchestrator.contract.plan import Plan
from orchestrator.source.git import Repo

log = logging.getLogger(__name__)


@dataclass
class RunRequest:
    box: Box
    run: str
    folder: Path
    """Where the run's files are stored."""
    plan: Plan | None
    """None once the box is known to have it."""
    probably_held: list[str]
    """Trees that need not be sent again."""
    never_sent: bool
    retries: int
    patience: float
    have: set[str] = field(default_factory=set)


class Left(TypedDict):
    """The connection's last event."""

    kind: Literal["left"]
    trouble: str | None
    """Why the box could not be reached."""
    never_ran: bool


class Crashed(TypedDict):
    kind: Literal["crashed"]
    error: Exception


Event = RunNews | Left | Crashed


def unpack(piece: FilePiece) -> bytes:
    return zlib.decompress(base64.b64decode(piece["data"]))


class RunConnection(threading.Thread):
    def __init__(self, request: RunRequest, repo: Repo, mode: Mode, tell: Callable[[Event], None]) -> None:
        super().__init__(daemon=True)
        self._request, self._repo, self._mode, self._tell = request, repo, mode, tell
        self._wakeup = Wakeup()
        self._signals: dict[Signal, str] = {}
        self._sent_signals: dict[Signal, str] = {}
        self._answer = ""
        self._written: dict[Path, int] = {}
        self._leaving = False
        self._reached = False
        self._failures = 0
        self._last_contact = time.monotonic()

    def signal(self, name: Signal, reason: str) -> None:
        if name not in self._signals:
            log.debug("%s: signalling %s (%s)", self._request.box.host, name, reason)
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
            trouble = self._attend()
            self._tell({"kind": "left", "trouble": trouble, "never_ran": self._request.never_sent})
        except Exception as error:
            self._tell({"kind": "crashed", "error": error})

    def _attend(self) -> str | None:
        """Call until the box has answered in full. Returns the trouble, if it never does."""
        while not self._leaving:
            try:
                if self._call():
                    break
            except Interrupted:
                self._wakeup.clear()
            except BoxError as error:
                self._failures += 1
                self._request.never_sent &= not error.maybe_ran
                if self._is_hopeless(error):
                    return str(error)
                self._tell({"kind": "progress", "progress": {"phase": f"no contact, trying again: {error}"}})
                select.select([self._wakeup], [], [], 0.25 * 2 ** min(self._failures, 6))
                self._wakeup.clear()
        return None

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
        trees = {source.tree for source in plan.sources} if plan else set()
        # With no idea of what the box holds, ask before sending a whole tree.
        packs = bool(request.probably_held and trees - set(request.probably_held))

        def attach(file: IO[bytes]) -> None:
            write_pack(self._repo, trees, request.probably_held, file)

        call: Attend = {
            "verb": "attend",
            "run": request.run,
            "plan": plan.to_json() if plan else None,
            "pack": packs,
            "signals": self._sent_signals,
            "have": sorted(request.have),
            "follow": self._mode is Mode.FOLLOW,
            "revive": self._mode is not Mode.PEEK,
        }
        before = request.probably_held
        request.box.call(call, self._hear, self._wakeup, attach if packs else None)
        if self._answer == "need" and before == request.probably_held:
            raise BoxError(f"the tree did not arrive whole; remove store.git from {request.box.workdir}")
        if not self._answer or (self._answer == "started" and self._mode is Mode.FOLLOW):
            raise BoxError("the runner's answer was cut short", maybe_ran=True)
        return self._answer != "need"

    def _hear(self, message: Message) -> None:
        request = self._request
        self._reached = True
        # Not at every message: a call that always breaks just after it begins must run out of patience too.
        if message["kind"] in ("beat", "result"):
            self._failures, self._last_contact = 0, time.monotonic()
        match message["kind"]:
            case "need":
                self._answer = "need"
                request.probably_held = [*message["held"], "0" * 40]
            case "started":
                self._answer = "started"
                request.plan, request.never_sent = None, False
                self._tell(message)
            case "absent" | "lost" | "ended":
                self._answer = message["kind"]
                self._tell(message)
            case "result":
                request.have.add(message["name"])
                self._tell(message)
            case "progress":
                self._tell(message)
            case "file":
                self._store(message)
            case "beat" | "error" | "box" | "over":
                pass
            case _:
                assert_never(message)
        if self._answer == "started" and self._signals != self._sent_signals:
            raise Interrupted

    def _store(self, message: FilePiece) -> None:
        """Write one piece of a file, never truncating it: another controller may be storing the same bytes."""
        path = (self._request.folder / message["name"]).resolve()
        if not path.is_relative_to(self._request.folder.resolve()):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(0 if message["first"] else self._written[path])
            file.write(unpack(message))
            self._written[path] = file.tell()
