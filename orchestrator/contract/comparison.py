"""Hold a result against its limits and its reference. The box, the verdict, the report and `compare` all ask here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.contract import limits, paired, screening
from orchestrator.contract.limits import Expect, Metrics


@dataclass(frozen=True)
class Scores:
    """The part of a result that can be compared."""

    metrics: Metrics
    samples: paired.Samples | None = None
    throttled: bool = False
    tests: Sequence[str] | None = None
    """The names of the tests that ran."""


@dataclass(frozen=True)
class Comparison:
    before: dict[str, float]
    """Those of the reference's metrics that may be compared."""
    deltas: dict[str, float]
    broken: list[str]
    """Every limit that is broken, metric by metric."""
    regressions: dict[str, str]
    """The relative limits that are broken, by metric."""
    dropped_tests: list[str]
    """Those that the reference ran and this did not."""
    flips: paired.Flips | None
    excused: bool
    """Only speeds fell, and the GPU was throttled."""
    screen: screening.Screening | None = None

    @property
    def identical(self) -> bool | None:
        """None with no control, for a job that is not a screen, and when the engine does not repeat itself."""
        return self.screen.identical if self.screen else None

    @property
    def lopsided(self) -> bool:
        """Whether more samples turned wrong than chance explains."""
        return self.flips is not None and paired.sign_test_fires(len(self.flips.lost), len(self.flips.gained))

    @property
    def problems(self) -> list[str]:
        if self.flips and self.lopsided and (self.excused or not self.broken):
            return [f"{self.flips.describe()}, too lopsided for chance"]
        return self.broken

    @property
    def fails(self) -> bool:
        return self.lopsided or (bool(self.problems) and not self.excused)


def compare(
    ours: Scores, reference: Scores | None, expect: Expect, same_host: bool, keep_tests: bool = False
) -> Comparison:
    before = comparable(reference.metrics, expect, same_host) if reference else {}
    broken, regressions, failing = [], {}, set()
    for name, own_limits in expect.items():
        problems = limits.breaches(ours.metrics, {name: own_limits})
        comparable_now = name in before and name in ours.metrics
        if comparable_now and (problem := limits.regression(name, ours.metrics[name], before[name], own_limits)):
            problems.append(problem)
            regressions[name] = problem
        if problems:
            broken += problems
            failing.add(name)
    dropped_tests: list[str] = []
    if reference and keep_tests:
        dropped_tests = sorted(set(reference.tests or ()) - set(ours.tests or ())) if _names_known(ours) else []
        if problem := _too_many_dropped(ours, reference, dropped_tests, expect):
            broken.append(problem)
            regressions[limits.TESTS] = problem
            failing.add(limits.TESTS)
    flips, screen = None, None
    if reference and reference.samples and ours.samples:
        if screening.is_screen(ours.samples):
            screen = screening.screen(reference.samples, ours.samples)
        else:
            flips = paired.flips(reference.samples, ours.samples)
    if screen and screen.problem:
        broken.insert(0, screen.problem)
        regressions[screening.SCREEN] = screen.problem
        failing.add(screening.SCREEN)
    only_speeds_fell = bool(failing) and all(expect.get(name, {}).get("same_host") for name in failing)
    return Comparison(
        before=before,
        deltas=deltas(before, ours.metrics),
        broken=broken,
        regressions=regressions,
        dropped_tests=dropped_tests,
        flips=flips,
        excused=ours.throttled and only_speeds_fell,
        screen=screen,
    )


def _names_known(scores: Scores) -> bool:
    """Release 0.1.0 stored only how many tests ran."""
    return scores.tests is not None or limits.TESTS not in scores.metrics


def _too_many_dropped(ours: Scores, reference: Scores, dropped: list[str], expect: Expect) -> str | None:
    """No test may go missing, unless `tests` has a `max_drop`."""
    ran_before = len(reference.tests) if reference.tests is not None else reference.metrics.get(limits.TESTS, 0)
    missing = len(dropped) or ran_before - ours.metrics.get(limits.TESTS, 0)
    if missing <= limits.allowance(expect.get(limits.TESTS, {}).get("max_drop", 0), ran_before):
        return None
    names = f": {', '.join(dropped[:3])}{' and more' if dropped[3:] else ''}" if dropped else ""
    return f"{missing:g} of the {ran_before:g} tests that the reference ran did not run{names}"


def comparable(reference: Metrics, expect: Expect, same_host: bool) -> dict[str, float]:
    """The reference's metrics that may be compared: speed means nothing across hosts."""
    speeds = limits.speed_metrics(expect)
    if same_host or not speeds:
        return dict(reference)
    # A job with one speed has others, such as its wall time, and only the metrics that have limits are known.
    return {name: value for name, value in reference.items() if name in expect and name not in speeds}


def deltas(before: Metrics, after: Metrics) -> dict[str, float]:
    return {name: round(after[name] - value, 6) for name, value in before.items() if name in after}
