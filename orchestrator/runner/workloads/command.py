"""A `command` job: any shell command, with the tests and metrics that it leaves in $TRAIN_OUT."""

from __future__ import annotations

import json

from orchestrator.contract.files import read_record
from orchestrator.contract.limits import finite_numbers
from orchestrator.contract.settings import JobSettings
from orchestrator.runner.endings import Failed, Trouble
from orchestrator.runner.failure_cause import judge_by_tail
from orchestrator.runner.workloads import junit
from orchestrator.runner.workloads.base import Workload


class CommandSettings(JobSettings):
    run: str
    files: list[str]


class CommandWorkload(Workload[CommandSettings]):
    def run(self) -> None:
        process = self.execute(self.job["run"])
        ended = judge_by_tail("the job", process.code, process.log.tail(), decisive_only=True) if process.code else None
        if isinstance(ended, Trouble):
            raise ended
        try:
            self._read_tests()
            self._read_metrics()
        except ValueError as error:
            raise ended or Failed(f"the job's results cannot be read: {error}") from None
        if failed := self.result.failed_tests:
            raise Failed(f"{len(failed)} of {self.result.total} tests failed, first {failed[0]}", process.log.tail())
        if ended:
            raise ended
        if self.result.total == 0:
            raise Failed("junit.xml holds no test that ran")

    def _read_tests(self) -> None:
        if (path := self.attempt.out / "junit.xml").exists():
            tests = junit.read(path)
            self.result.total, self.result.failed_tests = tests.total - tests.skipped, tests.failed
            self.result.metrics = {"tests": self.result.total, "tests_skipped": tests.skipped}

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
