"""Is the stack slower than its control? Each value is from a start of its own, since starts differ most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, comb, sqrt
from statistics import fmean, variance
from typing import Literal, cast

from orchestrator.contract import limits
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.limits import Expect, MetricLimits, Metrics
from orchestrator.evidence.columns import SpeedRatio

MOST_STARTS = 12
"""Of each side."""
_FEWEST_STARTS_TO_GIVE_UP = 4
_OUTSIDE_THE_INTERVAL = 0.025
_FALSE_ALARMS_AT_ONE_LOOK = 0.0002

Answer = Literal["same", "slower", "noisy", "more"]


@dataclass(frozen=True)
class _Loss:
    """How far one metric has moved the wrong way, in its own unit."""

    metric: str
    ours: float
    control: float
    amount: float
    allowed: float
    noise: float
    """The standard deviation between starts."""
    starts: int
    false_alarms: float

    def margin(self, chance: float, starts: int | None = None) -> float:
        starts = starts or self.starts
        return _t_quantile(chance, 2 * starts - 2) * self.noise * sqrt(2 / starts)

    @property
    def at_most(self) -> float:
        return self.amount + self.margin(_OUTSIDE_THE_INTERVAL)

    @property
    def answer(self) -> Literal["same", "slower", "noisy"]:
        if self.at_most <= self.allowed + limits.SLACK:
            return "same"
        is_certain = self.amount > self.margin(self.false_alarms)
        return "slower" if is_certain and self.amount > self.allowed else "noisy"

    @property
    def may_prove_slower(self) -> bool:
        return self.at_most > max(self.allowed, self.margin(self.false_alarms, MOST_STARTS))

    @property
    def may_prove_same(self) -> bool:
        return self.answer == "same" or self.margin(_OUTSIDE_THE_INTERVAL, MOST_STARTS) < 2 * self.allowed


class Trial:
    """Equally many starts of the stack and of its control, two at least."""

    def __init__(self, ours: Sequence[Metrics], control: Sequence[Metrics], expect: Expect) -> None:
        self._starts = len(ours)
        names = [name for name in limits.speed_metrics(expect) if all(name in start for start in (*ours, *control))]
        self._losses = []
        for name in names:
            values, before = [start[name] for start in ours], [start[name] for start in control]
            mean, mean_before = fmean(values), fmean(before)
            noise = sqrt((variance(values) + variance(before)) / 2)
            for sign, limit in ((-1, expect[name].get("max_drop")), (1, expect[name].get("max_rise"))):
                if limit is not None:
                    amount, allowed = sign * (mean - mean_before), limits.allowance(limit, mean_before)
                    chance = _FALSE_ALARMS_AT_ONE_LOOK / len(names)
                    self._losses.append(_Loss(name, mean, mean_before, amount, allowed, noise, len(ours), chance))

    @property
    def answer(self) -> Answer:
        answers = {loss.answer for loss in self._losses}
        if "slower" in answers:
            return "slower"
        if "noisy" not in answers:
            return "same"
        may_fail = any(loss.may_prove_slower for loss in self._losses)
        may_pass = all(loss.may_prove_same for loss in self._losses)
        is_worth_more = may_fail or may_pass or self._starts < _FEWEST_STARTS_TO_GIVE_UP
        return "more" if is_worth_more and self._starts < MOST_STARTS else "noisy"

    @property
    def supported_percent(self) -> int:
        """The least limit that starts as noisy as these could settle."""
        losses = [loss for loss in self._losses if loss.control]
        needed = [max(loss.at_most, 2 * loss.margin(_OUTSIDE_THE_INTERVAL, MOST_STARTS)) for loss in losses]
        return ceil(100 * max((each / abs(loss.control) for each, loss in zip(needed, losses, strict=True)), default=1))

    @property
    def ratios(self) -> list[SpeedRatio]:
        return [
            SpeedRatio(
                metric=loss.metric,
                value=loss.ours,
                control=loss.control,
                margin=loss.margin(_OUTSIDE_THE_INTERVAL),
                starts=loss.starts,
                answer=loss.answer,
            )
            for loss in self._losses
        ]


def has_moved(ours: Metrics, control: Metrics, expect: Expect, is_wary: bool) -> bool:
    """By more than a limit. If wary, by half of one either way: noise can hide part of a loss, or look like a gain."""
    band = scaled(expect, 0.5 if is_wary else 1, either_way=is_wary)
    return bool(compare(Scores(ours), Scores(control), band, same_host=True).regressions)


def scaled(expect: Expect, factor: float, either_way: bool = False) -> Expect:
    """The relative limits of the speeds alone, times a factor."""
    found: dict[str, MetricLimits] = {}
    for name in limits.speed_metrics(expect):
        own = cast(Mapping[str, float | str], expect[name])
        wider = {key: _times(own[key], factor) for key in ("max_drop", "max_rise") if key in own}
        both = dict.fromkeys(("max_drop", "max_rise"), next(iter(wider.values()))) if either_way else {}
        found[name] = cast(MetricLimits, both | wider | {"same_host": True})
    return found


def without_relative_limits(expect: Expect, names: Sequence[str]) -> Expect:
    return {
        name: cast(MetricLimits, {key: limit for key, limit in own.items() if not key.startswith("max_")})
        if name in names
        else own
        for name, own in expect.items()
    }


def _times(limit: float | str, factor: float) -> float | str:
    return f"{float(limit.rstrip('%')) * factor}%" if isinstance(limit, str) else limit * factor


@cache
def _t_quantile(chance: float, freedom: int) -> float:
    """The value that Student's t exceeds with this chance. For an even `freedom` its tail is a finite sum."""
    low, high = 0.0, 1.0
    for _ in range(50):
        x = (low + high) / 2
        tail = (1 - x * sum(comb(2 * j, j) * ((1 - x * x) / 4) ** j for j in range(freedom // 2))) / 2
        low, high = (x, high) if tail > chance else (low, x)
    return low * sqrt(freedom / (1 - low * low))
