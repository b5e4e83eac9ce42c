"""BFCL's real data and checker, and the client against a real model server."""

import hashlib
import json
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from orchestrator.contract.bfcl.archive import unpack
from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.kinds.bfcl.dataset import bundle
from orchestrator.kinds.bfcl.draw import Draw
from orchestrator.kinds.bfcl.responses import rescore
from orchestrator.runner.serving.chat import ChatError, complete
from tests.rigs import llama
from tests.rigs.sshd import free_port
from tests.rigs.tools import tool
from tests.test_bfcl_client import never_calls, run_client
from tests.test_chat import scripted_server

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def st995():
    return unpack(bundle(Draw()))


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def first_choice(value):
    """The answer key lists the accepted values of each argument; "" means that it may be left out."""
    if isinstance(value, dict):
        choices = {name: [choice for choice in each if choice != ""] for name, each in value.items()}
        return {name: first_choice(each[0]) for name, each in choices.items() if each}
    return [first_choice(item) for item in value] if isinstance(value, list) else value


def test_the_draw_has_mlperfs_ids(st995):
    ids = "\n".join(row["id"] for row in st995.rows)
    assert sha256(ids) == "0104baa8846f158f006edec249bfea6f642c84857f9ca0f13d64058dc82f8cd6"


def test_prompts_are_bfcl_evals_with_their_keys_sorted_as_atlas_sends_them(st995):
    # The hash of the same list, made by bfcl-eval's load_dataset_entry and convert_to_tool, with sort_keys.
    prompts = json.dumps([[row["messages"], row["tools"]] for row in st995.rows])
    assert sha256(prompts) == "80fa451e56891d8476d79bae407b4816db50217dffcc4abd2ddda58b3670b907"


def test_concurrent_first_uses_share_one_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(bundle, [Draw()] * 3))) == 1
    assert [path.suffix for path in (tmp_path / "train").iterdir()] == [".whl"]


@pytest.mark.parametrize("encode", [json.dumps, dict], ids=["text", "object"])
def test_rescoring_the_answer_key_as_a_person_would_save_it(tmp_path, st995, encode):
    lines = []
    for row in st995.rows:
        calls = [
            {"name": name, "arguments": encode(first_choice(arguments))}
            for call in row["accepted"]
            for name, arguments in call.items()
        ]
        lines.append(json.dumps({"sample_id": row["id"], "tool_calls": calls}))
    (tmp_path / "responses.jsonl").write_text("\r\n\r\n".join(reversed(lines)), encoding="utf-8-sig")
    samples, metrics = rescore(tmp_path / "responses.jsonl", Draw())
    # The key holds Java and JavaScript values decoded, not as a model must write them, and contradicts two schemas.
    wrong = {key for key, sample in samples.items() if not sample["right"] and "java" not in key}
    assert wrong == {"parallel_multiple_12", "parallel_multiple_26"}
    assert metrics["samples"] == 995


def mark(st995, sample_id, **arguments):
    [row] = [row for row in st995.rows if row["id"] == sample_id]
    call = ToolCall(row["tools"][0]["function"]["name"], json.dumps(arguments))
    return Checker(st995.sources).mark(row, Reply("", "", [call]))["right"]


def test_java_arguments_are_source_text(st995):
    assert mark(st995, "simple_java_27", nums="new int[]{2, 7, 11, 15}", target="9")
    assert not mark(st995, "simple_java_27", nums=[2, 7, 11, 15], target=9)


@pytest.mark.timeout(60)
def test_a_looping_model_cannot_hang_the_checker(st995):
    assert mark(st995, "simple_javascript_24", array="[3, 1, 2, 1, 4, 3]")
    assert not mark(st995, "simple_javascript_24", array="[" + "[1]," * 100)
    assert not mark(st995, "simple_java_38", filteredSource="new HashMap<>() {" + " " * 1500 + "put")


def test_the_client_runs_on_the_oldest_python(tmp_path):
    with scripted_server(never_calls) as url:
        result = run_client(tmp_path, bundle(Draw()), url, python=tool("python310/bin/python3")).result
    assert result["metrics"] == {"overall_accuracy": 11.26, "normalized_single_turn_score": 33.33, "samples": 995}


@contextmanager
def llama_server(folder, template):
    """Yields the URL of a server that has passed a smoke test."""
    (folder / "template.jinja").write_text(template)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    smoke = {
        "messages": [{"role": "user", "content": "What is the weather in Paris?"}],
        "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": parameters}}],
        "temperature": 0,
        "max_tokens": llama.MAX_TOKENS,
    }
    with subprocess.Popen(shlex.split(llama.server_command(port, folder / "template.jinja"))) as server:
        try:
            reply = None
            while reply is None and server.poll() is None:
                time.sleep(0.2)
                with suppress(ChatError):
                    reply = complete(url, smoke, 120)
            assert reply.calls[0].name == "get_weather"
            yield url
        finally:
            server.kill()


def test_a_real_model_repeats_itself_and_a_broken_template_loses_samples(tmp_path):
    packed = bundle(Draw(1, 0, 0, 0))

    def samples(template):
        with llama_server(tmp_path, template) as url:
            return run_client(tmp_path, packed, url, max_tokens=llama.MAX_TOKENS).result["samples"]

    working, again, broken = map(samples, [llama.WORKING_TEMPLATE, llama.WORKING_TEMPLATE, llama.BROKEN_TEMPLATE])
    assert again == working
    assert sum(sample["right"] for sample in broken.values()) < sum(sample["right"] for sample in working.values())
