"""How scores, deltas and progress are put in words."""

from orchestrator.contract import limits
from orchestrator.contract.limits import Expect, MetricLimits, Metrics
from orchestrator.contract.messages import Progress
from orchestrator.contract.plan import BUILD
from orchestrator.figures import duration, number, signed
from orchestrator.kinds import KINDS

_MOST_METRICS = 4


def step_name(step: str) -> str:
    return step.removeprefix("gate.").partition("@")[0]


def progress(event: Progress) -> str:
    step = step_name(event.get("step", ""))
    text = event["phase"] if step in ("", BUILD) else f"{step}: {event['phase']}"
    if done := event.get("done"):
        seconds_left = event["elapsed"] / done * max(event["total"] - done, 0)
        text += f", {done}/{event['total']}, about {duration(seconds_left)} left"
    return text


def score(metrics: Metrics, expect: Expect | None = None) -> str:
    for kind in KINDS.values():
        if text := kind.score_text(metrics):
            return text
    names = [name for name in metrics if name not in ("samples", "tests")]
    names = [name for name in names if name != "tests_skipped" or metrics[name]]
    names.sort(key=lambda name: name not in (expect or {}))
    return ", ".join(f"{name} {number(metrics[name])}" for name in names[:_MOST_METRICS])


def count(metrics: Metrics) -> int | None:
    return next((int(metrics[name]) for name in ("samples", "iterations", "tests") if name in metrics), None)


def delta(metrics: Metrics, reference: Metrics, expect: Expect) -> str:
    changes = {name: metrics[name] - reference[name] for name in metrics if name in reference}
    for kind in KINDS.values():
        if text := kind.delta_text(changes, metrics):
            return text
    if expect:
        names = [name for name in changes if name in limits.relative_metrics(expect)]
    else:
        names = [name for name in changes if changes[name]]
    shown = [_change(name, changes[name], reference[name], expect.get(name, {})) for name in names[:_MOST_METRICS]]
    return ", ".join(shown)


def _change(name: str, change: float, reference: float, own_limits: MetricLimits) -> str:
    as_share = reference and any(isinstance(limit, str) for limit in own_limits.values())
    amount = f"{signed(100 * change / abs(reference), 1)}%" if as_share else f"{change:+.4g}".replace("-", "−", 1)
    label = next((kind.metric_labels[name] for kind in KINDS.values() if name in kind.metric_labels), name)
    return f"{amount} {label}"
