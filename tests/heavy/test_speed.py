"""The `speed` job on the real llama-server."""

import pytest

from orchestrator.kinds.speed import SpeedJob
from tests.rigs.llama_lab import serve_a_real_model

pytestmark = pytest.mark.heavy


def test_every_metric_comes_out_of_a_first_gate(lab):
    serve_a_real_model(lab, floor=0)
    lab.job("speed", kind="speed", short=16, medium=64, long=4096, max_tokens=16, concurrency=2, repeats=1)
    lab.config["targets"]["sparky"]["gates"] = [{"job": "speed", "profile": "smol"}]
    lab.config["profiles"]["smol"]["context"] = 512

    metrics = lab.gate("main").gate("sparky", "speed")["metrics"]

    assert metrics.keys() == set(SpeedJob(kind="speed").metrics_instead_of("unknown"))
    assert all(value > 0 for value in metrics.values())
    assert metrics["prompt_tokens_medium"] - metrics["prompt_tokens_short"] == 48
    assert 470 < metrics["prompt_tokens_long"] <= 512 - 16
