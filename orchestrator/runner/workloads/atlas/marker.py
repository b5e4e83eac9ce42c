"""Marks a draw's replies from a copy of its traffic. In a process of its own, so that no request waits for it."""

from __future__ import annotations

import json
import pickle
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict, cast

from orchestrator.contract.bfcl.archive import BUNDLE_FILE, Bundle, Row, unpack
from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.bfcl.saved import saved_reply
from orchestrator.contract.files import read_json, write_json
from orchestrator.contract.formats.replies import ToolCall, text_in
from orchestrator.contract.paired import Sample, Samples
from orchestrator.contract.result import EarlyStop
from orchestrator.contract.stopping import Stopper, StopRules
from orchestrator.runner.serving import chat
from orchestrator.runner.workloads.atlas.relay import Piece
from orchestrator.runner.workloads.atlas.traffic import Exchange, exchanges, message

RULES_FILE, MARKS_FILE = "stop-rules.json", "marks.json"
_USUAL_FIELDS = {"role", "content", "reasoning", "reasoning_content", "tool_calls"}


class Marks(TypedDict):
    samples: Samples
    total: int
    stopped: EarlyStop | None
    trouble: str | None
    """What may have prevented a stop."""


class _Unmarkable(Exception):
    pass


class _Asked(NamedTuple):
    rows: list[Row]
    """Those with this prompt."""
    exchange: Exchange


def mark(pieces: Iterable[Piece], bundle: Bundle, rules: StopRules) -> Marks:
    checker, total = Checker(bundle.sources), len(bundle.rows)
    stopper, taking_every_reply = Stopper(rules, total), Stopper(rules, total)
    left_out: Samples = {}
    marks = Marks(samples=stopper.samples, total=total, stopped=None, trouble=None)
    try:
        for row, exchange in _answered(pieces, bundle.rows):
            completion = _completion(row, exchange)
            calls = _calls_by_index(completion)
            sample = checker.mark(row, saved_reply(calls))
            if taking_every_reply.add(row["id"], sample):
                marks["trouble"] = "it would have taken replies that Atlas's client may read in another way"
            if _leads_to_a_stop(row["id"], sample, rules) and not _has_one_reading(row, completion, calls):
                continue
            if rules["reference"].get(row["id"], sample).get("mended") and not sample["right"]:
                left_out[row["id"]] = sample
                continue
            if stopped := stopper.add(row["id"], sample):
                marks["stopped"], marks["trouble"] = stopped, None
                break
    except _Unmarkable as trouble:
        marks["trouble"] = str(trouble)
    if not marks["stopped"]:
        marks["samples"] |= left_out
    return marks


def _answered(pieces: Iterable[Piece], rows: list[Row]) -> Iterator[tuple[Row, Exchange]]:
    """A sample's reply counts once the client has gone on to another sample, and so has not tried again."""
    last = None
    for asked in _asked(pieces, rows):
        # Rows with one prompt may have different right answers, and a request does not say which row it is.
        if last and len(last.rows) == 1:
            yield last.rows[0], last.exchange
        last = asked


def _asked(pieces: Iterable[Piece], rows: list[Row]) -> Iterator[_Asked]:
    by_prompt: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_prompt[_prompt(row["messages"], row["tools"])].append(row)
    times_asked: dict[str, int] = defaultdict(int)
    for exchange in exchanges(pieces):
        request = message(exchange.request)
        if request.first_line[:2] != ["POST", "/v1/chat/completions"]:
            continue
        body = json.loads(request.body)
        prompt = _prompt(body["messages"], body.get("tools") or [])
        if prompt not in by_prompt:
            if not times_asked:
                continue  # a warm-up question
            raise _Unmarkable(f"request {sum(times_asked.values()) + 1} is no sample of the draw")
        times_asked[prompt] += 1
        if times_asked[prompt] > len(by_prompt[prompt]):
            raise _Unmarkable(f"{by_prompt[prompt][0]['id']} was asked again")
        yield _Asked(by_prompt[prompt], exchange)
    if not times_asked:
        raise _Unmarkable("no request was a sample of the draw")


def _prompt(messages: list[Any], tools: list[Any]) -> str:
    """Without the tools' descriptions, which differ between versions of Atlas."""
    return json.dumps([[(each["role"], each.get("content") or "") for each in messages], _names(tools)])


def _names(tools: list[Any]) -> list[str]:
    return [tool["function"]["name"] for tool in tools]


def _completion(row: Row, exchange: Exchange) -> chat.Completion:
    response, received = message(exchange.response), chat.Received()
    received.add(response.body, 0)
    try:
        return chat.parse(int(response.first_line[1]), response.content_type, received)
    except chat.ChatError as error:
        raise _Unmarkable(f"at {row['id']}, {error}") from error


def _calls_by_index(completion: chat.Completion) -> list[ToolCall]:
    """As Atlas's client joins a stream: it ignores the calls' ids, and an index that is skipped is an empty call."""
    if "message" in completion.choices[0]:
        return completion.reply.calls
    calls: dict[int, ToolCall] = defaultdict(lambda: ToolCall("", ""))
    for choice in completion.choices:
        for piece in (choice.get("delta") or {}).get("tool_calls") or []:
            index, function = piece.get("index") or 0, piece.get("function") or {}
            name, arguments = calls[index]
            calls[index] = ToolCall(
                name + text_in(function.get("name")), arguments + text_in(function.get("arguments"))
            )
    return [calls[index] for index in range(max(calls, default=-1) + 1)]


def _leads_to_a_stop(name: str, sample: Sample, rules: StopRules) -> bool:
    other = (rules["to_outdo"] if sample["right"] else rules["reference"]).get(name)
    return other is not None and other["right"] != sample["right"]


def _has_one_reading(row: Row, completion: chat.Completion, calls: list[ToolCall]) -> bool:
    """The client is under test too. A PR may teach it to mend a broken call, or to find one in another place."""
    offered = _names(row["tools"])
    parts = [choice.get("delta") or choice.get("message") or {} for choice in completion.choices]
    if any(value for part in parts for key, value in part.items() if key not in _USUAL_FIELDS):
        return False
    if not calls:
        return completion.finish_reason != "tool_calls" and not any(name in completion.reply.text for name in offered)
    return all(call.name in offered and _is_an_object(call.arguments) for call in saved_reply(calls).calls)


def _is_an_object(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict)
    return False


def _pieces_from_the_runner() -> Iterator[Piece]:
    with suppress(EOFError):
        while True:
            yield pickle.load(sys.stdin.buffer)


def main() -> None:
    folder = Path(sys.argv[-1])
    bundle, rules = unpack((folder / BUNDLE_FILE).read_bytes()), cast(StopRules, read_json(folder / RULES_FILE))
    write_json(folder / MARKS_FILE, mark(_pieces_from_the_runner(), bundle, rules))
