"""The box's client, over made-up rows and a stand-in checker. tests/heavy/test_bfcl_data.py has the real ones."""

import json
import subprocess
import sys
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pytest

from orchestrator.contract.bfcl.archive import BUNDLE_FILE, Bundle, Row, pack
from orchestrator.contract.bfcl.checker import AST_CHECKER, ENUMS, Checker, Modules
from orchestrator.contract.bfcl.subsets import HALLUCINATION
from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.contract.paired import identical_needed
from orchestrator.kinds.bfcl.draw import Draw, counts, size
from orchestrator.runner.workloads.client import Order
from tests.test_chat import chunk, completion, error, scripted_server

STAND_IN_CHECKER = {
    ENUMS: b"Language = dict.fromkeys(['PYTHON', 'JAVA', 'JAVASCRIPT'])",
    AST_CHECKER: b"def ast_checker(functions, calls, accepted, *_): return {'valid': calls == accepted}",
}
SHORT = Draw(10, 1, 1, 0)
SHORT_SIZE = size(SHORT)
NEEDED = identical_needed(SHORT_SIZE)


class Run(NamedTuple):
    process: subprocess.CompletedProcess
    result: dict | None
    answers: list[dict]


def made_up_row(subset, number):
    key = f"{subset}_{number}"
    messages = [{"role": "user", "content": key}]
    tools = [{"type": "function", "function": {"name": "echo"}}]
    return Row(id=key, subset=subset, messages=messages, tools=tools, functions=[], accepted=[{"echo": {"id": key}}])


def made_up_bundle(draw):
    rows = [made_up_row(subset, number) for subset, drawn in counts(draw).items() for number in range(drawn)]
    return pack(Bundle(rows, STAND_IN_CHECKER))


def run_client(folder, bundle, url, reference=None, fast=False, python=sys.executable, max_tokens=64):
    (folder / BUNDLE_FILE).write_bytes(bundle)
    out = folder / "out"
    out.mkdir(exist_ok=True)
    (out / "result.json").unlink(missing_ok=True)
    rules = {"reference": reference or {}, "early_pass": "identical" if fast else None, "to_outdo": {}}
    job = {"max_tokens": max_tokens, "request_timeout": 120}
    order = Order(url, "m", job, str(folder), str(out), None, rules)
    (folder / "order.json").write_text(json.dumps(order._asdict()))
    command = [
        python,
        "-c",
        "from orchestrator.runner.workloads.bfcl_client import main; main()",
        folder / "order.json",
    ]
    process = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    result = json.loads((out / "result.json").read_text()) if (out / "result.json").exists() else None
    return Run(process, result, [json.loads(line) for line in (out / "answers.jsonl").read_text().splitlines()])


def run_model(folder, model, draw=SHORT, **options):
    with scripted_server(model) as url:
        return run_client(folder, made_up_bundle(draw), url, **options)


def asked(request):
    return request["messages"][0]["content"]


def perfect(request, **message):
    calls = [] if asked(request).rpartition("_")[0] in HALLUCINATION else [("echo", {"id": asked(request)})]
    return completion(*calls, **message)


def never_calls(_):
    return completion(content="I cannot help with that.")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return run_model(tmp_path_factory.mktemp("reference"), perfect).result["samples"]


def test_a_whole_run_of_a_model_that_never_calls(tmp_path):
    process, result, answers = run_model(tmp_path, never_calls, Draw())
    assert process.returncode == 0
    assert result["metrics"] == {"overall_accuracy": 11.26, "normalized_single_turn_score": 33.33, "samples": 995}
    assert (result["total"], result["stopped"]) == (995, None)
    assert (result["subsets"]["irrelevance"], result["subsets"]["parallel"]) == (100, 0)
    assert process.stderr.splitlines() == [f"{each['subset']} · {n}/995" for n, each in enumerate(answers, 1)]
    assert {each["id"]: each["right"] for each in answers} == {k: s["right"] for k, s in result["samples"].items()}
    assert list(result["samples"]) == sorted(result["samples"], key=lambda key: sha256(key.encode()).digest())
    assert answers[0]["text"] == "I cannot help with that."


def test_requests_stream_and_hold_what_atlas_sends(tmp_path):
    requests = []
    run_model(tmp_path, lambda request: requests.append(request) or perfect(request), Draw(0, 0, 0, 0))
    row = made_up_row(*asked(requests[0]).rsplit("_", 1))
    settings = {"model": "m", "stream": True, "temperature": 0, "max_tokens": 64, "tool_choice": "auto"}
    assert requests[0] == {"messages": row["messages"], "tools": row["tools"], **settings}


def test_a_failed_request_leaves_no_result_not_even_an_earlier_one(tmp_path):
    assert run_model(tmp_path, perfect).result
    process, result, answers = run_model(
        tmp_path, lambda request: (503, b"busy") if asked(request) == "irrelevance_0" else perfect(request)
    )
    assert (process.returncode, result) == (1, None)
    assert process.stderr.splitlines()[len(answers) :] == ["sample irrelevance_0: the server answered HTTP 503: busy"]
    assert "irrelevance_0" not in {each["id"] for each in answers}


def except_on(key, respond):
    return lambda request: respond(request) if asked(request) == key else perfect(request)


def test_a_reply_that_timed_out_is_not_a_refusal_to_call(tmp_path):
    cut = 200, {"choices": [{"message": {"content": "Let me"}, "finish_reason": "timeout"}]}
    process, result, _ = run_model(tmp_path, except_on("irrelevance_0", lambda _: cut), Draw(0, 0, 0, 0))
    assert (process.returncode, result) == (1, None)
    assert "sample irrelevance_0: the server gave up on the request (finish_reason: timeout)" in process.stderr


UNPARSED = 500, error("error parsing tool call: raw='{', err=unexpected end of JSON input")


def after_thinking(whole):
    """As Ollama does: an error in a stream that has begun becomes an empty chunk, and the stream ends."""
    return lambda request: (200, [chunk(reasoning="Hm."), chunk(content="")]) if request["stream"] else whole


@pytest.mark.parametrize("key", ["irrelevance_0", "multiple_0"])
@pytest.mark.parametrize("respond", [lambda _: UNPARSED, after_thinking(UNPARSED)], ids=["at once", "mid-stream"])
def test_a_call_that_the_server_cannot_parse_is_one_wrong_answer(tmp_path, key, respond):
    result = run_model(tmp_path, except_on(key, respond), Draw(0, 0, 0, 0)).result
    assert [name for name, sample in result["samples"].items() if not sample["right"]] == [key]
    assert (result["metrics"]["samples"], result["malformed"]) == (12, 1)


@pytest.mark.parametrize(
    ("whole", "cause"),
    [(completion(content="Fine."), "stream ended before"), ((500, error("runner stopped")), "runner stopped")],
)
def test_any_other_stream_that_is_cut_fails_the_run(tmp_path, whole, cause):
    process, result, _ = run_model(tmp_path, except_on("irrelevance_0", after_thinking(whole)), Draw(0, 0, 0, 0))
    assert (result, cause in process.stderr.splitlines()[-1]) == (None, True)


def test_the_api_key_is_sent(tmp_path, monkeypatch):
    bundle = made_up_bundle(Draw(0, 0, 0, 0))
    with scripted_server(perfect, api_key="made-up") as url:
        assert "HTTP 401" in run_client(tmp_path, bundle, url).process.stderr
        monkeypatch.setenv("TRAIN_API_KEY", "made-up")
        assert run_client(tmp_path, bundle, url).result["metrics"]["overall_accuracy"] == 100


def test_a_collapse_stops_at_the_eleventh_loss(tmp_path, reference):
    process, result, answers = run_model(tmp_path, never_calls, reference=reference)
    assert (process.returncode, result["stopped"], result["total"]) == (0, "regression", SHORT_SIZE)
    assert result["metrics"] == {"samples": len(answers)}
    assert sum(not each["right"] for each in answers) == 11


def test_identical_answers_stop_only_a_fast_run(tmp_path, reference):
    fast = run_model(tmp_path, perfect, reference=reference, fast=True).result
    assert (fast["stopped"], fast["metrics"]) == ("identical", {"samples": NEEDED})
    assert run_model(tmp_path, perfect, reference=reference).result["metrics"]["samples"] == SHORT_SIZE


@pytest.mark.parametrize("change", [{"content": "Sure."}, {"reasoning_content": "Hm."}])
def test_fast_runs_on_after_one_changed_answer_even_a_right_one(tmp_path, reference, change):
    last_needed = list(reference)[NEEDED - 1]

    def model(request):
        return perfect(request, **change) if asked(request) == last_needed else perfect(request)

    result = run_model(tmp_path, model, reference=reference, fast=True).result
    assert (result["stopped"], result["metrics"]["overall_accuracy"]) == (None, 100)


def test_fast_runs_on_without_a_reference_for_every_answer(tmp_path, reference):
    assert run_model(tmp_path, perfect, fast=True).result["stopped"] is None
    assert (
        run_model(tmp_path, perfect, reference=dict(list(reference.items())[1:]), fast=True).result["stopped"] is None
    )


@pytest.mark.parametrize("subset", ["simple_python", "simple_java", "irrelevance"])
@pytest.mark.parametrize("arguments", ['{"id": ', "null", "[" * 100_000], ids=["cut", "null", "deep"])
def test_a_call_that_does_not_decode_is_wrong(subset, arguments):
    reply = Reply("", "", [ToolCall("echo", arguments)])
    assert not Checker(STAND_IN_CHECKER).mark(made_up_row(subset, 0), reply)["right"]


def test_checker_modules_cannot_evaluate_text():
    module = Modules({"careless": b"def parse(text): return eval(text)"}).load("careless")
    with pytest.raises(NameError):
        module.parse("1 + 1")
    assert "careless" not in sys.modules
