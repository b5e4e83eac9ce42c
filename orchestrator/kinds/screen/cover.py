"""Choose the few BFCL samples whose accepted answers take the most shapes. A parser's fault shows only in a shape."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from orchestrator.contract.bfcl.archive import Row
from orchestrator.contract.screening import BfclRequest
from orchestrator.kinds.bfcl.dataset import load
from orchestrator.kinds.bfcl.draw import Draw

_LONG_STRING = 60
_MARKS = {"quote": '"', "apostrophe": "'", "backslash": "\\", "line break": "\n", "bracket": "{}[]", "tag": "<>&"}


@cache
def bfcl_requests(count: int) -> list[BfclRequest]:
    rows = cover(load(Draw()).rows, count) if count else []
    return [
        BfclRequest(id=row["id"], messages=row["messages"], tools=row["tools"], wants_call=bool(row["accepted"]))
        for row in rows
    ]


def cover(rows: Sequence[Row], count: int) -> list[Row]:
    """Greedily: the row with the most shapes not yet seen, then with the most seen only once, and so on."""
    shapes = {row["id"]: shapes_of(row) for row in rows}
    # Of equals, the shortest prompt costs least.
    waiting = sorted(rows, key=lambda row: (len(json.dumps([row["messages"], row["tools"]])), row["id"]))
    seen: Counter[str] = Counter()
    chosen: list[Row] = []
    while waiting and len(chosen) < count:
        best = min(waiting, key=lambda row: [*sorted(seen[shape] for shape in shapes[row["id"]]), count])
        waiting.remove(best)
        seen.update(shapes[best["id"]])
        chosen.append(best)
    return chosen


def shapes_of(row: Row) -> set[str]:
    calls: list[Any] = row["accepted"]
    shapes = {f"subset {row['subset']}", f"{min(len(calls), 3)} calls"}
    shapes |= {f"{message['role']} message" for message in row["messages"]}
    if len({name for call in calls for name in call}) > 1:
        shapes.add("several functions")
    for arguments in (arguments for call in calls for arguments in call.values()):
        values = _first_accepted(arguments)
        shapes |= {shape for value in values for shape in _shapes_in(value)} if values else {"no arguments"}
    return shapes


def _first_accepted(arguments: dict[str, Any]) -> list[object]:
    """BFCL lists the accepted values of each key, with an empty string where it may be left out."""
    accepted = (values if isinstance(values, list) else [values] for values in arguments.values())
    return [values[0] for values in accepted if values and "" not in values]


def _shapes_in(value: object) -> Iterator[str]:
    kind = type(value).__name__
    yield kind
    if isinstance(value, list | dict):
        inner = _first_accepted(value) if isinstance(value, dict) else value
        yield from (f"{type(each).__name__} in {kind}" for each in inner)
        yield from (shape for each in inner for shape in _shapes_in(each))
    elif isinstance(value, str):
        yield from (name for name, marks in _MARKS.items() if any(mark in value for mark in marks))
        traits = {"not ASCII": not value.isascii(), "long string": len(value) > _LONG_STRING, "digits": value.isdigit()}
        yield from (name for name, holds in traits.items() if holds)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        traits = {"negative": value < 0, "zero": value == 0, "exponent": "e" in repr(value), "large": value > 2**31}
        yield from (name for name, holds in traits.items() if holds)
