"""The sequence of a run: reuse what is known, take the box, build, then each check. It can start again at any point."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from orchestrator.contract.messages import Signal
from orchestrator.contract.plan import BUILD, Step
from orchestrator.contract.result import Result
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import checkout
from orchestrator.runner.box.processes import Proc
from orchestrator.runner.endings import Ended, Halted, Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.lock_order import LockOrder, halt_on
from orchestrator.runner.standing import Standing, controls_wanted, fails, for_identity, held_against
from orchestrator.runner.steps import preflight
from orchestrator.runner.steps.reuse import Known
from orchestrator.runner.tidy import end_abandoned_runs, prune

_RETRY_PAUSE = 1.0


class Worker:
    def __init__(self, run: RunFolder, lock: IO[bytes] | None, supervisor: Proc | None) -> None:
        self.run, self.plan = run, run.plan
        self._lock_order, self._supervisor = LockOrder(run, lock), supervisor
        self._known = Known(run)

    def work(self) -> None:
        trouble = None
        try:
            self._record_interrupted()
            if self.plan.task == "doctor":
                self._examine()
            elif self._is_wanted() and self._standing.work_is_left and not self._settle_from_store():
                if self.plan.early_control:
                    self._work_around_the_control(RunFolder(self.run.path.with_name(self.plan.early_control)))
                else:
                    self._build_and_measure()
        except (Ended, OSError) as ended:
            trouble = None if isinstance(ended, Halted) else str(ended)
        if reason := self._standing.reason_to_skip:
            for check in self._standing.pending:
                self._save_at_once(check, Result(check.name, "skipped", reason))
        with contextlib.suppress(Ended, OSError):
            prune(self.run)
        self.run.end_with(self._standing.end(trouble))

    @property
    def _standing(self) -> Standing:
        return Standing(self.run, self.plan)

    def _is_wanted(self) -> bool:
        """A control's run waits for the stack's own, and keeps only the steps that this left open."""
        if not self.plan.after:
            return True
        candidate = self._lock_order.wait_for_candidate(self.plan.after)
        self.plan = controls_wanted(self.plan, candidate)
        return bool(self.plan.checks) or BUILD in candidate["doubtful"]

    def _examine(self) -> None:
        from orchestrator.runner.steps.doctor import examine

        with checkout.claim(self.run.workdir, self.plan, "survey") as folder:
            checkout.check_out(folder, self.run.workdir, self.plan.sources, keep=[])
            LiveAttempt(self.run, self.plan.build, folder, self._supervisor).perform(
                examine, halt_on(self.run, "cancel")
            )

    def _work_around_the_control(self, control: RunFolder) -> None:
        """Do the cheap steps and let their control run, so that a failure there spares the long ones."""
        if self._standing.early_steps_are_pending:
            self._build_and_measure(only_early=True)
        # One that is still pending has spent its tries, so the gate can have no verdict.
        if self._standing.early_steps_are_pending or not self._standing.work_is_left:
            return
        self._lock_order.let_the_control_go(control)
        self.plan = held_against(self.plan, control)
        if self._standing.work_is_left:
            self._build_and_measure()

    def _build_and_measure(self, only_early: bool = False) -> None:
        self._lock_order.take_the_box("cancel")
        end_abandoned_runs(self.run)
        with checkout.claim(self.run.workdir, self.plan, "build") as folder:
            again = any(result.step == BUILD and not result.retry for result in self.run.saved().values())
            built = self._try(self.plan.build, folder, self._build, "cancel")
            if again and built.outcome != "measured":
                raise Trouble(f"at a second build, {built.reason}")
            if built.outcome != "measured":
                return
            if self._standing.pending:
                self._lock_order.let_neighbours_build()
            # Stored failures first: they may save every other check's hours.
            for check in self._standing.pending:
                if found := self._known.stored(check):
                    self._save_at_once(check, found)
                elif self.plan.share_results and not self.plan.rerun:
                    self._known.copy_from_sibling(check)
            for check in self._standing.pending:
                if self._standing.reason_to_skip or (only_early and not check.early):
                    return
                step = for_identity(check, self._known.identities[check.name])
                self._try(step, folder, lambda attempt: self._measure(attempt, built), "cancel", "stop")

    def _build(self, attempt: LiveAttempt) -> None:
        from orchestrator.runner.steps.build import build

        attempt.phase("checking out")
        self._check_out_and_identify(attempt, self.plan.target["build"]["keep"])
        self._outputs = build(attempt)
        self._known.take_build(attempt.result, self._outputs)

    def _measure(self, attempt: LiveAttempt, built: Result) -> None:
        from orchestrator.runner.steps.check import measure

        self._known.add_keys(attempt.step, attempt.result).artifacts = built.artifacts
        measure(attempt, self._outputs)

    def _check_out_and_identify(self, attempt: LiveAttempt, keep: list[str]) -> None:
        checkout.check_out(attempt.shell.checkout, self.run.workdir, self.plan.sources, keep)
        attempt.read_environment()
        if unmet := preflight.unmet_needs(attempt):
            raise Trouble(unmet[0], retry=True)
        toolchain = preflight.identify_toolchain(attempt)
        self._known.identities = {BUILD: toolchain, **preflight.identify_checks(attempt, self.plan.checks, toolchain)}
        self._known.add_keys(self.plan.build, attempt.result)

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
        found = [(step, result) for step in steps if (result := self._known.stored(step))]
        failing = [step for step, result in found if fails(step, result)]
        decided = len(found) == len(steps) or self.plan.build in failing or (failing and not self.plan.keep_going)
        if not decided or found[0][0] is not self.plan.build:
            return False
        found[0][1].hardware = attempt.result.hardware
        for step, result in found[: 1 if self.plan.build in failing else None]:
            self._save_at_once(step, result)
        return True

    def _try(self, step: Step, folder: Path, action: Callable[[LiveAttempt], None], *signals: Signal) -> Result:
        guard = halt_on(self.run, *signals)
        for tries_left in range(self.plan.retries, -1, -1):
            guard()
            attempt = LiveAttempt(self.run, step, folder, self._supervisor, last_try=not tries_left)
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
