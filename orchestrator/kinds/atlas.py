"""`kind: atlas`: a benchmark of Atlas's own, run by the binary under test."""

from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from orchestrator.contract.files import read_json
from orchestrator.contract.formats import atlas_record
from orchestrator.contract.limits import Metrics
from orchestrator.contract.result import Result
from orchestrator.errors import TrainError
from orchestrator.figures import number
from orchestrator.kinds.base import Job, Rules
from orchestrator.kinds.bfcl.draw import Draw
from orchestrator.schema.values import Lowercase, Name, RepoPath, Scalar

# Each of these gives a build that is green without being the real one.
_SKIP_KERNELS = ["ATLAS_SKIP_BUILD", "SKIP_ATLAS_BUILD"]
_LOOSEN_KERNELS = ["ATLAS_KERNEL_NO_STRICT", "ATLAS_EXTRA_NVCC_FLAGS"]
_ROUNDING = 0.011
_SCORERS_DISAGREE = 0.5


class AtlasJob(Job):
    kind: Annotated[Literal["atlas"], Lowercase]
    benchmark: Name
    params: dict[Name, Scalar] = {}
    binary: RepoPath = "target/release/spark"
    own_verdict: bool = Field(True, description="Whether a Fail verdict of Atlas's own fails the gate.")

    metric_labels = {"s_per_turn": "s/turn"}
    keys_that_decide_validity = Job.keys_that_decide_validity | {"own_verdict"}

    def rules(self) -> Rules:
        is_bfcl = self.benchmark in atlas_record.BFCL_BENCHMARKS
        scores_answers = is_bfcl or self.benchmark == atlas_record.AGENTIC_BENCHMARK
        return super().rules() | Rules(draw=self.params if is_bfcl else None, scores_answers=scores_answers)

    def requests(self) -> object:
        """Known only where the job states all that a PR's defaults could change."""
        stated = {"non_live_pct", "live_pct", "hallucination_pct", "subset_floor", "max_new_tokens", "temperature"}
        if self.benchmark in atlas_record.BFCL_BENCHMARKS and stated <= self.params.keys():
            with suppress(ValueError, TrainError):
                is_greedy = float(self.params["temperature"]) == 0
                return (Draw.from_params(self.params), int(self.params["max_new_tokens"])) if is_greedy else None
        return None

    def metrics_instead_of(self, name: str) -> list[str]:
        """Only the record has them all, so this catches misspellings of those that the job's file names."""
        misspelt = name not in self.expect and get_close_matches(name, self.expect, cutoff=0.85)
        return list(self.expect) if misspelt else []

    def files_to_stop_early(self) -> dict[str, bytes]:
        if self.benchmark not in atlas_record.BFCL_BENCHMARKS:
            return {}
        from orchestrator.contract.bfcl.archive import BUNDLE_FILE
        from orchestrator.kinds.bfcl.dataset import bundle

        try:
            return {BUNDLE_FILE: bundle(Draw.from_params(self.params))}
        except TrainError:
            return {}  # the whole draw runs, and `complete` says how to get the data

    def required_artifacts(self) -> list[str]:
        return [self.binary]

    def variables_to_unset(self) -> list[str]:
        return _SKIP_KERNELS + _LOOSEN_KERNELS

    def refused_variables(self) -> dict[str, str]:
        return dict.fromkeys(_SKIP_KERNELS, "This builds Atlas with no kernels.")

    @classmethod
    def complete(cls, result: Result, out: Path, rules: Rules) -> None:
        """Score BFCL's answers again: Atlas stores no per-sample marks, and its scorer is under test itself."""
        params, responses = rules.get("draw"), out / atlas_record.RESPONSES_FILE
        if params is None or not responses.exists():
            return
        from orchestrator.kinds.bfcl.responses import rescore

        try:
            rescored = rescore(responses, Draw.from_params(params))
        except TrainError as error:
            result.notes.append(f"only the totals were compared: {error}")
            return
        if not rescored:
            return
        result.samples = rescored.samples
        for name, as_sent in (read_json(out / atlas_record.RELAYED_FILE) or {}).items():
            if name in result.samples and result.samples[name]["right"] and not as_sent["right"]:
                result.samples[name]["mended"] = True
        for metric, value in rescored.metrics.items():
            claimed = result.metrics.get(metric, value)
            if abs(claimed - value) > _ROUNDING:
                result.notes.append(f"the stack's own scorer gives {metric} {claimed:g}, and train's gives {value:g}")
            if claimed - value > _SCORERS_DISAGREE:
                result.metrics[metric] = value

    @classmethod
    def passes_by_own_verdict(cls, record: str) -> bool:
        return atlas_record.parse(record).own_verdict == "pass"

    @classmethod
    def score_text(cls, metrics: Metrics) -> str | None:
        if not {"iterations", "webserver_ok", "followed_directions"} <= metrics.keys():
            return None
        parts = [f"{metrics[name]:.0f}/{metrics['iterations']:.0f}" for name in ("webserver_ok", "followed_directions")]
        if "s_per_turn" in metrics:
            parts.append(f"{number(metrics['s_per_turn'])} s/turn")
        return ", ".join(parts)
