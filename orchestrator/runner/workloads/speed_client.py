"""Times a fixed series of requests. Which requests are sent never depends on how long one took."""

from __future__ import annotations

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple, TextIO, TypedDict, cast

from orchestrator.runner.serving.chat import ChatError, Completion, Refused
from orchestrator.runner.serving.endpoint import Endpoint
from orchestrator.runner.workloads import speed_timing
from orchestrator.runner.workloads.client import ClientSettings, Order, serve_order, show_progress
from orchestrator.runner.workloads.speed_timing import FEWEST_TOKENS, Timing, Unmeasurable, count_in, median_of

# One token each in the usual vocabularies, and all of one length for those that spell.
_TEXT = (
    "area back ball bank bird blue boat body book call card case city cold dark door east face farm fire fish food"
    " foot form game gold hair hand head hill home idea king lake land life line list long mind moon name note page"
    " park plan rain road rock room ship side snow song star team time town tree wall west wind wood year"
)
_WORDS = _TEXT.split()
_TASK = "Ignore the words above. Count from 1 to 5000, and write nothing else. Begin like this: 1, 2, 3, 4, 5,"
_OPTIONAL_FIELDS: dict[str, object] = {
    "stream_options": {"include_usage": True},
    "ignore_eos": True,
    # Reasoning is hard to predict, so under speculation its speed would change with its wording.
    "chat_template_kwargs": {"enable_thinking": False},
}
# Requests a round. A short time is mostly jitter, so it is taken more often; only the first has a whole reply.
_PER_ROUND = {"short": 5, "medium": 2, "long": 1}
_UNCOUNTED_TEMPLATE = 128
_SPARE_TOKENS = 16


class SpeedSettings(ClientSettings):
    short: int
    medium: int
    long: int
    max_tokens: int
    concurrency: int
    repeats: int
    limit: str


class Speeds(TypedDict):
    metrics: dict[str, float]
    notes: list[str]


class Size(NamedTuple):
    words: int
    max_tokens: int


class Tokens(NamedTuple):
    """How the server counts a prompt."""

    without_words: int
    per_word: float

    def fitted(self, length: int, max_tokens: int, context: int) -> Size:
        """Unless the context is too small, the text is the same whatever a PR does to the template."""
        room = context - self.without_words - _SPARE_TOKENS
        max_tokens = min(max_tokens, room // 2)
        if max_tokens < FEWEST_TOKENS:
            raise Unmeasurable(
                f"{context} tokens of context for each request leave no room to measure;"
                " raise the profile's `context`, or lower the job's `concurrency`"
            )
        words = min(length // round(self.per_word), int((room - max_tokens) / self.per_word))
        return Size(max(words, 1), max_tokens)


def prompt(number: int, words: int) -> str:
    """No two begin alike, so none is in the prefix cache. Each pass through the words uses every one of them."""
    shuffler = random.Random(number)
    text: list[str] = []
    while len(text) < words:
        text += shuffler.sample(_WORDS, len(_WORDS))
    return f"{' '.join([f'{number:04}', *text[:words]])}\n\n{_TASK}"


class Client:
    def __init__(self, server: Endpoint, journal: TextIO) -> None:
        self._server, self._journal = server, journal
        self._fields = _OPTIONAL_FIELDS
        self._prompts = 0
        self.requests = 0
        self.has_usage = True

    def learn_the_server(self) -> Tokens:
        """Find out which fields it takes, and how it counts."""
        try:
            empty = self._ask(Size(0, FEWEST_TOKENS), self._fields)
        except Refused:
            self._fields = self._fields_taken()
            empty = self._ask(Size(0, FEWEST_TOKENS), self._fields)
        every_word = self._ask(Size(len(_WORDS), FEWEST_TOKENS), self._fields)
        fewer, more = count_in(empty.usage, "prompt_tokens"), count_in(every_word.usage, "prompt_tokens")
        if not fewer or not more:
            return Tokens(_UNCOUNTED_TEMPLATE, 1)
        return Tokens(fewer, max(1, (more - fewer) / len(_WORDS)))

    def alone(self, setting: str, size: Size) -> Timing:
        return self._timed(setting, size, self._ask(size, self._fields), 0)

    def together(self, size: Size, count: int) -> list[Timing]:
        ready = threading.Barrier(count)

        def send(body: dict[str, object]) -> tuple[float, Completion]:
            ready.wait()
            return monotonic(), self._server.ask(body)

        bodies = [self._body(size, self._fields) for _ in range(count)]
        try:
            with ThreadPoolExecutor(count) as pool:
                answers = list(pool.map(send, bodies))
        except ChatError as error:
            raise ChatError(f"with {count} requests at once (the job's `concurrency`), {error}") from error
        began = min(sent for sent, _ in answers)
        return [self._timed("load", size, completion, sent - began) for sent, completion in answers]

    def _fields_taken(self) -> dict[str, object]:
        taken: dict[str, object] = {}
        for name, value in _OPTIONAL_FIELDS.items():
            with suppress(Refused):
                self._ask(Size(0, FEWEST_TOKENS), taken | {name: value})
                taken[name] = value
        return taken

    def _ask(self, size: Size, fields: dict[str, object]) -> Completion:
        try:
            return self._server.ask(self._body(size, fields))
        except Refused as error:
            hint = "if it is too long, lower the profile's `context`"
            raise Refused(f"a prompt of {size.words} words was refused ({hint}): {error}") from error

    def _body(self, size: Size, fields: dict[str, object]) -> dict[str, object]:
        self._prompts += 1
        messages = [{"role": "user", "content": prompt(self._prompts, size.words)}]
        # A penalty would steer the model away from counting.
        greedy = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0}
        return {"messages": messages, "stream": True, "max_tokens": size.max_tokens, **greedy, **fields}

    def _timed(self, setting: str, size: Size, completion: Completion, sent_after: float) -> Timing:
        timing = speed_timing.timing_of(completion, size.words, sent_after)
        self.requests += 1
        self.has_usage &= all(count_in(completion.usage, name) for name in ("prompt_tokens", "completion_tokens"))
        text = completion.reply.reasoning + completion.reply.text
        print(json.dumps({"setting": setting, **timing._asdict(), "text": text}), file=self._journal, flush=True)
        return timing


def measure(order: Order) -> Speeds:
    """Leave each timed request in timings.jsonl. What cannot be measured raises ChatError."""
    job, context = cast(SpeedSettings, order.job), order.context()
    lengths = {"short": job["short"], "medium": job["medium"], "long": job["long"]}
    with Path(order.out, "timings.jsonl").open("w", encoding="utf-8") as journal:
        client = Client(order.server, journal)
        tokens = client.learn_the_server()
        sizes = {name: tokens.fitted(length, job["max_tokens"], context) for name, length in lengths.items()}
        sizes["load"] = tokens.fitted(job["short"], job["max_tokens"], context // job["concurrency"])
        client.alone("warm-up", sizes["medium"])
        metrics = _metrics(*_rounds(client, sizes, job))
    notes = []
    if not client.has_usage:
        notes.append("the server reports no `usage`, so a prompt's words and a reply's pieces count as tokens")
    return Speeds(metrics=metrics | {"requests": client.requests}, notes=notes)


def _rounds(
    client: Client, sizes: dict[str, Size], job: SpeedSettings
) -> tuple[dict[str, list[Timing]], list[list[Timing]]]:
    """Each round has every setting, so that a slow moment costs each metric one value and none its median."""
    alone: dict[str, list[Timing]] = {setting: [] for setting in _PER_ROUND}
    together = []
    total = job["repeats"] * (sum(_PER_ROUND.values()) + job["concurrency"]) + client.requests
    for _ in range(job["repeats"]):
        for setting, count in _PER_ROUND.items():
            whole = sizes[setting]
            for size in [whole] + [Size(whole.words, FEWEST_TOKENS)] * (count - 1):
                alone[setting].append(client.alone(setting, size))
                show_progress(setting, client.requests, total)
        together.append(client.together(sizes["load"], job["concurrency"]))
        show_progress("load", client.requests, total)
    return alone, together


def _metrics(alone: dict[str, list[Timing]], together: list[list[Timing]]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for setting, timings in alone.items():
        whole_replies = timings[:: _PER_ROUND[setting]]
        wanted = [
            ("ttft_ms", speed_timing.ttft_ms, timings),
            ("decode_tok_s", speed_timing.decode_tok_s, whole_replies),
        ]
        if setting != "short":
            wanted.append(("prefill_tok_s", speed_timing.prefill_tok_s, timings))
        for what, value_of, items in wanted:
            metrics[f"{what}_{setting}"] = median_of(f"{what}_{setting}", value_of, items)
        metrics[f"prompt_tokens_{setting}"] = max(timing.prompt_tokens for timing in timings)
    metrics["ttft_ms_load"] = median_of("ttft_ms_load", speed_timing.load_ttft_ms, together)
    metrics["decode_tok_s_load"] = median_of("decode_tok_s_load", speed_timing.load_tok_s, together)
    metrics["prompt_tokens_load"] = max(timing.prompt_tokens for timings in together for timing in timings)
    return metrics


def main() -> None:
    serve_order(measure)
