"""A `parity` job: a command that prints `case value` lines."""

from __future__ import annotations

from orchestrator.contract.files import MAX_RECORD_BYTES
from orchestrator.runner.endings import Failed
from orchestrator.runner.failure_cause import judge_by_tail
from orchestrator.runner.workloads.base import Workload
from orchestrator.runner.workloads.command import CommandSettings


class ParitySettings(CommandSettings):
    cases: dict[str, str]


class ParityWorkload(Workload[ParitySettings]):
    def run(self) -> None:
        process = self.execute(self.job["run"], capture=True)
        if process.code:
            raise judge_by_tail("the job", process.code, process.log.tail())
        if len(process.stdout) > MAX_RECORD_BYTES:
            raise Failed("the job printed over the limit of 16 MB")
        for line in filter(str.strip, process.stdout.decode("utf-8-sig", errors="replace").splitlines()):
            case, *value = line.split()
            if not value or self.result.cases.setdefault(case, " ".join(value)) != " ".join(value):
                raise Failed(f"the job printed `{line[:100]}`; each line of stdout must be a new `case value` pair")
        if not self.result.cases:
            raise Failed("the job printed no `case value` line")
