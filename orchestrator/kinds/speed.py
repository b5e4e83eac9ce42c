"""`kind: speed`: prefill, decode and time to first token, by train's own client."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from orchestrator.contract.limits import Expect, MetricLimits, Metrics
from orchestrator.figures import signed
from orchestrator.kinds.base import Job
from orchestrator.schema.values import Lowercase, Seconds

REVISION = 1
"""Raise it when the client's requests or arithmetic change, so that no older result is held against a newer one."""

_SETTINGS = ("short", "medium", "long", "load")
_TIMES = [f"ttft_ms_{setting}" for setting in _SETTINGS]
_RATES = ["prefill_tok_s_medium", "prefill_tok_s_long", *(f"decode_tok_s_{setting}" for setting in _SETTINGS)]
_COUNTS = [*(f"prompt_tokens_{setting}" for setting in _SETTINGS), "requests"]
_SHOWN = ("prefill_tok_s_long", "decode_tok_s_short", "ttft_ms_short")
_SAME_LENGTH = "10%"


def _share(value: object) -> str:
    text = str(value).strip()
    number = text.removesuffix("%").strip()
    if not (text.endswith("%") and number.replace(".", "", 1).isdecimal() and 0 < float(number) < 100):
        raise ValueError(f"`{text[:60]}` will not do. Write a share between 0% and 100%, such as 3%.")
    return f"{number}%"


Share = Annotated[str, BeforeValidator(_share)]
Length = Annotated[int, Field(ge=16, le=2_000_000)]


class SpeedJob(Job):
    kind: Annotated[Literal["speed"], Lowercase]
    short: Length = Field(128, description="Tokens of text in the short prompt, and in each prompt under load.")
    medium: Length = Field(1024, description="Tokens of text in the medium prompt.")
    long: Length = Field(4096, description="Tokens of text in the long prompt.")
    max_tokens: Length = Field(64, description="The length of a reply whose decode is timed.")
    concurrency: int = Field(4, ge=1, le=256, description="How many requests are sent at once, under load.")
    repeats: int = Field(3, ge=1, le=1000, description="Each metric is the median of this many rounds.")
    limit: Share = Field("3%", description="How much worse than the control each speed may be.")
    request_timeout: Seconds = 600.0

    uses_context = True
    measures_speed = True
    keys_that_only_judge = Job.keys_that_only_judge | {"limit"}
    keys_that_decide_validity = Job.keys_that_decide_validity | {"request_timeout"}

    @model_validator(mode="after")
    def _lengths_are_in_order(self) -> Self:
        if not self.short <= self.medium <= self.long:
            raise ValueError(
                f"`short`, `medium` and `long` are {self.short}, {self.medium} and {self.long}."
                " Make each at least as long as the one before."
            )
        return self

    def conditions(self) -> dict[str, object]:
        return super().conditions() | {"revision": REVISION}

    def implied_limits(self) -> Expect:
        return {"requests": {"min": 1}}

    def default_limits(self) -> Expect:
        limits = {name: MetricLimits(max_rise=self.limit, same_host=True) for name in _TIMES}
        limits |= {name: MetricLimits(max_drop=self.limit, same_host=True) for name in _RATES}
        # A server that reports less context gets shorter prompts, and would look faster.
        return limits | {"prompt_tokens_long": MetricLimits(max_drop=_SAME_LENGTH, max_rise=_SAME_LENGTH)}

    def metrics_instead_of(self, name: str) -> list[str]:
        given = [*_TIMES, *_RATES, *_COUNTS]
        return [] if name in given else given

    @classmethod
    def score_text(cls, metrics: Metrics) -> str | None:
        if not all(name in metrics for name in _SHOWN):
            return None
        prefill, decode, ttft = (metrics[name] for name in _SHOWN)
        return f"prefill {prefill:,.0f}, decode {decode:,.1f} tok/s, TTFT {ttft:,.0f} ms"

    @classmethod
    def delta_text(cls, changes: Metrics, metrics: Metrics) -> str | None:
        if not all(name in changes and metrics[name] != changes[name] for name in _SHOWN):
            return None
        return ", ".join(f"{signed(100 * changes[name] / (metrics[name] - changes[name]), 1)}%" for name in _SHOWN)
