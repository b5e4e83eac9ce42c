"""One run's folder on the box: its plan, journal, results and the controller's signals."""

from __future__ import annotations

import contextlib
import errno
import json
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import cast

from orchestrator.contract.files import is_locked, read_json, write_json
from orchestrator.contract.launchers import NAMED_LAUNCHERS
from orchestrator.contract.messages import Progress, RunEnd, Signal
from orchestrator.contract.plan import Plan
from orchestrator.contract.result import Result
from orchestrator.runner.box import machine

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_PRIVATE = 0o700
_RESERVE_BYTES = 2_000_000
_WAIT_FOR_SPACE = 6 * 3600


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.workdir = path.parent.parent
        self.plan_file = path / "plan.json"
        self.journal = path / "journal.jsonl"
        self.attempts = path / "attempts"
        self.results = path / "results"
        self.launcher_lock = path / "launcher.lock"
        self.runner_lock = path / "runner.lock"
        self.log = path / "runner.log"
        self.admitted = path / "admitted"
        """Exists once a supervisor has run, so a queue that exits without it has not done its job."""
        self._end = path / "end.json"
        self._reserve = path / "reserve"

    def create(self, plan: Plan) -> None:
        for folder in (self.path, self.attempts, self.results):
            folder.mkdir(_PRIVATE, parents=True, exist_ok=True)
        self._reserve.write_bytes(bytes(_RESERVE_BYTES))
        write_json(self.plan_file, plan.to_json())

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(read_json(self.plan_file))

    @property
    def controller(self) -> str | None:
        """Read without `plan`, which a run of another version of train may not fit."""
        controller: str | None = (read_json(self.plan_file) or {}).get("controller")
        return controller

    @property
    def is_on_this_machine(self) -> bool:
        """Whether its processes can be seen from here. Read without `plan`, like `controller`."""
        target = read_json(self.plan_file)["target"]
        traits = NAMED_LAUNCHERS.get(target["launcher"])
        return bool(traits and not traits.picks_the_machine)

    @property
    def is_held(self) -> bool:
        """Whether a process of the runner is alive."""
        return is_locked(self.launcher_lock) or is_locked(self.runner_lock)

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines() if self.log.exists() else []
        return lines[-1][:200] if lines else ""

    def siblings(self) -> list[RunFolder]:
        """The box's other runs, newest first."""
        paths = sorted(self.path.parent.glob("train-*"), reverse=True)
        return [RunFolder(path) for path in paths if path != self.path]

    def note(self, progress: Progress) -> None:
        """The journal tells progress only; results are files of their own, so a torn line costs nothing."""
        # The line break comes first too, to close a line that a crash left open.
        with contextlib.suppress(OSError), self.journal.open("a") as file:
            file.write(f"\n{json.dumps({**progress, 'time': time.time()})}\n")

    def events(self, offset: int = 0) -> Iterator[tuple[Progress, int]]:
        """Each whole event past `offset`, with the offset after it."""
        with contextlib.suppress(FileNotFoundError), self.journal.open("rb") as file:
            file.seek(offset if offset <= self.journal.stat().st_size else 0)
            while (line := file.readline()).endswith(b"\n"):
                with contextlib.suppress(ValueError):
                    if isinstance(event := json.loads(line), dict) and {"phase", "time"} <= event.keys():
                        yield cast(Progress, event), file.tell()

    def launches(self) -> list[str]:
        """The box's boot id at each start of a worker. They are links, like signals, so that a full disk counts too."""
        return [str(link.readlink()) for link in sorted(self.path.glob("launch-*"))]

    def add_launch(self) -> None:
        (self.path / f"launch-{len(self.launches()) + 1:03}").symlink_to(machine.boot_id())

    def interruption(self) -> str:
        """Why the latest launch was needed."""
        return "the box rebooted" if len(set(self.launches()[-2:])) > 1 else "the runner was killed"

    def new_attempt(self, step: str) -> Path:
        folder = self.attempts / f"{len(list(self.attempts.iterdir())) + 1:03}-{step}"
        folder.mkdir()
        return folder

    def save(self, attempt: str, result: Result) -> None:
        self._write_surely(self.results / f"{attempt}.json", result.to_json())

    def saved(self) -> dict[str, Result]:
        found = {path.stem: read_json(path) for path in sorted(self.results.glob("[0-9]*.json"))}
        return {name: Result.from_json(data) for name, data in found.items() if data}

    def signal(self, name: Signal, reason: str) -> None:
        self.path.mkdir(_PRIVATE, parents=True, exist_ok=True)
        # A link's target is stored in its inode: this works on a full disk, and is atomic.
        with contextlib.suppress(FileExistsError):
            (self.path / name).symlink_to(reason.encode()[:400].decode(errors="ignore") or name)

    def signalled(self, *names: Signal) -> str | None:
        return next((str((self.path / name).readlink()) for name in names if (self.path / name).is_symlink()), None)

    def finish(self, trouble: str | None = None, runner_died: bool = False) -> None:
        self.end_with(RunEnd(trouble=trouble, runner_died=runner_died, failed=False, doubtful={}))

    def end_with(self, end: RunEnd) -> None:
        self._reserve.unlink(missing_ok=True)
        self._write_surely(self._end, end)

    @property
    def end(self) -> RunEnd | None:
        end = read_json(self._end)
        if not end:
            return None
        return RunEnd(
            trouble=end["trouble"],
            failed=end["failed"],
            runner_died=end.get("runner_died", False),
            doubtful=end.get("doubtful", {}),
        )

    def _write_surely(self, path: Path, value: object) -> None:
        """Hours of work may be in `value`: on a full disk, give up the reserve and then wait for space."""
        deadline = time.monotonic() + _WAIT_FOR_SPACE
        while True:
            try:
                return write_json(path, value)
            except OSError as error:
                if error.errno not in DISK_FULL or time.monotonic() > deadline:
                    raise
                self._reserve.unlink(missing_ok=True)
                time.sleep(0.5)
