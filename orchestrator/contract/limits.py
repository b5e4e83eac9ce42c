"""Hold metrics against their `expect` limits. The verdict uses this, and so does a box whose controller is away."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

Metrics = Mapping[str, float]
Expect = Mapping[str, Mapping[str, Any]]

# Scores are rounded to 2 decimals; a drop of exactly the limit must not fail on binary floating point.
_SLACK = 1e-9


def has_floor(expect: Expect) -> bool:
    return any("min" in limits or "max" in limits for limits in expect.values())


def relative_metrics(expect: Expect) -> list[str]:
    return [name for name, limits in expect.items() if "max_drop" in limits or "max_rise" in limits]


def speed_metrics(expect: Expect) -> list[str]:
    return [name for name in relative_metrics(expect) if expect[name].get("same_host")]


def counts(expect: Expect) -> Expect:
    """The `equals` limits alone, which say whether a run is whole."""
    return {name: {"equals": limits["equals"]} for name, limits in expect.items() if "equals" in limits}


def counts_are_exact(metrics: Metrics, expect: Expect) -> bool:
    return all(metrics.get(name) == limits["equals"] for name, limits in counts(expect).items())


def comparable(reference: Metrics, expect: Expect, same_host: bool) -> dict[str, float]:
    """The reference's metrics that may be compared: speed means nothing across hosts."""
    withheld = [] if same_host else speed_metrics(expect)
    return {name: value for name, value in reference.items() if name not in withheld}


def breaches(metrics: Metrics, expect: Expect, reference: Metrics | None = None) -> list[str]:
    """One sentence per limit that is broken. Relative limits apply to the metrics that `reference` holds."""
    found = []
    for name, limits in expect.items():
        value = metrics.get(name)
        if value is None or not math.isfinite(value):
            found.append(f"{name} is missing or not a finite number")
            continue
        if "equals" in limits and abs(value - limits["equals"]) > _SLACK:
            found.append(f"{name} is {value:g}, not {limits['equals']:g}")
        if value < limits.get("min", -math.inf) - _SLACK:
            found.append(f"{name} is {value:g}, under its minimum of {limits['min']:g}")
        if value > limits.get("max", math.inf) + _SLACK:
            found.append(f"{name} is {value:g}, over its maximum of {limits['max']:g}")
        before = (reference or {}).get(name)
        if before is None:
            continue
        for key, verb, change in (("max_drop", "fell", before - value), ("max_rise", "rose", value - before)):
            if key in limits and change > allowance(limits[key], before) + _SLACK:
                found.append(f"{name} {verb} from {before:g} to {value:g}, more than the {limits[key]} allowed")
    return found


def allowance(limit: float | str, reference: float) -> float:
    return abs(reference) * float(limit.rstrip("%")) / 100 if isinstance(limit, str) else limit


def finite_numbers(values: Mapping[str, Any]) -> dict[str, float]:
    """Anything else is left out, and so fails a limit as missing."""
    return {name: float(value) for name, value in values.items() if type(value) in (int, float) and abs(value) < 1e300}
