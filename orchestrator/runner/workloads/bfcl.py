"""train's own BFCL client, run as a job."""

from __future__ import annotations

import shlex

from orchestrator.contract.bfcl.archive import BUNDLE_FILE
from orchestrator.contract.files import read_json, write_json
from orchestrator.contract.settings import JobSettings
from orchestrator.runner.endings import Trouble
from orchestrator.runner.entry import module_command
from orchestrator.runner.failure_cause import judge_by_tail, signs_in
from orchestrator.runner.workloads import bfcl_client
from orchestrator.runner.workloads.base import Workload


class BfclSettings(JobSettings):
    non_live_pct: float
    live_pct: float
    hallucination_pct: float
    subset_floor: int
    max_tokens: int
    request_timeout: float


class BfclWorkload(Workload[BfclSettings]):
    needs_tool_calls = True

    def run(self) -> None:
        step, variables = self.attempt.step, self.attempt.shell.variables
        options = {
            "--bundle": self.files / BUNDLE_FILE,
            "--url": variables["TRAIN_URL"],
            "--model": variables["TRAIN_MODEL"],
            "--out": self.attempt.out,
            "--max-tokens": self.job["max_tokens"],
            "--request-timeout": self.job["request_timeout"],
        }
        if step.reference_samples:
            options["--reference"] = self.files / "reference.json"
            write_json(self.files / "reference.json", step.reference_samples)
        command = module_command(bfcl_client.__name__, *(f"{name}={value}" for name, value in options.items()))
        if step.may_pass_early:
            command.append("--fast")
        process = self.execute(shlex.join(command))
        if process.code:
            tail = process.log.tail()
            cause = judge_by_tail("the BFCL client", process.code, tail)
            if isinstance(cause, Trouble) or "Traceback (most recent call last)" in process.log.tail(200):
                raise Trouble(str(cause), tail, cause.retry)
            raise signs_in(tail).failure(process.log.tail(1), tail)
        found: bfcl_client.DrawResult | None = read_json(self.attempt.out / "result.json")
        if not found:
            raise Trouble("the BFCL client's result cannot be read", retry=True)
        self.result.metrics, self.result.subsets = found["metrics"], found["subsets"]
        self.result.samples, self.result.total, self.result.stopped = found["samples"], found["total"], found["stopped"]
        if malformed := found["malformed"]:
            self.result.notes.append(
                f"the server could not parse the model's call in {malformed} of {len(found['samples'])} samples,"
                " which count as wrong"
            )
