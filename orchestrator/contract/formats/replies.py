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
    """A call's name and arguments come in pieces, under the call's index. Ollama gives every call index 0."""
    calls: dict[tuple[int, str], ToolCall] = {}
    ids: dict[int, str] = {}
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
        index, function = piece.get("index") or 0, piece.get("function") or {}
        if piece.get("id") and function.get("name"):
            ids[index] = piece["id"]
        place = index, ids.setdefault(index, "")
        name, arguments = calls.get(place, ("", ""))
        calls[place] = ToolCall(name + text_in(function.get("name")), arguments + text_in(function.get("arguments")))
    return Reply(
        text="".join(text_in(delta.get("content")) for delta in deltas),
        reasoning="".join(map(_reasoning_in, deltas)),
        calls=[calls[place] for place in sorted(calls, key=lambda place: place[0])],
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
