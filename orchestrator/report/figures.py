"""How numbers, scores and times are written."""

import time
from typing import Any

OVERALL, NORMALIZED = "overall_accuracy", "normalized_single_turn_score"
_MOST_METRICS = 4


def number(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 1000 else f"{value:.4g}"


def signed(value: float, digits: int = 2) -> str:
    return f"{abs(value):.{digits}f}" if not round(value, digits) else f"{value:+.{digits}f}".replace("-", "−")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def step_name(step: str) -> str:
    return step.removeprefix("gate.").partition("@")[0]


def progress(event: dict[str, Any]) -> str:
    step = step_name(event.get("step", ""))
    text = f"{step}: {event['phase']}" if step not in ("", "build") else str(event["phase"])
    if done := event.get("done"):
        text += (
            f", {done}/{event['total']}, about {duration(event['elapsed'] / done * max(event['total'] - done, 0))} left"
        )
    return text


def score(metrics: dict[str, float], expect: dict[str, Any] | None = None) -> str:
    if OVERALL in metrics and NORMALIZED in metrics:
        return f"{metrics[OVERALL]:.2f} / {metrics[NORMALIZED]:.2f}"
    if {"iterations", "webserver_ok", "followed_directions"} <= metrics.keys():
        parts = [f"{metrics[name]:.0f}/{metrics['iterations']:.0f}" for name in ("webserver_ok", "followed_directions")]
        return ", ".join(parts + ([f"{number(metrics['s_per_turn'])} s/turn"] if "s_per_turn" in metrics else []))
    return ", ".join(f"{name} {number(metrics[name])}" for name in _shown(metrics, expect or {}))


def count(metrics: dict[str, float]) -> int | None:
    return next((int(metrics[name]) for name in ("samples", "iterations", "tests") if name in metrics), None)


def delta(metrics: dict[str, float], reference: dict[str, float], expect: dict[str, Any]) -> str:
    changes = {name: metrics[name] - reference[name] for name in metrics if name in reference}
    if OVERALL in changes and NORMALIZED in changes:
        samples = abs(round(changes[OVERALL] * metrics.get("samples", 0) / 100))
        return f"{signed(changes[OVERALL])} ({samples} sample{'s' * (samples != 1)}) / {signed(changes[NORMALIZED])}"
    relative = [name for name in changes if {"max_drop", "max_rise"} & expect.get(name, {}).keys()]
    names = (relative or [name for name in changes if changes[name] and not expect])[:_MOST_METRICS]
    return ", ".join(_change(name, changes[name], reference[name], expect.get(name, {})) for name in names)


def _change(name: str, change: float, reference: float, limits: dict[str, Any]) -> str:
    as_share = reference and any(isinstance(limit, str) for limit in limits.values())
    amount = f"{signed(100 * change / abs(reference), 1)}%" if as_share else f"{change:+.4g}".replace("-", "−", 1)
    return f"{amount} {'s/turn' if name == 's_per_turn' else name}"


def _shown(metrics: dict[str, float], expect: dict[str, Any]) -> list[str]:
    names = [
        name for name in metrics if name not in ("samples", "tests") and (name != "tests_skipped" or metrics[name])
    ]
    return sorted(names, key=lambda name: name not in expect)[:_MOST_METRICS]
