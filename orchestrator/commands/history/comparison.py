"""Two stored stacks side by side. Each delta is B minus A."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import TypedDict

from sqlalchemy.orm import Session

from orchestrator.commands.history.results import StoredResult, described, drift
from orchestrator.commands.history.sides import Side
from orchestrator.contract import limits
from orchestrator.contract.comparison import deltas
from orchestrator.evidence.columns import Drift
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.plan.conditions import differences
from orchestrator.report import wording
from orchestrator.report.document import flipped_by_subset
from orchestrator.report.model import Flipped

Answer = tuple[Cell, Attempt]
"""A result, and the cell that it answers."""


class SideResult(StoredResult):
    profile: str | None
    subsets: dict[str, float]
    cases: dict[str, str]


class Pair(TypedDict):
    a: SideResult | None
    b: SideResult | None


class Changes(TypedDict):
    delta: dict[str, float]
    delta_text: str
    subset_delta: dict[str, float]
    flipped: Flipped | None
    notes: list[str]


class CheckPair(Pair, Changes):
    job: str | None
    profile: str | None
    withheld: str | None
    drift: list[Drift]


class TargetPair(TypedDict):
    name: str
    build: Pair
    gates: list[CheckPair]


class SideName(TypedDict):
    name: str
    spec: str
    tree: str | None
    note: str | None


class SideBySide(TypedDict):
    a: SideName
    b: SideName
    targets: list[TargetPair]


def comparison(session: Session, a: Side, b: Side) -> SideBySide:
    firsts, seconds = _answers(a), _answers(b)
    targets: dict[str, TargetPair] = {}
    for target, job in sorted(firsts.keys() | seconds.keys()):
        entry = targets.setdefault(target, {"name": target, "build": {"a": None, "b": None}, "gates": []})
        pairs = list(_paired(firsts.get((target, job), {}), seconds.get((target, job), {})))
        if job:
            entry["gates"] += [_check(session, *pair) for pair in pairs]
        else:
            entry["build"] = _pair(*pairs[0])
    return {"a": _side(a), "b": _side(b), "targets": list(targets.values())}


def _side(side: Side) -> SideName:
    return {"name": side.name, "spec": side.spec, "tree": side.tree, "note": side.note}


def _answers(side: Side) -> dict[tuple[str, str], dict[str, Answer]]:
    """By target and job, then by series with the best known last: train's own and conclusive, then the newest."""

    def rank(answer: Answer) -> tuple[bool, bool, bool, float, int]:
        cell, attempt = answer
        passed_unscored = attempt.result.stopped == "identical"
        return attempt.outcome != "trouble", not attempt.imported, not passed_unscored, attempt.created, cell.id

    found: dict[tuple[str, str], dict[str, Answer]] = {}
    # An import may also serve another job with the same draw, and is shown under its own.
    answers = [(cell, cell.attempt) for cell in side.cells if cell.attempt and cell.attempt.job == cell.job]
    for cell, attempt in sorted(answers, key=rank):
        by_series = found.setdefault((cell.target, cell.job or ""), {})
        by_series.pop(cell.series, None)
        by_series[cell.series] = cell, attempt
    return found


def _paired(firsts: dict[str, Answer], seconds: dict[str, Answer]) -> Iterator[tuple[Answer | None, Answer | None]]:
    """Like with like; what is left over is paired in order."""
    yield from ((firsts[series], seconds[series]) for series in reversed(seconds) if series in firsts)
    yield from zip_longest(
        (firsts[series] for series in reversed(firsts) if series not in seconds),
        (seconds[series] for series in reversed(seconds) if series not in firsts),
    )


def _result(answer: Answer) -> SideResult:
    cell, attempt = answer
    stored = described(attempt, cell, cell.expect)
    return {**stored, "profile": cell.profile, "subsets": attempt.result.subsets, "cases": attempt.result.cases}


def _pair(a: Answer | None, b: Answer | None) -> Pair:
    return {"a": _result(a) if a else None, "b": _result(b) if b else None}


def _check(session: Session, a: Answer | None, b: Answer | None) -> CheckPair:
    cell, attempt = next(answer for answer in (b, a) if answer)
    withheld = _why_withheld(a[1], b[1]) if a and b else None
    changes = Changes(delta={}, delta_text="", subset_delta={}, flipped=None, notes=[])
    compared = None
    if a and b and not withheld:
        changes, compared = _changes(a[1], b[1], cell.expect), a[1]
    return {
        "job": cell.job,
        "profile": cell.profile,
        **_pair(a, b),
        "withheld": withheld,
        **changes,
        "drift": drift(session, attempt, cell.expect, compared) if attempt.whole else [],
    }


def _why_withheld(a: Attempt, b: Attempt) -> str | None:
    if a.series != b.series:
        named = differences(b.conditions, a.conditions) or [f"the profile was {a.profile} and is {b.profile}"]
        more = f"; and {len(named) - 4} more" if len(named) > 4 else ""
        return f"they are not like for like: {'; '.join(named[:4])}{more}"
    partial = [name for name, attempt in (("A", a), ("B", b)) if not attempt.whole]
    return f"there is no whole, valid result for {' or '.join(partial)}" if partial else None


def _changes(a: Attempt, b: Attempt, expect: limits.Expect) -> Changes:
    compared = b.compared_with(a, expect)
    notes = []
    if a.result.identity and b.result.identity:
        notes += [f"the tools differ: {change}" for change in differences(b.result.identity, a.result.identity)]
    if speeds := ", ".join(limits.speed_metrics(expect)):
        if not a.shares_host_with(b):
            notes.append(f"{speeds} is not compared: A's host is {a.host}, and B's is {b.host}")
        elif a.result.throttled or b.result.throttled:
            notes.append(f"{speeds} is suspect: the GPU was throttled")
    notes += compared.regressions.values()
    flips = compared.flips
    if flips and compared.lopsided:
        notes.append(f"{len(flips.lost)} samples turned wrong and {len(flips.gained)} right, too lopsided for chance")
    return {
        "delta": compared.deltas,
        "delta_text": "the same result" if a is b else wording.delta(b.result.metrics, compared.before, expect),
        "subset_delta": deltas(a.result.subsets, b.result.subsets),
        "flipped": flipped_by_subset(flips, b.samples) if flips and b.samples else None,
        "notes": notes,
    }
