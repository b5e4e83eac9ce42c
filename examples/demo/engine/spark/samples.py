"""Made-up samples, in subsets that have the names and sizes of BFCL's."""

import functools
import json
import re

from spark import faults

# In run order: category and size.
SUBSETS = {
    "irrelevance": ("hallucination", 240),
    "live_irrelevance": ("hallucination", 884),
    "live_multiple": ("live", 1053),
    "live_parallel": ("live", 16),
    "live_parallel_multiple": ("live", 24),
    "live_simple": ("live", 258),
    "multiple": ("non_live", 200),
    "parallel": ("non_live", 200),
    "parallel_multiple": ("non_live", 200),
    "simple_java": ("non_live", 100),
    "simple_javascript": ("non_live", 50),
    "simple_python": ("non_live", 400),
}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "open_page",
            "parameters": {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]},
        },
    }
]
# Each prompt says which sample it is: that is all the understanding the pretend model has.
SAMPLE_TAG = re.compile(r"\[standin_(?P<subset>[a-z_]+)_(?P<index>\d+), sample (?P<number>\d+)\]")
ITERATION_TAG = re.compile(r"\[standin iteration (?P<number>\d+)\]")


def sample_id(subset: str, index: int) -> str:
    return f"standin_{subset}_{index}"


def wants_call(subset: str) -> bool:
    return SUBSETS[subset][0] != "hallucination"


def sample_prompt(subset: str, index: int, number: int) -> str:
    question = f"Open page {index}." if wants_call(subset) else "How are you?"
    return f"[{sample_id(subset, index)}, sample {number}] {question}"


@functools.cache
def dataset() -> list[dict]:
    """The rows that take the made-up samples' place: `sample_id`, `subset`, `messages`, `tools`, the right `calls`."""
    if not faults.knobs.dataset:
        return []
    with open(faults.knobs.dataset) as lines:
        return [json.loads(line) for line in lines]


def made_up(subset: str, index: int, number: int) -> dict:
    return {
        "sample_id": sample_id(subset, index),
        "subset": subset,
        "messages": [{"role": "user", "content": sample_prompt(subset, index, number)}],
        "tools": TOOLS,
        "calls": right_calls(subset, index),
    }


def iteration_prompt(number: int) -> str:
    return f"[standin iteration {number}] Open the page on writing a web server."


def right_calls(subset: str, index: int) -> list[dict]:
    return [{"name": "open_page", "arguments": {"page": index}}] if wants_call(subset) else []
