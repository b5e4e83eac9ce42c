"""Marks the answers that another client has saved, sample by sample."""

import json
from pathlib import Path
from typing import NamedTuple

from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.bfcl.saved import saved_reply
from orchestrator.contract.bfcl.subsets import metrics
from orchestrator.contract.formats.replies import Reply, parse_call
from orchestrator.contract.paired import Samples
from orchestrator.errors import TrainError
from orchestrator.kinds.bfcl.dataset import load
from orchestrator.kinds.bfcl.draw import Draw, counts


class Rescored(NamedTuple):
    samples: Samples
    metrics: dict[str, float]


def rescore(responses: Path, draw: Draw) -> Rescored | None:
    """None if the file answers other questions than BFCL's. It must answer each sample of the draw exactly once."""
    answered = _read(responses)
    # An id is `<subset>_<row>`, and in live subsets a `-` and more, so another file is told apart with no download.
    drawn = [f"{subset}_{row}" for subset, count in counts(draw).items() for row in range(count)]
    given = [sample_id.partition("-")[0] for sample_id, _ in answered]
    if given and set(given).isdisjoint(drawn):
        return None
    another_draw = TrainError(f"the {len(given)} answers in {responses.name} are not to the {len(drawn)} samples drawn")
    if sorted(given) != sorted(drawn):
        raise another_draw
    replies = dict(answered)
    rows, sources = load(draw)
    if replies.keys() != {row["id"] for row in rows}:
        raise another_draw
    checker = Checker(sources)
    samples = {row["id"]: checker.mark(row, replies[row["id"]]) for row in rows}
    return Rescored(samples, metrics(samples))


def _read(responses: Path) -> list[tuple[str, Reply]]:
    answered = []
    with responses.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    answered.append(_response(line))
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise TrainError(
                    f"{responses.name}, line {number}: expected a JSON object with sample_id and tool_calls. "
                    "The file is cut short or in another format; measure again with --rerun."
                ) from error
    return answered


def _response(line: str) -> tuple[str, Reply]:
    response = json.loads(line)
    calls = [parse_call(call) for call in response["tool_calls"] or []]
    return str(response["sample_id"]), saved_reply(calls)
