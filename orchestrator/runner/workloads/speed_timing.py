"""From the times at which replies arrived to speeds."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

from orchestrator.runner.serving.chat import ChatError, Completion

FEWEST_TOKENS = 8
"""A shorter reply gives no decode speed."""
# No engine writes tokens this many times faster than it reads them, unless it has held them back.
_HELD_BACK = 20

Item = TypeVar("Item")


class Unmeasurable(ChatError):
    """The server answered, in a way that gives no speed."""


class Timing(NamedTuple):
    """One request. Its times are in seconds; under load they count from the start of the round."""

    prompt_tokens: int
    tokens: int
    first: float
    last: float


def count_in(usage: object, *path: str) -> int | None:
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return usage if type(usage) is int and usage > 0 else None


def timing_of(completion: Completion, words: int, sent_after: float = 0) -> Timing:
    """`words` is the length of the prompt's text, which stands in for a count that the server does not give."""
    usage, arrivals = completion.usage, completion.arrivals
    if not arrivals and any(completion.reply):
        raise Unmeasurable("the server ignores `stream`, so its first token cannot be timed")
    prompt_tokens = count_in(usage, "prompt_tokens") or words
    cached = count_in(usage, "prompt_tokens_details", "cached_tokens") or 0
    if cached and prompt_tokens - cached < words / 2:
        raise Unmeasurable(
            f"the server had {cached} of a new prompt's {prompt_tokens} tokens cached, so prefill cannot be timed;"
            " turn off any cache that outlives the server"
        )
    if not arrivals:
        return Timing(prompt_tokens, 0, 0, 0)
    tokens = count_in(usage, "completion_tokens") or len(arrivals)
    if not completion.reply.reasoning:
        # Reasoning that is counted but not sent was written before the first piece.
        hidden = count_in(usage, "completion_tokens_details", "reasoning_tokens") or 0
        tokens = max(tokens - hidden, min(tokens, len(arrivals)))
    return Timing(prompt_tokens, tokens, sent_after + arrivals[0], sent_after + arrivals[-1])


def ttft_ms(timing: Timing) -> float:
    if not timing.tokens:
        raise Unmeasurable("the reply was empty")
    return 1000 * timing.first


def prefill_tok_s(timing: Timing) -> float:
    return 1000 * timing.prompt_tokens / ttft_ms(timing)


def decode_tok_s(timing: Timing) -> float:
    """The first piece counts as one token. If it holds more, what this gains is lost in the time to first token."""
    _refuse_if_cut_short(timing)
    seconds = timing.last - timing.first
    rate = (timing.tokens - 1) / seconds if seconds > 0 else math.inf
    if rate > _HELD_BACK * prefill_tok_s(timing):
        raise Unmeasurable("the reply came all at once; the server, or a proxy before it, holds the stream back")
    return rate


def load_ttft_ms(together: Sequence[Timing]) -> float:
    """Until every request has a token, whichever of them went first."""
    return max(map(ttft_ms, together))


def load_tok_s(together: Sequence[Timing]) -> float:
    """Over the whole round, since a server may run the requests side by side, in turn, or some of each."""
    for timing in together:
        _refuse_if_cut_short(timing)
    return sum(timing.tokens for timing in together) / max(timing.last for timing in together)


def median_of(name: str, value_of: Callable[[Item], float], items: Sequence[Item]) -> float:
    """One odd reply is left out. More than half must give a value."""
    values, reason = [], ""
    for item in items:
        try:
            values.append(value_of(item))
        except Unmeasurable as error:
            reason = str(error)
    if 2 * len(values) <= len(items):
        raise Unmeasurable(f"{name} cannot be measured: in {len(items) - len(values)} of {len(items)} tries, {reason}")
    return float(f"{median(values):.6g}")


def _refuse_if_cut_short(timing: Timing) -> None:
    if timing.tokens < FEWEST_TOKENS:
        raise Unmeasurable(
            f"the reply ended after {timing.tokens} of the {FEWEST_TOKENS} tokens that are needed;"
            " the server must take `ignore_eos`, or its model must count when asked to"
        )
