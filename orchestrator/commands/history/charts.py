"""The history page: each trend laid out as a chart, which the template draws."""

import math
import time
from pathlib import Path

from orchestrator.commands.history.trends import History, Series, Trend, is_accepted
from orchestrator.report.markdown import scrub
from orchestrator.report.templates import plain_template

_FRAME = {"width": 520, "height": 210, "left": 52, "right": 506, "top": 12, "bottom": 182}
_INSET = 14
_DATES = 4


def page(folder: Path, history: History) -> str:
    series = [
        {**one, "charts": [_chart(one, trend) for trend in one["trends"]], "anchor": f"series-{index}"}
        for index, one in enumerate(history["series"], 1)
    ]
    template = plain_template(folder, "history.html.j2", autoescape=True)
    return template.render(series=series, limit=history["limit"], frame=_FRAME, now=time.time(), scrub=scrub)


def ticks(low: float, high: float) -> list[float]:
    """A few round values that enclose the range."""
    if high - low <= max(abs(high), 1) * 1e-9:
        margin = max(abs(high) / 50, 1e-3) if high else 1
        low, high = low - margin, high + margin
    rough = (high - low) / 4
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [float(f"{index * step:.12g}") for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _axis(kept: list[float], others: list[float | None]) -> list[float]:
    """One collapsed score must not flatten a slide: far failures are drawn at the edge."""
    low, high = min(kept), max(kept)
    reach = max(2 * (high - low), abs(high) / 20)
    near = [value for value in others if value is not None and low - reach <= value <= high + reach]
    return ticks(min([low, *near]), max([high, *near]))


def _chart(series: Series, trend: Trend) -> dict[str, object]:
    """Lay out one trend. Results are evenly spaced, in order: five gates in one night stay apart."""
    metric = trend["metric"]
    results = [result for result in series["results"] if trend["host"] in (None, result["host"])]
    limit = series["expect"].get(metric, {})
    named = {"best": trend["best"], "min": limit.get("min"), "max": limit.get("max")}
    levels = {name: value for name, value in named.items() if value is not None}
    values = [result["metrics"].get(metric) if result["whole"] else None for result in results]
    marks = _axis([*trend["values"], *levels.values()], values)

    def x(index: int) -> float:
        share = index / (len(results) - 1) if len(results) > 1 else 0.5
        return round(_FRAME["left"] + _INSET + share * (_FRAME["right"] - _FRAME["left"] - 2 * _INSET), 1)

    def y(value: float) -> float:
        if not marks[0] <= value <= marks[-1]:
            return _FRAME["bottom"] if value < marks[0] else _FRAME["top"] - _INSET / 2
        share = (value - marks[0]) / (marks[-1] - marks[0])
        return round(_FRAME["bottom"] - _INSET - share * (_FRAME["bottom"] - _FRAME["top"] - _INSET), 1)

    points = [
        {"x": x(index), "y": _FRAME["bottom"] if value is None else y(value), "value": value, "result": result}
        for index, (result, value) in enumerate(zip(results, values, strict=True))
    ]
    dated = sorted({round(step * (len(results) - 1) / (_DATES - 1)) for step in range(_DATES)})
    return {
        **trend,
        "points": points,
        "lower_is_better": "max_drop" not in limit,
        "line": [
            point
            for point, result in zip(points, results, strict=True)
            if point["value"] is not None and is_accepted(result)
        ],
        "grid": [{"y": y(mark), "label": f"{mark:,.6g}"} for mark in marks],
        "levels": [{"y": y(value), "name": name, "value": value} for name, value in levels.items()],
        "dates": [points[index] for index in dated],
        "drifted": any(
            found["metric"] == metric and found["value"] == trend["values"][-1] for found in series["drift"]
        ),
    }
