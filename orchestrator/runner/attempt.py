"""One attempt at one step: its folder, its shell, its progress and its result."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator.contract.files import regular_files
from orchestrator.contract.messages import Progress
from orchestrator.contract.plan import Step
from orchestrator.contract.result import Result
from orchestrator.contract.secrets import as_secrets, redact_all, redact_file, secrets_in
from orchestrator.runner.box import machine, outside, processes
from orchestrator.runner.box.shell import Env, Shell
from orchestrator.runner.endings import Ended, Failed, Hung, Outlasted, Trouble
from orchestrator.runner.folder import RunFolder

_NEARLY_FULL = 1_000_000
_FULL_DISK_EXPLAINS_FOR = 600
_PROGRESS_INTERVAL = 1.0


def target_shell(run: RunFolder, checkout: Path) -> Shell:
    target = run.plan.target
    variables = {
        processes.MARKER: str(run.path),
        "TRAIN_TARGET": run.plan.name,
        "TRAIN_VENDOR": target["vendor"],
        "TRAIN_ARCH": target["arch"],
        "TRAIN_WORKDIR": str(run.workdir),
    }
    return Shell(target, checkout, variables)


class LiveAttempt:
    def __init__(
        self, run: RunFolder, step: Step, checkout: Path, supervisor: processes.Proc | None, last_try: bool = True
    ) -> None:
        self.run = run
        self.step = step
        self.supervisor = supervisor
        self.target = run.plan.target
        self.folder = run.new_attempt(step.name)
        self.out = self.folder / "out"
        self.result = Result(step.name, started=time.time(), uptime=machine.uptime())
        self.shell = target_shell(run, checkout)
        self.shell.variables["TRAIN_OUT"] = str(self.out)
        self.environment: dict[str, str] = {}
        self.api_key: str | None = None
        self.saved = False
        self.before_saving: Callable[[], None] = lambda: None
        self._last_try = last_try
        self._oom_kills = machine.oom_kills()
        self._disk_last_full = -math.inf
        self._began = self._phase_began = self._last_progress = time.monotonic()
        self._phase = ""

    def perform(self, action: Callable[[LiveAttempt], None], guard: Callable[[], None]) -> Result:
        try:
            with self.shell.guarded(guard), self.shell.guarded(self._watch_disk):
                self.out.mkdir()
                action(self)
            self.save()
        except Ended as ended:
            self.save(ended)
        except OSError as error:
            self.save(Trouble(f"the box failed: {error}", retry=True))
        finally:
            processes.sweep(self.run.path, self.supervisor)
            self.shell.close()
            self.redact_output()
        return self.result

    def discard(self) -> None:
        processes.sweep(self.run.path, self.supervisor)
        self.shell.close()
        shutil.rmtree(self.folder)

    def read_environment(self) -> None:
        profile = self.step.profile
        env = profile["env"] if profile else None
        self.environment = self.shell.environment(env)
        self.result.software = outside.installed_software(self.environment)
        keys = {name: self._value_of(name, env) for name in self.run.plan.key_variables if self.environment.get(name)}
        self.shell.secrets = secrets_in({**self.environment, **as_secrets(keys)})
        self.api_key = keys.get(profile["api_key_env"] or "") if profile else None

    def _value_of(self, name: str, env: Env | None) -> str:
        """In hex, since output that looks like a token is redacted as it is read."""
        command = f'printf %s "${name}" | od -An -v -tx1'
        return os.fsdecode(bytes.fromhex(self.shell.output_of(command, Path(os.devnull), f"reading ${name}", env)))

    def phase(self, phase: str) -> None:
        if phase != self._phase:
            self._phase, self._phase_began = phase, time.monotonic()
            self.run.note({"step": self.step.name, "phase": phase})

    def progress(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now - self._last_progress >= _PROGRESS_INTERVAL:
            self._last_progress = now
            elapsed = now - self._phase_began
            self.run.note(Progress(step=self.step.name, phase=self._phase, done=done, total=total, elapsed=elapsed))

    def save(self, ended: Ended | None = None) -> None:
        """Store the result, once. Call it as soon as that is known, so that a crash while tidying up cannot lose it."""
        if self.saved:
            return
        self.before_saving()
        if ended:
            self._record(ended)
        if self.shell.lost_output:
            self.result.notes.append("the disk was full for a time, so the logs have gaps")
        self.result.seconds = time.monotonic() - self._began
        self.redact_output()
        self.result = Result.from_json(redact_all(self.result.to_json(), self.shell.secrets))
        self.run.save(self.folder.name, self.result)
        self.saved = True

    def _record(self, ended: Ended) -> None:
        result = self.result
        if isinstance(ended, Failed):
            cause = self._box_cause()
            if result.failed_tests:
                # A test that is on record as failed is never tried again.
                ended.retry, ended.sign = False, ended.sign or cause
            elif cause:
                ended = Trouble(f"{cause} ({ended})", ended.excerpt, retry=True)
            elif ended.retry and not self._last_try:
                ended = Trouble(f"{ended}: {ended.sign}", ended.excerpt, retry=True)
        result.outcome, result.reason, result.excerpt = ended.outcome, str(ended), ended.excerpt
        result.metrics, result.subsets, result.samples = {}, {}, None
        if isinstance(ended, Failed):
            result.sign, result.lasting = ended.sign, ended.lasting and not ended.sign
            result.transient, result.hung = ended.retry, isinstance(ended, Hung)
        elif isinstance(ended, Outlasted):
            result.stopped = "outlasted"
        else:
            result.retry = ended.retry

    def redact_output(self) -> None:
        """Strip the collected files here, since only this process knows the secrets that `setup` read."""
        if not self.shell.secrets:
            return
        for path in regular_files(self.out):
            with contextlib.suppress(OSError):
                redact_file(path, self.shell.secrets)

    def _watch_disk(self) -> None:
        """Remember a full disk: a command that fails on one often frees the space as it exits."""
        if shutil.disk_usage(self.folder).free < _NEARLY_FULL:
            self._disk_last_full = time.monotonic()

    def _box_cause(self) -> str | None:
        self._watch_disk()
        if self.shell.lost_output or time.monotonic() - self._disk_last_full < _FULL_DISK_EXPLAINS_FOR:
            return "the disk is full; free some space"
        return "the kernel's OOM killer ran" if machine.oom_kills() > self._oom_kills else None
