"""The shipped jobs for Atlas's benchmarks, against the parameters and figures of its passing records."""

import json

import pytest

from orchestrator.config.load import load
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.formats import atlas_record
from orchestrator.kinds.bfcl.draw import Draw, size
from tests.rigs.stored import BFCL_PARAMS, gate_record

TTFT = {"prompt_lengths": "256, 1024, 4096", "repeats": "12", "update_baseline": "true"}
SWEEP = {"concurrencies": "1, 4, 8, 16", "isls": "512", "osl": "320", "prompt_mode": "natural", "warmup": "1"}
CELLS = {"c1": 24, "c4": 43, "c8": 57, "c16": 78, "peak": 78}
RATES = {f"{cell}_aggregate_tok_s": rate for cell, rate in CELLS.items()}
# By job: the recorded parameters, healthy metrics, and a change that must fail.
RECORDED = {
    "ttft-cold-gate": (TTFT, {"median_ms": 386, "p90_ms": 1121, "samples": 36}, {"median_ms": 420}),
    "ttft-warm-gate": (TTFT, {"median_ms": 74, "p90_ms": 90, "samples": 36}, {"samples": 35}),
    "decode-floor": ({}, {"server_decode_tok_s": 26.3, "output_tokens": 1323, "runs": 3}, {"server_decode_tok_s": 24}),
    "concurrency-sweep": (
        SWEEP | {"request_timeout_s": "600"},
        RATES | {"min_completion_tokens": 320, "vacuous_cells": 0},
        {"c8_aggregate_tok_s": 50},
    ),
    "ssm-state-poisoning-gate": (
        {"max_tokens": "1024", "rounds": "12"},
        {"collapsed": 0, "unmeasured": 0, "min_cached_prompt_tokens": 1024, "rounds": 12},
        {"collapsed": 1},
    ),
    "vision-fidelity": (
        {"max_tokens": "128"},
        {"geometry_matched": 14, "integrity_passed": 10, "probes_passed": 3, "control_held": 1},
        {"geometry_matched": 13},
    ),
    "video-fidelity": ({"max_tokens": "320"}, {"legs_passed": 7, "control_held": 1}, {"legs_passed": 6}),
    "bfcl-subset-echolp": (
        BFCL_PARAMS | {"non_live_pct": "46", "live_pct": "23", "hallucination_pct": "12"},
        {"overall_accuracy": 81.97, "normalized_single_turn_score": 73.58, "samples": 1004},
        {"overall_accuracy": 80},
    ),
}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    gates = [{"job": name, "profile": "chat"} for name in RECORDED]
    target = {"host": "box", "vendor": "nvidia", "arch": "sm_121", "build": {"run": "make"}, "gates": gates}
    settings = {"repo": "none", "targets": {"box": target}, "profiles": {"chat": {"model": "m", "serve": "serve"}}}
    path = tmp_path_factory.mktemp("config") / "targets.yaml"
    path.write_text(json.dumps(settings))
    return load(path)


@pytest.mark.parametrize("name", RECORDED)
def test_a_job_asks_what_atlas_recorded_and_tells_healthy_from_worse(config, name):
    params, healthy, worse = RECORDED[name]
    record = atlas_record.parse(json.dumps(gate_record(params={"request_timeout_s": "300"} | params)))
    job = config.jobs[name]
    assert (job.benchmark, record.differing_params(job.params)) == (name, [])
    expect = config.expect(next(check for check in config.settings.targets["box"].checks if check.job == name))
    assert compare(Scores(healthy), Scores(healthy), expect, True).problems == []
    assert compare(Scores(healthy | worse), Scores(healthy), expect, True).fails


def test_fast_times_the_server_with_one_job_in_place_of_atlas_own(config):
    replaced = {name for name in RECORDED if config.jobs[name].fast == "speed"}
    assert replaced == {"ttft-cold-gate", "ttft-warm-gate", "decode-floor", "concurrency-sweep"}


def test_the_other_bfcl_draw_is_rescored_too(config):
    assert size(Draw.from_params(config.jobs["bfcl-subset-echolp"].rules()["draw"])) == 1004


@pytest.mark.parametrize(
    ("reason", "is_a_request"),
    [
        ('endpoint returned "HTTP/1.1 500 Internal Server Error"', True),
        ("chat request failed: request exceeded 300s", True),
        ("cargo is not on PATH", False),
    ],
)
def test_a_benchmark_may_end_on_a_failed_request(reason, is_a_request):
    record = gate_record(frame_status="Failed", verdict_reason=reason)
    assert bool(atlas_record.parse(json.dumps(record)).failed_requests) == is_a_request
