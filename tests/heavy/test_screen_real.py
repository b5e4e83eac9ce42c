"""The screen on the real llama-server, and on BFCL's real data."""

import pytest

from orchestrator.kinds.bfcl.dataset import load
from orchestrator.kinds.bfcl.draw import Draw
from orchestrator.kinds.screen.cover import cover, shapes_of
from tests.rigs import llama
from tests.rigs.lab import commit

pytestmark = pytest.mark.heavy


def test_32_samples_cover_every_shape_of_the_995():
    rows = load(Draw()).rows
    assert set().union(*map(shapes_of, cover(rows, 32))) == set().union(*map(shapes_of, rows))


def test_a_restart_is_identical_and_other_arithmetic_differs_and_passes(lab):
    commit(lab.engine, "main", {"chat.jinja": llama.WORKING_TEMPLATE, "flags": ""}, "refs/heads/main")
    lab.pull_request(301, {"flags": "\n"})
    lab.pull_request(302, {"flags": "--cache-type-k f16"})
    lab.job("screen", kind="screen", bfcl_samples=0, max_tokens=48, expect={"memory_growth_mib": {"max_rise": 2}})
    lab.only("sparky").update(build={"run": "true"}, gates=[{"job": "screen", "profile": "smol"}])
    serve = llama.server_command("$TRAIN_PORT", "chat.jinja") + " --parallel 4 --kv-unified $(cat flags)"
    lab.config["profiles"] = {"smol": {"model": llama.MODEL, "serve": serve, "ready": llama.READY, "context": 640}}

    assert lab.gate("main").gate("sparky", "screen")["metrics"]["sound"] >= 40
    restarted = lab.gate("main+301").gate("sparky", "screen")
    assert (restarted["reused"], restarted["identical"]) == (False, True)
    assert lab.gate("main+302").gate("sparky", "screen")["identical"] is False
