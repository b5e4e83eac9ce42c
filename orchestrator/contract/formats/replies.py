"""A model's reply to one chat request, sent whole or as a stream."""

import json
from typing import Any, NamedTuple


class ToolCall(NamedTuple):
    name: str
    arguments: str  # JSON as the model wrote it, so it may not parse


class Reply(NamedTuple):
    text: str
    reasoning: str
    calls: list[ToolCall]


def whole_reply(message: dict[str, Any]) -> Reply:
    if not message.keys() & {"role", "content", "tool_calls"}:
        raise ValueError("an empty message")
    calls = [parse_call(call["function"]) for call in message.get("tool_calls") or []]
    return Reply(text_in(message.get("content")), _reasoning_in(message), calls)


def joined_reply(deltas: list[dict[str, Any]]) -> Reply:
    """A call's name and arguments come in pieces, under the call's index."""
    calls: dict[int, ToolCall] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
        index, function = piece.get("index") or 0, piece.get("function") or {}
        name, arguments = calls.get(index, ("", ""))
        calls[index] = ToolCall(name + text_in(function.get("name")), arguments + text_in(function.get("arguments")))
    return Reply(
        text="".join(text_in(delta.get("content")) for delta in deltas),
        reasoning="".join(map(_reasoning_in, deltas)),
        calls=[calls[index] for index in sorted(calls)],
    )


def parse_call(function: dict[str, Any]) -> ToolCall:
    """Read `{name, arguments}`; some servers send the arguments as an object."""
    arguments = function["arguments"]
    return ToolCall(text_in(function["name"]), arguments if isinstance(arguments, str) else json.dumps(arguments))


def text_in(value: object) -> str:
    if not isinstance(value, str | None):
        raise TypeError(f"expected text, not {type(value).__name__}")
    return value or ""


def _reasoning_in(message: dict[str, Any]) -> str:
    return text_in(message.get("reasoning_content") or message.get("reasoning"))
