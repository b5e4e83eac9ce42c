"""`kind: screen`: a short, fixed series of requests whose replies are held against the control's."""

import json
from typing import Annotated, Literal

from pydantic import Field

from orchestrator.contract import screening
from orchestrator.contract.limits import Expect, Metrics
from orchestrator.figures import signed
from orchestrator.kinds.base import Job
from orchestrator.kinds.bfcl.draw import HARNESS
from orchestrator.schema.values import Lowercase, Seconds

_METRICS = ["samples", "sound", "unclear", "flawed", "any_sound", "memory_growth_mib", "context"]


class ScreenJob(Job):
    kind: Annotated[Literal["screen"], Lowercase]
    bfcl_samples: int = Field(31, ge=0, le=31, description="How many of BFCL's samples. With 0, BFCL is not fetched.")
    max_tokens: int = Field(512, ge=32, description="The longest reply, with its reasoning.")
    request_timeout: Seconds = 900.0

    uses_context = True
    screens = True
    noisy_metrics = ["memory_growth_mib"]
    keys_that_decide_validity = Job.keys_that_decide_validity | {"request_timeout"}

    def conditions(self) -> dict[str, object]:
        harness = HARNESS if self.bfcl_samples else None
        return super().conditions() | {"revision": screening.REVISION, "harness": harness}

    def implied_limits(self) -> Expect:
        # The floor has a metric of its own, so that it overrides no limit that a user puts on `sound`.
        return {"samples": {"equals": screening.OWN_REQUESTS + self.bfcl_samples}, "any_sound": {"min": 1}}

    def default_limits(self) -> Expect:
        return {"memory_growth_mib": {"max_rise": 2}}

    def metrics_instead_of(self, name: str) -> list[str]:
        return [] if name in _METRICS else _METRICS

    def own_files(self) -> dict[str, bytes]:
        from orchestrator.kinds.screen.cover import bfcl_requests

        return {screening.BFCL_FILE: json.dumps(bfcl_requests(self.bfcl_samples)).encode()}

    @classmethod
    def score_text(cls, metrics: Metrics) -> str | None:
        if "any_sound" not in metrics or "sound" not in metrics:
            return None
        return f"{metrics['sound']:g} sound"

    @classmethod
    def delta_text(cls, changes: Metrics, metrics: Metrics) -> str | None:
        if "any_sound" not in changes or "sound" not in changes:
            return None
        growth = changes.get("memory_growth_mib", 0)
        memory = f", {signed(growth, 1)} MiB of growth" if abs(growth) >= 1 else ""
        return f"{signed(changes['sound'], 0) if changes['sound'] else 'as many'} sound{memory}"
