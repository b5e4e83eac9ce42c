"""The limits under `expect`, and what breaks them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypedDict


class MetricLimits(TypedDict, total=False):
    equals: float
    min: float
    max: float
    max_drop: float | str
    """A number, or a share such as `15%`. So is `max_rise`."""
    max_rise: float | str
    same_host: bool


Metrics = Mapping[str, float]
Expect = Mapping[str, MetricLimits]

TESTS = "tests"
"""The metric that counts the tests that ran."""

# Scores are rounded to 2 decimals; a drop of exactly the limit must not fail on binary floating point.
SLACK = 1e-9


def has_floor(expect: Expect) -> bool:
    return any("min" in limits or "max" in limits for limits in expect.values())


def is_bounded(limits: MetricLimits) -> bool:
    """Whether an absolute limit stands behind each of this metric's relative ones."""
    guards_drop = "max_drop" not in limits or "min" in limits
    guards_rise = "max_rise" not in limits or "max" in limits
    return "equals" in limits or (guards_drop and guards_rise)


def relative_metrics(expect: Expect) -> list[str]:
    return [name for name, limits in expect.items() if "max_drop" in limits or "max_rise" in limits]


def speed_metrics(expect: Expect) -> list[str]:
    return [name for name in relative_metrics(expect) if expect[name].get("same_host")]


def counts(expect: Expect) -> Expect:
    """The `equals` limits alone, which say whether a run is whole."""
    return {name: {"equals": limits["equals"]} for name, limits in expect.items() if "equals" in limits}


def counts_are_exact(metrics: Metrics, expect: Expect) -> bool:
    return all(metrics.get(name) == limits["equals"] for name, limits in counts(expect).items())


def breaches(metrics: Metrics, expect: Expect) -> list[str]:
    """One sentence per absolute limit that is broken."""
    found = []
    for name, limits in expect.items():
        value = metrics.get(name)
        if value is None or not math.isfinite(value):
            found.append(f"{name} is missing or not a finite number")
            continue
        if "equals" in limits and abs(value - limits["equals"]) > SLACK:
            found.append(f"{name} is {value:g}, not {limits['equals']:g}")
        if "min" in limits and value < limits["min"] - SLACK:
            found.append(f"{name} is {value:g}, under its minimum of {limits['min']:g}")
        if "max" in limits and value > limits["max"] + SLACK:
            found.append(f"{name} is {value:g}, over its maximum of {limits['max']:g}")
    return found


def regression(name: str, value: float, before: float, limits: MetricLimits) -> str | None:
    """A sentence, if the move from `before` breaks a relative limit."""
    if "max_drop" in limits and before - value > allowance(limits["max_drop"], before) + SLACK:
        return f"{name} fell from {before:g} to {value:g}, more than the {limits['max_drop']} allowed"
    if "max_rise" in limits and value - before > allowance(limits["max_rise"], before) + SLACK:
        return f"{name} rose from {before:g} to {value:g}, more than the {limits['max_rise']} allowed"
    return None


def allowance(limit: float | str, reference: float) -> float:
    return abs(reference) * float(limit.rstrip("%")) / 100 if isinstance(limit, str) else limit


def finite_numbers(values: Mapping[str, object]) -> dict[str, float]:
    """Keep the values that are ordinary numbers. A metric that is left out fails its limit as missing."""
    return {
        name: float(value)
        for name, value in values.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
    }
