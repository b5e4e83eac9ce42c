"""The relay and the marker of one draw. Whatever befalls the marker, the relay goes on."""

from __future__ import annotations

import pickle
import subprocess
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import cast

from orchestrator.contract.files import read_json, write_json
from orchestrator.contract.stopping import StopRules
from orchestrator.runner.entry import module_command
from orchestrator.runner.workloads.atlas import marker
from orchestrator.runner.workloads.atlas.marker import MARKS_FILE, RULES_FILE, Marks
from orchestrator.runner.workloads.atlas.relay import Piece, Relay

_MOST_PIECES_WAITING = 100_000
_CATCHING_UP_SECONDS = 5


class Marking:
    def __init__(self, folder: Path, server_port: int, rules: StopRules) -> None:
        """`folder` holds the draw's bundle."""
        self._folder, self._log = folder, folder / "marker.log"
        self._waiting: SimpleQueue[Piece | None] = SimpleQueue()
        self._trouble: str | None = None
        self._copying = True
        write_json(folder / RULES_FILE, rules)
        with self._log.open("wb") as log:
            command = module_command(marker.__name__, str(folder))
            self._marker = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log)
        Thread(target=self._feed, daemon=True).start()
        try:
            self._relay = Relay(server_port, self._copy)
        except OSError:
            self._end_marker()
            raise
        self.port = self._relay.port

    def stop(self) -> Marks | None:
        """The marks so far, once they settle the draw."""
        marks = self.marks() if self._marker.poll() == 0 else None
        return marks if marks and marks["stopped"] else None

    def close(self) -> str | None:
        """Returns what kept the replies from being marked, if anything did."""
        self._relay.close()
        self._end_marker()
        if marks := self.marks():
            return marks["trouble"] or self._trouble
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return self._trouble or f"the marking ended with {last_line[:200] or f'code {self._marker.returncode}'}"

    def marks(self) -> Marks | None:
        return cast("Marks | None", read_json(self._folder / MARKS_FILE))

    def _copy(self, piece: Piece) -> None:
        if self._copying and self._waiting.qsize() > _MOST_PIECES_WAITING:
            self._copying, self._trouble = False, "the marking fell behind"
        if self._copying:
            self._waiting.put(piece)

    def _feed(self) -> None:
        assert self._marker.stdin
        with suppress(OSError), self._marker.stdin as pipe:
            while piece := self._waiting.get():
                pickle.dump(piece, pipe)
                pipe.flush()
        self._copying = False

    def _end_marker(self) -> None:
        self._waiting.put(None)
        try:
            self._marker.wait(_CATCHING_UP_SECONDS)
        except subprocess.TimeoutExpired:
            self._trouble = "the marking fell behind"
            self._marker.kill()
            self._marker.wait()
