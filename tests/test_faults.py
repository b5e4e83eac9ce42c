"""A number counts only when the run that gave it was sound."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runner.serving.faults import FATAL, FaultScan
from tests.rigs.lab import GOOD

AT = "2026-01-01T00:00:00.000000Z"
LINES = {
    f"{AT}  INFO main: OOM watchdog started (threshold: 2 GB, interval: 2s)": None,
    f"{AT}  INFO config: lm-head dtype: default; row cache: 0 faults, 0 errors": None,
    f"{AT}  WARN loader: weights are PAGE-LOCKED; vision tower is a PLACEHOLDER": None,
    f"{AT}  INFO api: the model said: ERROR: thread 'main' panicked": None,
    '{"level":"INFO","message":"no ERROR here"}': None,
    f"{AT}  WARN decode: Content-loop watchdog fired": "loop_watchdog",
    f"{AT} ERROR memory: OOM watchdog: GPU free memory critically low": "watchdog",
    f"\x1b[2m{AT}\x1b[0m \x1b[31mERROR\x1b[0m api: request failed": "error",
    "\x1b[1;31mError\x1b[0m: cannot load": "error",
    '{"level":"ERROR","message":"step failed"}': "error",
    "thread 'scheduler' panicked at src/scheduler.rs:88:9:": "panic",
    f"{AT}  WARN step: CUDA_ERROR_MISALIGNED_ADDRESS (716)": "illegal_address",
    "hipErrorIllegalAddress": "illegal_address",
    "Memory access fault by GPU node-1": "illegal_address",
    f"{AT}  WARN scheduler: KV cache exhausted": "other",
    f"{AT}  WARN scheduler: Request TIMEOUT: the reply was cut at the server's deadline": "other",
    f"{AT}  WARN ops: _rocm.so: undefined symbol: _Z12silu_and_mul": "error",
    "warmup.hip:12:5: error: couldn't allocate output register for constraint 'f'": "error",
}
seeded = settings(derandomize=True, deadline=None, database=None)


def scanned(*chunks, **options):
    scan = FaultScan(**options)
    scan.answered = True
    for chunk in chunks:
        scan.feed(chunk.encode())
    return {kind: count for kind, count in scan.counts.items() if count}


@pytest.mark.parametrize("line", LINES)
def test_each_line_counts_as_what_it_is(line):
    assert scanned(line) == ({LINES[line]: 1} if LINES[line] else {})


@seeded
@given(st.lists(st.lists(st.tuples(st.sampled_from(list(LINES)), st.sampled_from(["\n", "\r\n", "\r"])))))
def test_counts_do_not_depend_on_line_ends_or_on_how_the_log_arrives(chunks):
    kinds = [LINES[line] for chunk in chunks for line, _ in chunk]
    found = scanned(*("".join(line + end for line, end in chunk) for chunk in chunks))
    assert found == {kind: kinds.count(kind) for kind in kinds if kind}


@seeded
@given(st.binary(), st.binary())
def test_no_bytes_on_other_lines_hide_a_fault(before, after):
    scan = FaultScan()
    scan.feed(before + b"\nCUDA_ERROR_ILLEGAL_ADDRESS\n" + after)
    assert scan.counts["illegal_address"] >= 1
    assert len(scan.lines) == min(10, sum(scan.counts.get(kind, 0) for kind in FATAL))


def test_a_profile_adds_and_allows_patterns():
    log = "E slot: out of slots\nERROR metrics: exporter is away\nERROR api: boom\n"
    assert scanned(log, extra=["^E "], allowed=["exporter is away"]) == {"other": 1, "error": 1}


UNSOUND = {
    "no-record": ({"no_record": True}, "incomplete", "wrote no record"),
    "unavailable": ({"fault": "http_503", "at_sample": 20, "sample_seconds": 0.02}, "fail", "HTTP 503"),
    "illegal": ({"fault": "illegal_address", "at_sample": 20, "sample_seconds": 0.02}, "fail", "ILLEGAL_ADDRESS"),
    "crash": ({"fault": "crash", "at_sample": 20}, "fail", "panicked"),
    "hang": ({"fault": "hang", "at_sample": 20}, "fail", "stalled"),
    "gpu-hang": ({"fault": "gpu_hang", "at_sample": 20}, "incomplete", "the GPU hung"),
    "no-memory": ({"fault": "no_memory", "at_sample": 20}, "fail", "[3/3]"),
    "short": ({"samples": 70}, "fail", "samples is 70, not 995"),
    "mute": ({"mute": True}, "fail", "mute"),
    "broken": ({"completions_500": True}, "fail", "Module 'gemm' not loaded"),
    "starved": ({"kv_tokens": 2704}, "incomplete", "2704 tokens of the 40000 needed"),
    "no-scorer": ({}, "incomplete", "scorer cannot be imported"),
    "new-scorer": ({"sample_seconds": 0.02}, "incomplete", "scorer cannot be imported"),
}


def test_no_unsound_run_gives_a_score(lab):
    target = lab.only("strix")
    target["setup"], target["gates"], lab.config["retries"] = None, [], 0
    lab.job("impatient", kind="atlas", benchmark="bfcl-subset", stall="2s")
    for name, (knobs, _, _) in UNSOUND.items():
        (lab.folder / name).write_text(json.dumps({"*": knobs}))
        env = {"STANDIN_CONTROL": str(lab.folder / name), "ATLAS_HOME": str(lab.folder / f"{name}.home")}
        lab.config["profiles"][name] = lab.config["profiles"]["s19"] | {"env": env, "min_kv_tokens": 40000}
        job = "impatient" if name == "hang" else "bfcl-st995"
        target["gates"].append({"job": job, "profile": name, "expect": {"overall_accuracy": {"min": 0}}})
    yesterday = lab.folder / "no-record.home/runs/bfcl-subset/run-1.json"
    python = lab.folder / "no-scorer.home/artifacts/bfcl/venv/bin/python"
    for path, text in {yesterday: "{}", python: "#!/bin/sh\necho No module named soundfile; exit 1"}.items():
        path.parent.mkdir(parents=True)
        path.write_text(text)
        path.chmod(0o755)
    # Atlas installs its scorer only once the benchmark has begun.
    late = lab.config["profiles"]["new-scorer"]
    late["serve"] = f'cp -r {lab.folder}/no-scorer.home "$ATLAS_HOME"; {late["serve"]}'

    gates = {gate["profile"]: gate for gate in lab.gate(GOOD, "--keep-going", expect=1).target()["gates"]}

    for name, (_, status, reason) in UNSOUND.items():
        assert (name, gates[name]["status"]) == (name, status)
        assert reason in gates[name]["reason"] + gates[name]["excerpt"]
        assert bool(gates[name]["metrics"]) == (name == "short")
    assert gates["illegal"]["faults"]["illegal_address"] == 1
    # An installed scorer is checked before any server starts, and three more never reach their draw.
    assert (len(lab.ledger("serve-start")), len(lab.ledger("benchmark-start"))) == (12, 9)
    for name in ("unavailable", "illegal", "new-scorer"):
        log = lab.folder / ".train" / gates[name]["files"] / "job.log"
        assert "995/995" not in log.read_text()
    assert lab.strays() == []


def test_a_dip_in_memory_that_the_server_survives_is_only_remarked_on(lab):
    lab.only("strix", jobs=["bfcl-st995"])
    lab.knobs(strix={"fault": "memory_dip", "at_sample": 20})
    assert "low at 2 of the watchdog's readings, and recovered" in lab.train("gate", GOOD).out
