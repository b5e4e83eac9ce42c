"""The sequence of a run: reuse what is known, take the box, build, then each check. It can start again at any point."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.messages import Signal
from orchestrator.contract.plan import BUILD, Step
from orchestrator.contract.result import Result
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import checkout
from orchestrator.runner.box.processes import Proc
from orchestrator.runner.endings import Ended, Halted, Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.lock_order import LockOrder, halt_on
from orchestrator.runner.steps import preflight, reuse
from orchestrator.runner.steps.build import build, hashes
from orchestrator.runner.tidy import end_abandoned_runs, prune

_RETRY_PAUSE = 1.0


class Worker:
    def __init__(self, run: RunFolder, lock: IO[bytes] | None, supervisor: Proc | None) -> None:
        self.run, self.plan = run, run.plan
        self._lock_order, self._supervisor = LockOrder(run, lock), supervisor
        self._identities: dict[str, dict[str, str]] = {}
        self._objects: dict[str, str] = {}

    def work(self) -> None:
        trouble = None
        try:
            self._record_interrupted()
            if self.plan.task == "doctor":
                self._examine()
            elif self._work_is_left() and not self._settle_from_store():
                self._build_and_measure()
        except (Ended, OSError) as ended:
            trouble = None if isinstance(ended, Halted) else str(ended)
        if reason := self._reason_to_skip():
            for check in self._pending():
                self._save_at_once(check, Result(check.name, "skipped", reason))
        with contextlib.suppress(Ended, OSError):
            prune(self.run)
        self.run.finish(trouble, failed=bool(self._failure()))

    def _examine(self) -> None:
        from orchestrator.runner.steps.doctor import examine

        with checkout.claim(self.run.workdir, self.plan, "survey") as folder:
            checkout.check_out(folder, self.run.workdir, self.plan.sources, keep=[])
            LiveAttempt(self.run, self.plan.build, folder, self._supervisor).perform(
                examine, halt_on(self.run, "cancel")
            )

    def _build_and_measure(self) -> None:
        self._lock_order.wait_for_candidate()
        self._lock_order.take_the_box("cancel")
        end_abandoned_runs(self.run)
        with checkout.claim(self.run.workdir, self.plan, "build") as folder:
            again = any(result.step == BUILD and not result.retry for result in self.run.saved().values())
            built = self._try(self.plan.build, folder, self._build, "cancel")
            if again and built.outcome == "trouble":
                raise Trouble(f"after an interruption, {built.reason}")
            if built.outcome != "measured":
                return
            if self._pending():
                self._lock_order.let_neighbours_build()
            # Stored failures first: they may save every other check's hours.
            for check in self._pending():
                if found := self._stored(check):
                    self._save_at_once(check, found)
                elif not self.plan.rerun:
                    reuse.copy_from_sibling(self.run, self._stamp(check, Result(check.name)))
            for check in self._pending():
                if self._reason_to_skip():
                    return
                self._try(check, folder, lambda attempt: self._measure(attempt, built), "cancel", "stop")

    def _build(self, attempt: LiveAttempt) -> None:
        attempt.phase("checking out")
        self._check_out_and_identify(attempt, self.plan.target["build"]["keep"])
        build(attempt)
        self._objects = hashes(attempt.shell.checkout, self.plan.target["build"]["objects"])

    def _measure(self, attempt: LiveAttempt, built: Result) -> None:
        from orchestrator.runner.steps.check import measure

        self._stamp(attempt.step, attempt.result).artifacts = built.artifacts
        measure(attempt)

    def _check_out_and_identify(self, attempt: LiveAttempt, keep: list[str]) -> None:
        checkout.check_out(attempt.shell.checkout, self.run.workdir, self.plan.sources, keep)
        attempt.read_environment()
        if unmet := preflight.unmet_needs(attempt):
            raise Trouble(unmet[0], retry=True)
        toolchain = preflight.identify_toolchain(attempt)
        self._identities = {BUILD: toolchain, **preflight.identify_checks(attempt, self.plan.checks, toolchain)}
        self._stamp(self.plan.build, attempt.result)

    def _settle_from_store(self) -> bool:
        """When stored results answer everything, say so without the box's lock and without a build."""
        steps = [self.plan.build, *self.plan.checks]
        hopeful = all(step.known for step in steps) or any(k["fails"] for step in steps for k in step.known.values())
        if not self.plan.build.known or not hopeful or self.run.saved():
            return False
        with checkout.claim(self.run.workdir, self.plan, "survey") as folder:
            attempt = LiveAttempt(self.run, self.plan.build, folder, self._supervisor)
            try:
                self._check_out_and_identify(attempt, keep=[])
            except Trouble:
                return False
            finally:
                attempt.discard()
        found = [(step, result) for step in steps if (result := self._stored(step))]
        failing = [step for step, result in found if self._fails(step, result)]
        decided = len(found) == len(steps) or self.plan.build in failing or (failing and not self.plan.keep_going)
        if not decided or found[0][0] is not self.plan.build:
            return False
        found[0][1].hardware = attempt.result.hardware
        for step, result in found[: 1 if self.plan.build in failing else None]:
            self._save_at_once(step, result)
        return True

    def _stamp(self, step: Step, result: Result) -> Result:
        result.identity = self._identities[step.name]
        result.key = reuse.source_key(step, result.identity)
        result.objects_key = reuse.objects_key(step, result.identity, self._objects, self.plan.kernel_units)
        return result

    def _stored(self, step: Step) -> Result | None:
        result = self._stamp(step, Result(step.name, "reused"))
        keys = [key for key in (result.key, result.objects_key) if key and key in step.known]
        if not keys:
            return None
        result.reused_attempt = max((step.known[key] for key in keys), key=lambda known: known["order"])["attempt"]
        by_sources = result.key in keys and step.known[result.key]["attempt"] == result.reused_attempt
        result.reused_by = "sources" if by_sources else "objects"
        return result

    def _try(self, step: Step, folder: Path, action: Callable[[LiveAttempt], None], *signals: Signal) -> Result:
        guard = halt_on(self.run, *signals)
        for tries_left in range(self.plan.retries, -1, -1):
            guard()
            attempt = LiveAttempt(self.run, step, folder, self._supervisor)
            result = attempt.perform(action, guard)
            if not result.retry or not tries_left:
                break
            self.run.note({"step": step.name, "phase": f"starting again: {result.reason}"})
            # Longer after a long attempt: it costs little then, and gives the box time to recover.
            with attempt.shell.guarded(guard):
                attempt.shell.wait(lambda: False, min(_RETRY_PAUSE + result.seconds / 20, 120))
        return result

    def _save_at_once(self, step: Step, result: Result) -> None:
        result.started = time.time()
        self.run.save(self.run.new_attempt(step.name).name, result)

    def _record_interrupted(self) -> None:
        reason, saved = f"interrupted: {self.run.interruption()}", self.run.saved()
        for folder in sorted(self.run.attempts.iterdir()):
            if folder.name not in saved:
                step = folder.name.partition("-")[2]
                checkout.remove(folder / "out")  # half written, and never redacted
                self.run.save(folder.name, Result(step, "trouble", reason, retry=True, started=time.time()))

    def _latest(self) -> dict[str, Result]:
        return {result.step: result for result in self.run.saved().values()}

    def _pending(self) -> list[Step]:
        latest = self._latest()
        return [check for check in self.plan.checks if check.name not in latest or latest[check.name].retry]

    def _work_is_left(self) -> bool:
        built = self._latest().get(BUILD)
        if not built or built.retry:
            return not self.run.signalled("cancel")
        return built.outcome in ("measured", "reused") and bool(self._pending()) and not self._reason_to_skip()

    def _fails(self, step: Step, result: Result) -> bool:
        if result.outcome == "reused":
            return any(known["fails"] for known in step.known.values() if known["attempt"] == result.reused_attempt)
        if result.outcome != "measured" or result.stopped:
            return result.outcome == "failed" or result.stopped == "regression"
        ours = Scores(result.metrics, result.samples, result.throttled)
        reference = Scores(step.reference_metrics, step.reference_samples)
        # The plan holds only those of the reference's metrics that may be compared on this host.
        return compare(ours, reference, step.expect, same_host=True).fails

    def _failure(self) -> str | None:
        latest = self._latest()
        for step in (self.plan.build, *([] if self.plan.keep_going else self.plan.checks)):
            if step.name in latest and self._fails(step, latest[step.name]):
                return f"{self.plan.name} does not build" if step.name == BUILD else f"{step.label} failed"
        return None

    def _reason_to_skip(self) -> str | None:
        return self._failure() or self.run.signalled("cancel", "stop", "skip")
