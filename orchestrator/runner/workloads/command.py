"""A `command` job: any shell command, with the tests and metrics that it leaves in $TRAIN_OUT."""

from __future__ import annotations

import json

from orchestrator.contract.files import read_record
from orchestrator.contract.limits import TESTS, finite_numbers
from orchestrator.contract.settings import JobSettings
from orchestrator.runner.endings import Failed
from orchestrator.runner.failure_cause import signs_in
from orchestrator.runner.workloads import junit
from orchestrator.runner.workloads.base import Workload


class CommandSettings(JobSettings):
    run: str
    files: list[str]


class CommandWorkload(Workload[CommandSettings]):
    def run(self) -> None:
        process = self.execute(self.job["run"])
        tail = process.log.tail()
        # A test runner prints each failure as it happens, and ends with a summary.
        signs = signs_in(process.log.tail(200))
        ended = signs.judge("the job", process.code, tail) if process.code else None
        try:
            self._read_tests()
            self._read_metrics()
        except ValueError as error:
            if not self.result.failed_tests:
                raise ended or Failed(f"the job's results cannot be read: {error}") from None
        if failed := self.result.failed_tests:
            raise signs.failure(f"{len(failed)} of {self.result.total} tests failed, first {failed[0]}", tail)
        if ended:
            raise ended
        if self.result.total == 0:
            raise signs.failure("junit.xml holds no test that ran", tail)

    def _read_tests(self) -> None:
        if (path := self.attempt.out / "junit.xml").exists():
            tests = junit.read(path)
            self.result.total, self.result.failed_tests = tests.total - tests.skipped, tests.failed
            self.result.tests = tests.ran
            self.result.metrics = {TESTS: self.result.total, "tests_skipped": tests.skipped}

    def _read_metrics(self) -> None:
        if (path := self.attempt.out / "metrics.json").exists():
            self.result.record = read_record(path)
            try:
                metrics = json.loads(self.result.record)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"metrics.json is not JSON ({error})") from None
            if not isinstance(metrics, dict):
                raise ValueError("metrics.json must map names to numbers")
            self.result.metrics |= finite_numbers(metrics)
            self.result.unusable_metrics = sorted(metrics.keys() - self.result.metrics.keys())
