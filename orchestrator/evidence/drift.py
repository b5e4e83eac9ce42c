"""Small accepted drops add up: how far is a result from the best like-for-like one?"""

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Drift
from orchestrator.evidence.models import Attempt

_SHARE_OF_LIMIT = 0.5


def drift_of(
    session: Session, attempt: Attempt, expect: limits.Expect, reference: Attempt | None = None
) -> list[Drift]:
    """Metrics that are over half their limit from the best, unless the reference already shows that gap."""
    found: list[Drift] = []
    for metric in limits.relative_metrics(expect):
        highest = "max_drop" in expect[metric]
        host = attempt.host if metric in limits.speed_metrics(expect) else None
        best, value = queries.best(session, attempt.series, metric, highest, host), attempt.result.metrics.get(metric)
        if not best or value is None:
            continue
        top = best.result.metrics[metric]
        allowed = limits.allowance(expect[metric]["max_drop"] if highest else expect[metric]["max_rise"], top)
        if abs(top - value) > allowed * _SHARE_OF_LIMIT and (
            not reference or reference.result.metrics.get(metric) != top
        ):
            found.append({"metric": metric, "value": value, "best": top, "spec": best.spec, "when": best.created})
    return found
