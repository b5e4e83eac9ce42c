"""A check's speeds, as ratios to its control's."""

from orchestrator.contract import limits
from orchestrator.evidence.columns import SpeedRatio
from orchestrator.evidence.models import Cell
from orchestrator.kinds import kind_of
from orchestrator.report.model import SpeedReport


def speeds_of(cell: Cell) -> list[SpeedReport]:
    if confirmed := cell.reference_facts.get("speeds"):
        return list({ratio["metric"]: _confirmed(ratio) for ratio in sorted(confirmed, key=_is_not_same)}.values())
    ours, control = cell.attempt, cell.reference
    if not (ours and ours.whole and control and control is not ours and kind_of(cell.rules).measures_speed):
        return []
    values, before = ours.result.metrics, ours.compared_with(control, cell.expect).before
    return [
        SpeedReport(
            metric=name,
            value=values[name],
            control=before[name],
            ratio=values[name] / before[name] if before[name] else None,
            interval=None,
            starts=1,
            answer=None,
        )
        for name in limits.speed_metrics(cell.expect)
        if name in values and name in before
    ]


def _is_not_same(ratio: SpeedRatio) -> bool:
    """A metric with a limit each way has two ratios, of which the worse is shown."""
    return ratio["answer"] != "same"


def _confirmed(ratio: SpeedRatio) -> SpeedReport:
    value, control, margin = ratio["value"], ratio["control"], ratio["margin"]
    return SpeedReport(
        metric=ratio["metric"],
        value=value,
        control=control,
        ratio=value / control if control else None,
        interval=((value - margin) / control, (value + margin) / control) if control else None,
        starts=ratio["starts"],
        answer=ratio["answer"],
    )
