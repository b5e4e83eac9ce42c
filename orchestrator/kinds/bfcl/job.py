"""`kind: bfcl`: train's own BFCL client."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from orchestrator.contract.limits import Expect, Metrics
from orchestrator.contract.result import EarlyStop
from orchestrator.contract.stopping import EarlyPass
from orchestrator.figures import plural, signed
from orchestrator.kinds.base import Job, Rules
from orchestrator.kinds.bfcl.draw import HARNESS, Draw, size
from orchestrator.schema.values import Lowercase, Seconds

Percent = Annotated[float, Field(gt=0, le=100)]
_OVERALL, _NORMALIZED = "overall_accuracy", "normalized_single_turn_score"


class BfclJob(Job):
    kind: Annotated[Literal["bfcl"], Lowercase]
    non_live_pct: Percent = 62.0
    live_pct: Percent = 10.0
    hallucination_pct: Percent = 10.0
    subset_floor: NonNegativeInt = 25
    max_tokens: PositiveInt = 1024
    request_timeout: Seconds = 600.0
    early_pass: Annotated[EarlyPass, Lowercase] = Field(
        "no_drop", description="With `--fast`: stop once a 2-point drop is ruled out, or only on identical answers."
    )

    keys_that_only_judge = Job.keys_that_only_judge | {"early_pass"}
    keys_that_decide_validity = Job.keys_that_decide_validity | {"request_timeout"}

    @property
    def draw(self) -> Draw:
        return Draw(self.non_live_pct, self.live_pct, self.hallucination_pct, self.subset_floor)

    def conditions(self) -> dict[str, object]:
        return super().conditions() | {"harness": HARNESS}

    def rules(self) -> Rules:
        return super().rules() | Rules(scores_answers=self.early_pass == "no_drop")

    def implied_limits(self) -> Expect:
        return {"samples": {"equals": size(self.draw)}}

    def metrics_instead_of(self, name: str) -> list[str]:
        given = [_OVERALL, _NORMALIZED, "samples"]
        return [] if name in given else given

    def requests(self) -> object:
        return self.draw, self.max_tokens

    def takes(self, early_pass: EarlyStop) -> bool:
        return early_pass in ("identical", self.early_pass)

    def own_files(self) -> dict[str, bytes]:
        from orchestrator.contract.bfcl.archive import BUNDLE_FILE
        from orchestrator.kinds.bfcl.dataset import bundle

        return {BUNDLE_FILE: bundle(self.draw)}

    @classmethod
    def score_text(cls, metrics: Metrics) -> str | None:
        if _OVERALL not in metrics or _NORMALIZED not in metrics:
            return None
        return f"{metrics[_OVERALL]:.2f} / {metrics[_NORMALIZED]:.2f}"

    @classmethod
    def delta_text(cls, changes: Metrics, metrics: Metrics) -> str | None:
        if _OVERALL not in changes or _NORMALIZED not in changes:
            return None
        samples = abs(round(changes[_OVERALL] * metrics.get("samples", 0) / 100))
        return f"{signed(changes[_OVERALL])} ({plural(samples, 'sample')}) / {signed(changes[_NORMALIZED])}"
