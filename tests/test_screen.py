"""The screen's client against a stand-in server, and whole gates."""

import json
import sys
import threading
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from orchestrator.contract import screening
from orchestrator.contract.comparison import Scores, compare
from orchestrator.kinds.bfcl.job import BfclJob
from orchestrator.kinds.screen.job import ScreenJob
from orchestrator.plan import conditions
from orchestrator.runner.serving.chat import ChatError
from orchestrator.runner.workloads.client import Order
from orchestrator.runner.workloads.screen import client, memory
from orchestrator.schema.settings import Profile, Target
from tests.rigs import screen_server
from tests.rigs.lab import commit
from tests.rigs.screen_server import ScreenServer


@pytest.fixture
def screen(tmp_path):
    def run(*faults, profile_context=None, bfcl=(), **options):
        (tmp_path / screening.BFCL_FILE).write_text(json.dumps(bfcl))
        (tmp_path / memory.WATCHED_FILE).write_text(json.dumps({"pids": [], "vendor": None, "arch": ""}))
        job = {"request_timeout": 60, "bfcl_samples": len(bfcl), "max_tokens": 512}
        with ScreenServer(faults, **options) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                found = client.measure(Order(server.url, "m", job, str(tmp_path), str(tmp_path), profile_context, {}))
            finally:
                server.shutdown()
        return json.loads(json.dumps(found, sort_keys=True)) | {"server": server}

    return run


def held(ours, control):
    return compare(Scores(ours["metrics"], ours["samples"]), Scores(control["metrics"], control["samples"]), {}, True)


def test_a_restart_is_identical_and_every_reply_is_sound(screen):
    first, second = screen(), screen()
    comparison = held(second, first)
    assert (comparison.identical, comparison.fails, comparison.flips, first["notes"]) == (True, False, None, [])
    assert first["metrics"]["sound"] == len(first["server"].requests) == screening.OWN_REQUESTS
    assert {(each["presence_penalty"], each["frequency_penalty"]) for each in first["server"].requests} == {(0, 0)}
    assert compare(Scores(first["metrics"], first["samples"]), None, {}, True).identical is None


def test_with_the_first_request_and_every_retry_it_sends_at_most_80(screen):
    tools = [{"type": "function", "function": {"name": "f"}}]
    row = {"messages": [{"role": "user", "content": "Call f."}], "tools": tools, "wants_call": True}
    found = screen(
        "refuses_logprobs", bfcl=[row | {"id": f"row_{n}"} for n in range(ScreenJob(kind="screen").bfcl_samples)]
    )
    assert found["metrics"]["sound"] == 77
    assert len(found["server"].requests) + 1 <= 80


@pytest.mark.parametrize(
    ("fault", "request_name", "words"),
    [
        ("garbage", "system-prompt", "is garbage"),
        ("one_token", "system-prompt", "is one token, repeated"),
        ("no_system", "system-prompt", "recalls none of Marigold"),
        ("bad_escape", "call-escapes", "not a JSON object"),
        ("stale_cache", "earlier-turn", "recalls none of Oliver"),
        ("no_seed", "seed-again", "another text for the same seed"),
        ("greedy", "seed", "the same text for another seed"),
        ("bad_sampler", "sampled-copy", "recalls none"),
        ("stream_drops", "text-streamed", "without streaming"),
        ("no_stop", "stop", "past its stop sequence"),
        ("no_limit", "max-tokens", "with max_tokens 8"),
        ("forgets", "recall-long", "recalls none"),
        ("refuses_long", "recall-long", "is refused"),
        ("crosstalk", "copy-1-overlapping", "dolphin, the code word of another request"),
    ],
)
def test_a_fault_fails_unless_the_control_has_it_too(screen, fault, request_name, words):
    faulty = screen(fault)
    comparison = held(faulty, screen())
    assert comparison.fails and not comparison.identical
    assert comparison.screen.first_difference.request == request_name
    assert words in comparison.regressions["screen"]
    assert not held(faulty, screen(fault)).fails


def test_other_arithmetic_differs_and_passes(screen):
    comparison = held(screen("rounding"), screen())
    assert (comparison.identical, comparison.fails) == (False, False)
    assert comparison.screen.first_difference.what == "only the log-probabilities differ, from token 3 of 5"


def test_other_words_differ_and_pass(screen):
    comparison = held(screen("wordy"), screen())
    first = comparison.screen.first_difference
    assert (comparison.identical, comparison.fails) == (False, False)
    assert first.before.startswith("The beaver") and first.after.startswith("Here: The beaver")


@pytest.mark.parametrize("fault", ["refuses_logprobs", "null_logprobs", "zero_logprobs"])
def test_without_real_logprobs_it_says_so_and_takes_longer_text(screen, fault):
    found = screen(fault)
    assert "no real log-probabilities" in found["notes"][0]
    assert len(found["samples"]["story"]["text"]) > 3 * len(screen()["samples"]["story"]["text"])
    assert held(found, screen(fault)).identical


def test_an_engine_that_does_not_repeat_itself_claims_no_identity(screen):
    noisy = screen("noisy", "null_logprobs")
    assert "does not repeat itself" in noisy["notes"][1]
    for ours, control in ((noisy, noisy), (noisy, screen()), (screen(), noisy)):
        assert (held(ours, control).identical, held(ours, control).fails) == (None, False)


def test_a_model_that_thinks_until_its_tokens_run_out_is_not_forgetful(screen):
    thinking = screen("thinks_long")
    assert thinking["metrics"]["flawed"] == 0
    assert not held(thinking, screen()).fails


@pytest.mark.parametrize("characters_per_token", [1, 2.5, 4, 6])
@pytest.mark.parametrize("context", [2048, 26624])
def test_recall_fills_the_context_and_never_overshoots(screen, context, characters_per_token):
    found = screen(context=context, characters_per_token=characters_per_token)
    server = found["server"]
    assert found["metrics"]["flawed"] == 0
    assert 0.85 * context < max(server.prompt_tokens(each) + each["max_tokens"] for each in server.requests) <= context


def test_with_no_count_of_tokens_recall_stays_short_and_says_so(screen):
    found = screen("no_usage")
    assert found["metrics"]["flawed"] == 0
    assert "does not count a prompt's tokens" in found["notes"][0]


@pytest.mark.parametrize("profile_context", [None, 2048])
def test_a_smaller_reported_context_is_never_identical(screen, profile_context):
    ours, control = (screen(context=size, profile_context=profile_context) for size in (3000, 4096))
    comparison = held(ours, control)
    assert (comparison.identical, comparison.fails) == (False, False)
    assert "was 4096 tokens, and is 3000" in comparison.screen.first_difference.what


def test_a_failed_request_ends_the_screen(screen):
    with pytest.raises(ChatError, match=r"request seed-again: .*503"):
        screen("http_503")


def test_the_context_is_a_condition_of_a_screen_alone():
    target = Target.model_validate({"host": "box", "vendor": "amd", "arch": "gfx1151", "build": {"run": "make"}})

    def under(job, context):
        return conditions.of_check(target, job, {}, Profile(model="m", serve="serve", context=context))

    assert under(ScreenJob(kind="screen"), 4096) != under(ScreenJob(kind="screen"), 8192)
    assert under(BfclJob(kind="bfcl"), 4096) == under(BfclJob(kind="bfcl"), None)


@pytest.fixture
def served(lab):
    """A lab whose product is the list of the server's faults."""
    commit(lab.engine, "main", {"faults": ""}, "refs/heads/main")
    lab.job("screen", kind="screen", bfcl_samples=0, expect=ScreenJob(kind="screen").default_limits())
    lab.only("sparky").update(build={"run": "true"}, gates=[{"job": "screen", "profile": "chat"}])
    serve = f"{sys.executable} -S {Path(screen_server.__file__)} $TRAIN_PORT faults"
    lab.config["profiles"] = {"chat": {"model": "m", "serve": serve}}
    return lab


def test_a_gate_says_identical_or_blames_the_stack(served):
    for number, fault in enumerate(["one_allocation", "forgets", "leak"], 301):
        served.pull_request(number, {"faults": fault})
    assert served.gate("main").gate("sparky", "screen")["identical"] is None
    assert served.gate("main+301").gate("sparky", "screen")["identical"] is True

    forgetful = served.gate("main+302", expect=1)
    assert (forgetful.json["blame"], forgetful.gate("sparky", "screen")["screen"]["harmed"]) == (
        "stack",
        ["recall-long"],
    )
    assert "\nnow:     It does not say. [end: stop]\n" in served.train("report", expect=None).out

    leaking = served.gate("main+303", expect=1)
    assert (leaking.json["blame"], "memory_growth_mib rose" in leaking.json["reason"]) == ("stack", True)


def test_a_reply_is_only_text_in_the_comment(served):
    served.pull_request(301, {"faults": "markup"})
    comment = served.train("gate", "main+301").out
    assert "### sparky screen: the outputs differ" in comment
    holders = [token.type for token in MarkdownIt().parse(comment) if "@everyone" in token.content]
    assert (holders, "\x1b" in comment) == (["fence"], False)
