"""What every kind of job shares: its files, its deadline, its progress, and noticing that it has stalled."""

from __future__ import annotations

import base64
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar, cast

from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.result import Grade
from orchestrator.contract.settings import JobSettings
from orchestrator.contract.stopping import StopRules
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box.shell import Process
from orchestrator.runner.endings import Hung, Stalled

# ROCm's own line. A test may well print the names of other timeouts.
_HANG = re.compile(rb"HW Exception by GPU [^\n]{0,100}GPU Hang")

Settings = TypeVar("Settings", bound=JobSettings)
Seen = Iterator[tuple[Grade, str]]
Examination = Callable[[LiveAttempt], Seen]


class Workload(ABC, Generic[Settings]):
    """`Settings` lists the keys of this kind's job file."""

    needs_tool_calls = False
    """Whether the server's first reply must call the tool that it is offered."""
    progress_pattern = re.compile(rb"(?:\xc2\xb7 |\[)\s*(\d{1,9})/(\d{1,9})\b")
    """Finds how many are done, and of how many, in the job's output."""

    @classmethod
    def examinations(cls, job: Settings) -> dict[str, Examination]:
        """What `train doctor` looks at for this job, by name."""
        return {}

    def __init__(self, attempt: LiveAttempt) -> None:
        self.attempt = attempt
        self.job = cast(Settings, attempt.step.job)
        self.result = attempt.result
        self.files = attempt.folder / "job"
        self.env: dict[str, str | None] = dict(attempt.step.profile["env"]) if attempt.step.profile else {}
        self._process: Process | None = None
        self._hang: str | None = None

    def prepare(self) -> None:
        """Do what can fail before the server spends minutes loading."""
        self.files.mkdir()
        self.env["TRAIN_JOB"] = str(self.files)
        for name, content in self.attempt.step.files.items():
            (self.files / name).write_bytes(base64.b64decode(content))
            (self.files / name).chmod(0o755)

    @abstractmethod
    def run(self) -> None:
        """Fill in the attempt's result, or raise."""

    def stop_rules(self) -> StopRules:
        """For a job that marks samples as they come."""
        step = self.attempt.step
        return StopRules(reference=step.reference_samples or {}, early_pass=None, to_outdo=step.to_outdo or {})

    def listen(self, lines: bytes) -> None:
        if b"GPU Hang" in lines and (hang := _HANG.search(lines)):
            self._hang = hang[0].decode(errors="replace")
        if counts := self.progress_pattern.findall(uncoloured(lines[-2000:])):
            self.attempt.progress(int(counts[-1][0]), int(counts[-1][1]))

    def watch(self) -> None:
        """Called throughout the job, which it ends by raising."""
        self._refuse_a_hang()
        stall = self.job["stall"]
        if self._process and stall and time.monotonic() - self._process.last_output > stall:
            raise Stalled(f"the workload stalled: no progress for {stall:g} s", self._process.log.tail())

    def execute(self, command: str, capture: bool = False) -> Process:
        shell = self.attempt.shell
        self.attempt.phase("running")
        self._process = shell.start(command, self.attempt.folder / "job.log", self.env, self.listen, capture)
        with shell.guarded(self.watch):
            shell.finish(self._process, self.job["timeout"], "the job")
        self.attempt.redact_output()
        self._refuse_a_hang()
        return self._process

    def _refuse_a_hang(self) -> None:
        if self._hang and self._process:
            raise Hung(f"the GPU hung: {self._hang}", self._process.log.tail())

    def interrupt(self) -> None:
        if self._process:
            self._process.terminate()
