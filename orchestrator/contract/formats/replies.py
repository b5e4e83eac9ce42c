"""A model's reply to one chat request."""

import json
from typing import Any, NamedTuple


class ToolCall(NamedTuple):
    name: str
    arguments: str  # JSON as the model wrote it, so it may not parse


class Reply(NamedTuple):
    text: str
    reasoning: str
    calls: list[ToolCall]


def parse_call(function: dict[str, Any]) -> ToolCall:
    """Read `{name, arguments}`; some servers send the arguments as an object."""
    arguments = function["arguments"]
    return ToolCall(text_in(function["name"]), arguments if isinstance(arguments, str) else json.dumps(arguments))


def text_in(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return value or ""
