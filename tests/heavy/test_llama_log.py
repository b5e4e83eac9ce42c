"""The log of a real llama-server."""

import shlex

import pytest

from tests.rigs import llama
from tests.rigs.llama_lab import serve_a_real_model
from tests.rigs.serving import check
from tests.rigs.tools import tool

pytestmark = pytest.mark.heavy


@pytest.fixture
def serve(tmp_path):
    (tmp_path / "chat.jinja").write_text(llama.WORKING_TEMPLATE)
    return llama.server_command("$TRAIN_PORT", tmp_path / "chat.jinja")


def test_a_healthy_server_with_a_key_logs_no_fault_over_a_whole_draw(lab):
    serve_a_real_model(lab, 0, non_live_pct=0.1, live_pct=0.1, hallucination_pct=0.1, subset_floor=0)
    profile = lab.config["profiles"]["smol"]
    del profile["ready"]
    profile |= {"serve": f'{profile["serve"]} --api-key "$DOOR"', "api_key_env": "DOOR", "min_kv_tokens": 4096}
    (lab.folder / "key").write_text("a-key-for-this-test")
    lab.config["targets"]["sparky"]["setup"] = f'export DOOR="$(cat {lab.folder}/key)"'
    gate = lab.gate("main").gate("sparky", "bfcl-paired")
    assert gate["metrics"]["samples"] == 12
    assert {kind for kind, count in gate["faults"].items() if count} <= {"malformed_call"}
    assert [note for note in gate["notes"] if "log" in note] == []
    assert "the server ran on the CPU, which `gpu.probe: false` allows" in gate["notes"]


def test_a_model_that_does_not_load_is_named(tmp_path, serve):
    model, cut = tool("llama/smollm2.gguf"), tmp_path / "cut.gguf"
    with model.open("rb") as whole:
        cut.write_bytes(whole.read(5_000_000))
    result = check(tmp_path, serve.replace(shlex.quote(str(model)), str(cut)))
    assert result.outcome == "failed"
    assert "error loading model" in result.reason


def test_an_abort_is_named(tmp_path, serve):
    result = check(tmp_path, f"{serve} --override-kv llama.expert_count=int:9999")
    assert (result.outcome, result.faults["panic"]) == ("failed", 1)
    assert "GGML_ASSERT" in result.reason


def test_on_the_cpu_it_does_not_pass_for_a_gpu(tmp_path, serve):
    result = check(tmp_path, serve, target={"gpu": {"probe": True}})
    assert result.outcome == "failed"
    assert "ran on the CPU" in result.reason


def test_a_server_that_wants_a_key_says_so(tmp_path, serve):
    result = check(tmp_path, f"{serve} --api-key unknown-to-train")
    assert (result.outcome, "`api_key_env`" in result.reason) == ("trouble", True)
