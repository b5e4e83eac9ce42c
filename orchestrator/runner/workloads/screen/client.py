"""The screen's series of requests. Their order is fixed, since an engine repeats itself only for one order."""

from __future__ import annotations

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

from orchestrator.contract import screening
from orchestrator.contract.bfcl.subsets import subset_scores
from orchestrator.contract.files import read_json
from orchestrator.contract.paired import Samples
from orchestrator.runner.workloads.client import ClientSettings, Order, serve_order
from orchestrator.runner.workloads.screen import marking, memory, probes
from orchestrator.runner.workloads.screen.asking import Answer, Asker
from orchestrator.runner.workloads.screen.marking import Probe

_STORY_TOKENS, _STORY_TOKENS_WITHOUT_LOGPROBS, _SAMPLED_TOKENS, _FEW_TOKENS = 48, 192, 32, 8
_STRETCHES, _REQUESTS_PER_STRETCH = 3, 3
# Two sampled texts of this length are never the same by chance.
_TELLING_LENGTH = 60
# Speculation can overrun a token limit by one draft.
_OVERRUN = 16
# Over 512 tokens, since a cache keeps whole blocks or checkpoints.
_SHARED_CHARACTERS = 3000
_SHARES_OF_THE_CONTEXT = {"short": 1 / 16, "middle": 1 / 4, "long": 0.96}
_ROOM_FOR_A_COPY = 96
# Of plain English, no tokenizer gives fewer characters to a token than the first, and none more than the second.
_SAFE_CHARACTERS, _MOST_CHARACTERS = 3, 8


class ScreenSettings(ClientSettings):
    bfcl_samples: int
    max_tokens: int


class ScreenResult(TypedDict):
    metrics: dict[str, float]
    subsets: dict[str, float]
    samples: Samples
    notes: list[str]


class Series:
    def __init__(self, asker: Asker, context: int, max_tokens: int) -> None:
        self._asker, self._context = asker, context
        self._longest = min(max_tokens, context // 4)
        # train's own questions are easy, so a model that thinks needs less for them.
        self._usual = max(self._longest * 3 // 8, min(self._longest, 64))
        self._text_repeats = self._logprobs_repeat = False
        self.notes: list[str] = []

    def simple(self) -> None:
        shared_start = min(self._context // 2, _SHARED_CHARACTERS)
        for probe in (probes.SYSTEM, *probes.TOOLS, *probes.conversation(shared_start)):
            self._asker.ask(probe, self._usual)

    def sampling(self) -> None:
        """The first request fills the cache, so that the others all meet the same one."""

        def story(name: str, tokens: int, **options: object) -> Answer:
            return self._asker.ask(replace(probes.STORY, name=name), min(tokens, self._longest), True, **options)

        def sampled(name: str, seed: int) -> Answer:
            return story(name, _SAMPLED_TOKENS, temperature=1, top_p=0.95, seed=seed)

        other = sampled("other-seed", 2)
        tokens = _STORY_TOKENS if other.logprobs else _STORY_TOKENS_WITHOUT_LOGPROBS
        greedy, greedy_again = story("story", tokens), story("story-again", tokens)
        seeded, seeded_again = sampled("seed", 1), sampled("seed-again", 1)
        self._text_repeats = greedy.words == greedy_again.words
        self._logprobs_repeat = bool(greedy.logprobs) and greedy.logprobs == greedy_again.logprobs
        greedy_again.unrepeated = not self._text_repeats
        if seeded.words != seeded_again.words:
            seeded_again.unrepeated = True
            # Only where the arithmetic is seen to repeat must the sampler be the cause.
            flaw = marking.plain if self._logprobs_repeat else marking.weak
            seeded_again.add(flaw("is another text for the same seed"))
        if seeded.words == other.words:
            # A model's reasoning opens in much the same way under any seed.
            same = marking.plain if len(seeded.gist[0]) >= _TELLING_LENGTH else marking.unclear
            seeded.add(same("is the same text for another seed"))
        # A token that is likelier than all others together is the only one within this `top_p`.
        self._asker.ask(probes.SAMPLED_COPY, self._usual, temperature=0.8, top_p=0.5, seed=1)

    def limits(self) -> None:
        stopped = self._asker.ask(probes.STOPPED_COPY, self._usual, stop=[probes.STOP])
        text, _ = stopped.gist
        if probes.STOP in text:
            stopped.add(marking.plain("goes past its stop sequence"))
        elif stopped.reply.reasoning and not text:
            stopped.mark = marking.unclear("met its stop sequence while it thought")
        short = self._asker.ask(replace(probes.STORY, name="max-tokens", family="limits"), _FEW_TOKENS)
        tokens = max(short.tokens("completion"), len(short.words.split()))
        if tokens > _FEW_TOKENS + _OVERRUN:
            short.add(marking.plain(f"has {tokens} tokens or more, with max_tokens {_FEW_TOKENS}"))
        elif short.cut and short.finish_reason != "length":
            short.add(marking.weak(f"was cut off, but its finish reason is {short.finish_reason}"))

    def streaming(self) -> None:
        """Plain twice, so that the cache explains no difference. Some servers give a stream no log-probabilities."""
        for probe in probes.STREAMED:
            first, plain, streamed = (
                self._asker.ask(replace(probe, name=f"{probe.name}-{how}"), self._usual, False, stream=stream)
                for how, stream in (("plain", False), ("plain-again", False), ("streamed", True))
            )
            _expect_the_same(first, plain)
            if streamed.gist != plain.gist and not (streamed.cut or plain.cut):
                flaw = marking.plain if self._text_repeats and not plain.unrepeated else marking.weak
                streamed.add(flaw("is not what the same request gives without streaming"))

    def steady(self, watched: memory.Watched) -> list[memory.Reading]:
        readings = [memory.read(watched)]
        for count in range(1, _STRETCHES * _REQUESTS_PER_STRETCH + 1):
            self._asker.ask(replace(probes.STORY, name=f"steady-{count}", family="steady"), _FEW_TOKENS, False)
            if count % _REQUESTS_PER_STRETCH == 0:
                readings.append(memory.read(watched))
        return readings

    def bfcl(self, requests: list[screening.BfclRequest]) -> None:
        for row in requests:
            probe = Probe(row["id"], "bfcl", row["messages"], row["tools"], wants_call=row["wants_call"])
            self._asker.ask(probe, self._longest)

    def recall(self) -> None:
        """Each length is reckoned from the one before. The template's tokens count as the text's, which errs short."""
        per_token: float = _SAFE_CHARACTERS
        counted = False
        for length, share in _SHARES_OF_THE_CONTEXT.items():
            probe = probes.recall(length, int((self._context - self._usual - _ROOM_FOR_A_COPY) * share * per_token))
            tokens = self._asker.ask(probe, self._usual).tokens("prompt")
            characters = sum(len(str(message["content"])) for message in probe.messages)
            if tokens * _MOST_CHARACTERS >= characters:
                per_token, counted = characters / tokens, True
        self._asker.ask(probes.copy_after(probe), self._usual)
        if not counted:
            self.notes.append("the server does not count a prompt's tokens, so recall stayed well short of the context")

    def concurrency(self) -> None:
        """Last, since what overlaps with what is left to chance, and so is the state that this leaves."""

        def send(probe: Probe, how: str) -> Answer:
            return self._asker.send(replace(probe, name=f"{probe.name}-{how}"), self._usual, logprobs=False)

        alone = [self._asker.keep(send(probe, "alone")) for probe in probes.COPIES]
        with ThreadPoolExecutor(len(probes.COPIES)) as pool:
            for answer in pool.map(lambda probe: send(probe, "overlapping"), probes.COPIES):
                self._asker.keep(answer, by_text_alone=True)
        for probe, first in zip(probes.COPIES, alone, strict=True):
            _expect_the_same(first, self._asker.keep(send(probe, "alone-again"), by_text_alone=True))


def _expect_the_same(first: Answer, again: Answer) -> None:
    again.unrepeated = first.gist != again.gist and not (first.cut or again.cut)


def measure(order: Order) -> ScreenResult:
    """Leaves each reply in replies.jsonl. A request that fails, other than by a refusal, raises ChatError."""
    job, context, reported = cast(ScreenSettings, order.job), order.context(), order.server.reported_context()
    with Path(order.out, "replies.jsonl").open("w", encoding="utf-8") as journal:
        asker = Asker(order.server, screening.OWN_REQUESTS + job["bfcl_samples"], journal)
        series = Series(asker, context, job["max_tokens"])
        series.simple()
        series.sampling()
        series.streaming()
        series.limits()
        readings = series.steady(read_json(Path(order.files, memory.WATCHED_FILE)))
        series.bfcl(read_json(Path(order.files, screening.BFCL_FILE)))
        series.recall()
        series.concurrency()
    samples = asker.samples()
    for sample in samples.values():
        if sample["subset"] in (probes.CONVERSATION, probes.RECALL):
            sample["context"], sample["reported_context"] = context, reported
    states = Counter(sample["state"] for sample in samples.values())
    metrics: dict[str, float] = {state: states[state] for state in ("sound", "unclear", "flawed")}
    metrics |= {"samples": len(samples), "any_sound": min(states["sound"], 1), "context": context}
    on_host, on_gpu = (memory.growth(each) for each in zip(*readings, strict=True))
    if on_host is not None or on_gpu is not None:
        metrics["memory_growth_mib"] = round((on_host or 0) + (on_gpu or 0), 2)
    notes = series.notes + _notes_on(samples, asker.has_logprobs)
    return ScreenResult(metrics=metrics, subsets=subset_scores(samples), samples=samples, notes=notes)


def _notes_on(samples: Samples, has_logprobs: bool) -> list[str]:
    notes = []
    if not has_logprobs:
        notes.append("the server gave no real log-probabilities, so only its text shows a change of arithmetic")
    if unrepeated := [name for name, sample in samples.items() if sample.get("unrepeated")]:
        notes.append(f"the engine does not repeat itself: {', '.join(unrepeated)} gave another text the second time")
    if refused := [name for name, sample in samples.items() if sample.get("flaw", "").startswith("is refused")]:
        notes.append(f"{len(refused)} of the requests tested nothing: {refused[0]} {samples[refused[0]]['flaw']}")
    return notes


def main() -> None:
    serve_order(measure)
