"""The `speed` job: its arithmetic on given arrivals, and the requests that it sends. No result depends on a clock."""

import json
import random
import threading
from dataclasses import replace

import pytest
from pydantic import ValidationError

from orchestrator.contract.formats.replies import Reply
from orchestrator.kinds.speed import SpeedJob
from orchestrator.runner.serving.chat import ChatError, Completion
from orchestrator.runner.serving.endpoint import Endpoint
from orchestrator.runner.workloads import speed_client
from orchestrator.runner.workloads.client import Order
from orchestrator.runner.workloads.speed_timing import (
    Timing,
    Unmeasurable,
    decode_tok_s,
    load_tok_s,
    load_ttft_ms,
    median_of,
    timing_of,
    ttft_ms,
)
from tests.test_chat import DONE, chunk, error, scripted_server

PREFILL, DECODE, TEMPLATE = 1000, 50, 40
OPTIONAL = {"ignore_eos", "stream_options", "chat_template_kwargs"}


class Engine:
    """A stand-in server. Its replies come over HTTP, and their times from its rates."""

    def __init__(self, context=32768, per_word=1, template=TEMPLATE, refuses=(), most_tokens=10**6, streams=True):
        self.context, self.per_word, self.template = context, per_word, template
        self.refuses, self.most_tokens, self.streams = set(refuses), most_tokens, streams
        self.bodies = []

    def prompt_tokens(self, body):
        words = body["messages"][0]["content"].partition("\n")[0].split()[1:]
        return self.template + round(len(words) * self.per_word)

    def respond(self, body):
        self.bodies.append(body)
        if self.refuses & body.keys() or self.prompt_tokens(body) + body["max_tokens"] > self.context:
            return 400, json.dumps(error("not taken")).encode()
        if not self.streams:
            return 200, json.dumps({"choices": [{"message": {"content": "1, 2"}}]}).encode()
        tokens = min(body["max_tokens"], self.most_tokens)
        usage = {"choices": [], "usage": {"prompt_tokens": self.prompt_tokens(body), "completion_tokens": tokens}}
        events = [*[chunk(content="1")] * tokens, chunk("length"), *[usage] * ("stream_options" in body)]
        return 200, ["".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), DONE]

    def arrivals(self, body, pieces):
        return [self.prompt_tokens(body) / PREFILL + index / DECODE for index in range(pieces)]


@pytest.fixture
def measure(tmp_path, monkeypatch):
    ask = Endpoint.ask

    def run(engine, **keys):
        def at_the_engines_pace(server, body):
            completion = ask(server, body)
            return replace(completion, arrivals=engine.arrivals(body, len(completion.arrivals)))

        monkeypatch.setattr(Endpoint, "ask", at_the_engines_pace)
        monkeypatch.setattr(speed_client, "monotonic", lambda: 0)
        job = SpeedJob(kind="speed", **keys).model_dump()
        with scripted_server(engine.respond) as url:
            return speed_client.measure(Order(url, "m", job, "", str(tmp_path), engine.context, {}))

    return run


def test_every_metric_is_what_the_engine_does(measure):
    found = measure(Engine())
    expected = {"requests": 37, "prompt_tokens_load": 168, "ttft_ms_load": 168}
    expected["decode_tok_s_load"] = 4 * 64 / (0.168 + 63 / DECODE)
    for setting, tokens in {"short": 168, "medium": 1064, "long": 4136}.items():
        expected |= {
            f"prompt_tokens_{setting}": tokens,
            f"ttft_ms_{setting}": tokens,
            f"decode_tok_s_{setting}": DECODE,
        }
    expected |= {"prefill_tok_s_medium": PREFILL, "prefill_tok_s_long": PREFILL}
    assert found == {"metrics": pytest.approx(expected, rel=1e-5), "notes": []}
    assert set(SpeedJob(kind="speed").metrics_instead_of("tok_s")) == expected.keys()
    assert SpeedJob.score_text(found["metrics"]) == "prefill 1,000, decode 50.0 tok/s, TTFT 168 ms"


def texts(engine):
    return sorted(body["messages"][0]["content"] for body in engine.bodies)


def test_prompts_begin_differently_and_do_not_follow_the_template(measure):
    ours, theirs = Engine(), Engine(template=300)
    measure(ours)
    measure(theirs)
    assert texts(ours) == texts(theirs)
    assert len({text[:4] for text in texts(ours)}) == len(ours.bodies)
    assert all(body.keys() >= OPTIONAL and body["temperature"] == 0 for body in ours.bodies)


@pytest.mark.parametrize(("prefill", "decode", "budget"), [(1050, 30, 150), (140, 10, 360)])
def test_the_defaults_fit_the_budget_at_the_slowest_known_rates(measure, prefill, decode, budget):
    engine = Engine(template=80)
    measure(engine)
    assert sum(engine.prompt_tokens(body) / prefill + body["max_tokens"] / decode for body in engine.bodies) < budget


@pytest.mark.parametrize("seed", range(12))
def test_every_request_fits_its_share_of_the_context(measure, seed):
    pick = random.Random(seed)
    words = len(speed_client._WORDS)
    engine = Engine(pick.randint(700, 5000), pick.randint(words, 5 * words) / words, pick.randint(5, 120))
    users = pick.randint(1, 4)
    metrics = measure(engine, repeats=1, concurrency=users, long=100_000)["metrics"]
    assert sum(engine.prompt_tokens(body) + body["max_tokens"] for body in engine.bodies[-users:]) <= engine.context
    assert engine.context - 100 < metrics["prompt_tokens_long"] <= engine.context - 64


def test_requests_under_load_are_in_flight_together(measure, monkeypatch):
    together, all_there = speed_client.Client.together, threading.Barrier(3, timeout=60)

    def each_waits_for_the_others(client, size, count):
        ask = Endpoint.ask
        monkeypatch.setattr(Endpoint, "ask", lambda *args: (all_there.wait(), ask(*args))[1])
        return together(client, size, count)

    monkeypatch.setattr(speed_client.Client, "together", each_waits_for_the_others)
    assert measure(Engine(), repeats=1, concurrency=3)["metrics"]["requests"] == 12


@pytest.mark.parametrize("refused", [*({name} for name in sorted(OPTIONAL)), OPTIONAL])
def test_only_the_fields_that_are_refused_are_left_out(measure, refused):
    engine = Engine(refuses=refused)
    found = measure(engine, repeats=1)
    assert engine.bodies[-1].keys() & OPTIONAL == OPTIONAL - refused
    assert found["metrics"]["decode_tok_s_long"] == DECODE
    assert any("no `usage`" in note for note in found["notes"]) == ("stream_options" in refused)


class Buffering(Engine):
    def arrivals(self, body, pieces):
        written = super().arrivals(body, pieces)[-1]
        return [written + index * 1e-5 for index in range(pieces)]


@pytest.mark.parametrize(
    ("engine", "words"),
    [
        (Buffering(), "decode_tok_s_short cannot be measured: in 1 of 1 tries, the reply came all at once"),
        (Engine(most_tokens=2), "the reply ended after 2 of the 8 tokens"),
        (Engine(most_tokens=0), "ttft_ms_short cannot be measured: in 5 of 5 tries, the reply was empty"),
        (Engine(streams=False), "the server ignores `stream`"),
        (Engine(context=256), "64 tokens of context for each request leave no room"),
        (Engine(refuses={"messages"}), "HTTP 400"),
    ],
)
def test_what_cannot_be_measured_fails_with_its_cause(measure, engine, words):
    with pytest.raises(ChatError, match=words):
        measure(engine, repeats=1)


def streamed(arrivals, reasoning="", **usage):
    return Completion(Reply("1, 2", reasoning, []), [], {"prompt_tokens": 150} | usage, arrivals)


@pytest.mark.parametrize("seed", range(30))
def test_no_grouping_of_tokens_into_pieces_gains_time(seed):
    pick = random.Random(seed)
    written = [0.2 + index / DECODE for index in range(64)]
    sent = [written[index] for index in [*sorted(pick.sample(range(40), pick.randint(1, 30))), 63]]
    timing = timing_of(streamed(sent, completion_tokens=64), 128)
    assert ttft_ms(timing) / 1000 + 63 / decode_tok_s(timing) == pytest.approx(written[-1])


@pytest.mark.parametrize(("reasoning", "tokens"), [("", 20), ("hm", 64)])
def test_reasoning_counts_only_when_it_is_streamed(reasoning, tokens):
    usage = {"completion_tokens": 64, "completion_tokens_details": {"reasoning_tokens": 44}}
    assert timing_of(streamed([1, 2], reasoning, **usage), 128).tokens == tokens


@pytest.mark.parametrize("count", [None, 0, -1, "64", True, 6.4])
def test_pieces_stand_in_for_a_count_that_is_no_count(count):
    assert timing_of(streamed([1, 2, 3], prompt_tokens=count, completion_tokens=count), 128) == Timing(128, 3, 1, 3)


def test_a_cached_template_is_fine_and_a_cached_prompt_is_not():
    assert timing_of(streamed([1], prompt_tokens_details={"cached_tokens": 22}), 128).prompt_tokens == 150
    with pytest.raises(Unmeasurable, match="149 of a new prompt's 150 tokens cached"):
        timing_of(streamed([1], prompt_tokens_details={"cached_tokens": 149}), 128)


@pytest.mark.parametrize("seed", range(10))
def test_load_is_the_same_whichever_request_wins_the_one_slot(seed):
    pick, together = random.Random(seed), []
    for turn in pick.sample(range(4), 4):
        late = pick.uniform(0, 0.1)
        arrivals = [2 * turn + 0.5 - late, 2 * turn + 2 - late]
        together.append(timing_of(streamed(arrivals, completion_tokens=64), 128, late))
    assert (load_ttft_ms(together), load_tok_s(together)) == pytest.approx((6500, 32))


def test_one_odd_reply_is_left_out_and_half_are_too_many():
    sound, slow, short = Timing(150, 11, 1, 2), Timing(150, 11, 1, 11), Timing(150, 2, 1, 1.001)
    assert median_of("decode", decode_tok_s, [sound, slow, short, sound]) == 10
    with pytest.raises(Unmeasurable, match="in 1 of 2 tries"):
        median_of("decode", decode_tok_s, [sound, short])


def test_the_limit_only_judges():
    usual, loose = SpeedJob(kind="speed"), SpeedJob(kind="speed", limit="7.5 %")
    assert usual.conditions() == loose.conditions() != SpeedJob(kind="speed", repeats=5).conditions()
    limits = loose.default_limits()
    assert limits["ttft_ms_load"] == {"max_rise": "7.5%", "same_host": True}
    assert limits["prefill_tok_s_long"] == {"max_drop": "7.5%", "same_host": True}
    assert sum("same_host" in each for each in limits.values()) == 10
    assert not any(map(loose.metrics_instead_of, limits))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        *(({"limit": limit}, "such as 3%") for limit in (3, "0%", "100%", "nan%", "-1%", "%", None)),
        ({"long": 512}, "at least as long as the one before"),
        ({"repeats": 0}, "greater than or equal to 1"),
    ],
)
def test_bad_keys_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        SpeedJob(kind="speed", **keys)
