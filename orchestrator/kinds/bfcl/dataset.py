"""A draw's rows, read from the wheel."""

import json
from itertools import islice
from typing import Any
from zipfile import ZipFile

from orchestrator.contract.bfcl.archive import Bundle, Row, pack
from orchestrator.contract.bfcl.checker import CHECKER_MODULES
from orchestrator.contract.bfcl.subsets import HALLUCINATION
from orchestrator.kinds.bfcl.draw import Draw, counts
from orchestrator.kinds.bfcl.prompts import PROMPT_MODULES, ToolBuilder
from orchestrator.kinds.bfcl.wheel import open_wheel


def bundle(draw: Draw) -> bytes:
    """All that a box needs to run the draw, as a zip."""
    return pack(load(draw))


def load(draw: Draw) -> Bundle:
    with open_wheel() as wheel:
        builder = ToolBuilder(_sources(wheel, PROMPT_MODULES))
        rows = [row for subset, count in counts(draw).items() for row in _rows(wheel, builder, subset, count)]
        return Bundle(rows, _sources(wheel, CHECKER_MODULES))


def _rows(wheel: ZipFile, builder: ToolBuilder, subset: str, count: int) -> list[Row]:
    file_name = f"BFCL_v4_{subset}.json"
    answers = [] if subset in HALLUCINATION else _first_entries(wheel, f"possible_answer/{file_name}", count)
    accepted = {answer["id"]: answer["ground_truth"] for answer in answers}
    return [
        Row(
            id=entry["id"],
            subset=subset,
            messages=_with_sorted_keys(entry["question"][0]),
            tools=_with_sorted_keys(builder.tools(entry)),
            functions=entry["function"],
            accepted=accepted.get(entry["id"], []),
        )
        for entry in _first_entries(wheel, file_name, count)
    ]


def _with_sorted_keys(value: object) -> Any:
    """A chat template prints keys in the order that they came in, and `bfcl-st995` sends them sorted."""
    return json.loads(json.dumps(value, sort_keys=True))


def _first_entries(wheel: ZipFile, name: str, count: int) -> list[dict[str, Any]]:
    with wheel.open(f"bfcl_eval/data/{name}") as lines:
        return [json.loads(line) for line in islice(lines, count)]


def _sources(wheel: ZipFile, modules: tuple[str, ...]) -> dict[str, bytes]:
    return {module: wheel.read(module.replace(".", "/") + ".py") for module in modules}
