"""Two stored stacks side by side. Each delta is B minus A."""

from collections.abc import Iterator
from itertools import zip_longest

from sqlalchemy.orm import Session

from orchestrator.commands.history.results import Json, described, drift, same_host
from orchestrator.commands.history.sides import Side
from orchestrator.contract import limits, paired
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.plan.conditions import differences
from orchestrator.report import figures
from orchestrator.report.document import flipped_by_subset
from orchestrator.verdict.cells import flips_between

Answer = tuple[Cell, Attempt]
"""A result, and the cell that it answers."""


def comparison(session: Session, a: Side, b: Side) -> Json:
    firsts, seconds = _answers(a), _answers(b)
    targets: dict[str, Json] = {}
    for target, job in sorted(firsts.keys() | seconds.keys()):
        entry = targets.setdefault(target, {"name": target, "build": {"a": None, "b": None}, "gates": []})
        pairs = list(_paired(firsts.get((target, job), {}), seconds.get((target, job), {})))
        if job:
            entry["gates"] += [_gate(session, *pair) for pair in pairs]
        else:
            entry["build"] = {side: one and _result(one) for side, one in zip("ab", pairs[0], strict=True)}
    return {"a": _side(a), "b": _side(b), "targets": list(targets.values())}


def _side(side: Side) -> Json:
    return {"name": side.name, "spec": side.spec, "tree": side.tree, "note": side.note}


def _answers(side: Side) -> dict[tuple[str, str], dict[str, Answer]]:
    """By target and job, then by series with the best known last: train's own and conclusive, then the newest."""

    def rank(answer: Answer) -> tuple[bool, bool, bool, float, int]:
        cell, attempt = answer
        passed_unscored = attempt.result.stopped == "identical"
        return attempt.outcome != "trouble", not attempt.imported, not passed_unscored, attempt.created, cell.id

    found: dict[tuple[str, str], dict[str, Answer]] = {}
    for cell, attempt in sorted(((cell, cell.attempt) for cell in side.cells if cell.attempt), key=rank):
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


def _result(answer: Answer) -> Json:
    cell, attempt = answer
    facts = {"profile": cell.profile, "subsets": attempt.result.subsets, "cases": attempt.result.cases}
    return described(attempt, cell, cell.rules.get("expect", {})) | facts


def _gate(session: Session, a: Answer | None, b: Answer | None) -> Json:
    present = [answer for answer in (a, b) if answer]
    cell, attempt = present[-1]
    expect = cell.rules["expect"]
    gate: Json = {
        "job": cell.job,
        "profile": cell.profile,
        "a": a and _result(a),
        "b": b and _result(b),
        "withheld": _why_withheld(a[1], b[1]) if a and b else None,
        "delta": {},
        "delta_text": "",
        "subset_delta": {},
        "flipped": None,
        "notes": [],
    }
    comparable = a and b and not gate["withheld"]
    if a and b and comparable:
        gate |= _changes(a[1], b[1], expect)
    gate["drift"] = drift(session, attempt, expect, a[1] if a and comparable else None) if attempt.whole else []
    return gate


def _why_withheld(a: Attempt, b: Attempt) -> str | None:
    if a.series != b.series:
        named = differences(b.conditions, a.conditions) or [f"the profile was {a.profile} and is {b.profile}"]
        more = f"; and {len(named) - 4} more" if len(named) > 4 else ""
        return f"they are not like for like: {'; '.join(named[:4])}{more}"
    partial = [name for name, attempt in (("A", a), ("B", b)) if not attempt.whole]
    return f"there is no whole, valid result for {' or '.join(partial)}" if partial else None


def _changes(a: Attempt, b: Attempt, expect: Json) -> Json:
    before, after = limits.comparable(a.result.metrics, expect, same_host(a, b)), b.result.metrics
    notes = [f"the tools differ: {change}" for change in differences(b.result.identity, a.result.identity)]
    notes = notes if a.result.identity and b.result.identity else []
    if speeds := ", ".join(limits.speed_metrics(expect)):
        if not same_host(a, b):
            # Totals such as wall time are speeds too, and nothing says which; only the judged metrics are known.
            before = {name: value for name, value in before.items() if name in expect}
            notes.append(f"{speeds} is not compared: A's host is {a.host}, and B's is {b.host}")
        elif a.result.throttled or b.result.throttled:
            notes.append(f"{speeds} is suspect: the GPU was throttled")
    shared = [name for name in limits.relative_metrics(expect) if name in before and name in after]
    relative = {name: {key: limit for key, limit in expect[name].items() if key.startswith("max_")} for name in shared}
    notes += limits.breaches(after, relative, before)
    flips = flips_between(b, a)
    if flips and paired.sign_test_fires(len(flips.lost), len(flips.gained)):
        notes.append(f"{len(flips.lost)} samples turned wrong and {len(flips.gained)} right, too lopsided for chance")
    return {
        "delta": _deltas(before, after),
        "delta_text": "the same result" if a is b else figures.delta(after, before, expect),
        "subset_delta": _deltas(a.result.subsets, b.result.subsets),
        "flipped": flipped_by_subset(flips, b.samples) if flips and b.samples else None,
        "notes": notes,
    }


def _deltas(before: limits.Metrics, after: limits.Metrics) -> dict[str, float]:
    return {name: round(after[name] - value, 6) for name, value in before.items() if name in after}
