"""train's own BFCL client, run as a job."""

from __future__ import annotations

from orchestrator.contract.stopping import StopRules
from orchestrator.runner.workloads import bfcl_client
from orchestrator.runner.workloads.bfcl_client import BfclSettings, DrawResult
from orchestrator.runner.workloads.client import ClientWorkload


class BfclWorkload(ClientWorkload[BfclSettings, DrawResult]):
    needs_tool_calls = True

    def stop_rules(self) -> StopRules:
        rules = super().stop_rules()
        if self.attempt.step.may_pass_early:
            # The plans of release 0.1.0 have no such key.
            rules["early_pass"] = self.job.get("early_pass", "identical")
        return rules

    def run(self) -> None:
        found = self.run_client(bfcl_client.__name__)
        self.result.metrics, self.result.subsets = found["metrics"], found["subsets"]
        self.result.samples, self.result.total, self.result.stopped = found["samples"], found["total"], found["stopped"]
        if malformed := found["malformed"]:
            self.result.notes.append(
                f"the server could not parse the model's call in {malformed} of {len(found['samples'])} samples,"
                " which count as wrong"
            )
