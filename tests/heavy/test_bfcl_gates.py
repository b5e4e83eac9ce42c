"""Whole gates on BFCL's real data: train's own client, and the rescoring of Atlas's responses."""

import json

import pytest

from orchestrator.commands.demo.project import RMS_NORM
from orchestrator.kinds.bfcl.dataset import load
from orchestrator.kinds.bfcl.draw import Draw
from tests.rigs.lab import GOOD, Lab, commit, squash
from tests.rigs.llama_lab import BROKEN, UNCHANGED, serve_a_real_model
from tests.rigs.stored import bfcl, gate_record

pytestmark = pytest.mark.heavy


def test_a_short_draw_on_a_real_model(lab):
    serve_a_real_model(
        lab, floor=5, early_pass="identical", non_live_pct=2, live_pct=0.1, hallucination_pct=0.1, subset_floor=0
    )
    whole = lab.gate("main").gate("sparky", "bfcl-paired")
    assert whole["n"] == 29

    unchanged = lab.gate(f"main+{UNCHANGED}", "--fast").gate("sparky", "bfcl-paired")
    assert (unchanged["reused"], unchanged["stopped"]) == (False, "identical")

    broken = lab.gate(f"main+{BROKEN}", expect=1).gate("sparky", "bfcl-paired")
    assert any(subset["lost"] for subset in broken["flipped"].values())


def test_an_early_pass_states_its_bound_and_never_stands_in_for_a_full_one(lab):
    squash(lab.engine, 197, 204)
    lab.only("strix", jobs=["bfcl-st995"])["gates"][0]["expect"] = {"overall_accuracy": {"min": 0}}
    assert lab.gate("main", "--fast").gate(job="bfcl-paired")["n"] == 995

    text = lab.train("gate", "212", "--fast").out
    assert text.startswith("## ✅ PASS (fast)")
    assert "paired samples of 995 rule out a drop of 2 points overall at 95%" in text.splitlines()[2]
    assert "**Ruled out:** a drop of 2 points in bfcl-paired's share of right answers, at 95%" in text
    again = lab.gate("212", "--fast").gate(job="bfcl-paired")
    assert (again["reused"], again["stopped"], 150 <= again["n"] <= 190) == (True, "no_drop", True)

    lab.config["targets"]["strix"]["gates"].append({"job": "bfcl-paired", "profile": "s19"})
    full = lab.gate("212").gate(job="bfcl-paired")
    assert (full["reused"], full["n"], full["reference"]["spec"]) == (False, 995, "main")

    # The base, which passed before, now fails too, so the box is blamed.
    lab.knobs(strix={"fault": "http_503", "at_sample": 20})
    failed = lab.gate("210", "--fast", expect=3).gate(job="bfcl-paired")
    assert (failed["metrics"], "503" in failed["reason"]) == ({}, True)


def test_the_stricter_early_pass_needs_257_identical_answers_and_is_never_spared(tmp_path):
    with Lab(tmp_path / "lab", screened=True) as lab:
        squash(lab.engine, 197, 204)
        lab.only("strix", jobs=["screen", "bfcl-st995"])["gates"][1]["expect"] = {"overall_accuracy": {"min": 0}}
        lab.job("bfcl-paired", kind="bfcl", early_pass="identical", typical="4h")
        lab.gate("main", "--fast")
        ran = lab.gate("212", "--fast")
        assert (ran.gate(job="screen")["identical"], ran.gate(job="bfcl-paired")["n"]) == (True, 257)
        assert "257 identical answers rule out 10 or more changed answers of 995 at 95%" in ran.json["reason"]


def test_a_difference_climbs_to_a_draw_that_the_bases_full_gate_supports(tmp_path):
    rows, _ = load(Draw())
    asked = [
        {"sample_id": row["id"], "subset": row["id"].rpartition("_")[0], "calls": []}
        | {key: row[key] for key in ("messages", "tools")}
        for row in rows
    ]
    (tmp_path / "rows").write_text("".join(f"{json.dumps(row)}\n" for row in asked))
    with Lab(tmp_path / "lab", screened=True) as lab:
        lab.knobs(sparky={"dataset": str(tmp_path / "rows")})
        lab.only("sparky", jobs=["screen", "bfcl-st995"])["gates"][1]["expect"] = {"overall_accuracy": {"min": 0}}
        lab.pull_request(300, {RMS_NORM: (lab.engine / RMS_NORM).read_text().replace("1e-6f", "1e-5f")})
        lab.gate("main")
        starts = len(lab.ledger("serve-start"))

        ran = lab.gate("300", "--fast")
        draw = ran.gate("sparky", "bfcl-paired")
        assert ran.gate("sparky", "screen")["identical"] is False
        assert (draw["stopped"], draw["reference"]["spec"]) == ("no_drop", "main")
        assert "bfcl-st995" in ran.json["reason"]
        assert len(lab.ledger("serve-start")) == starts + 2, "the base did not run again"


def test_atlas_responses_are_rescored_and_lopsided_flips_fail_equal_totals(lab):
    rows, _ = load(Draw())
    irrelevant = [row["id"] for row in rows if row["id"].startswith("live_irrelevance")][:8]

    def responses(calling):
        calls = [{"name": "f", "arguments": "{}"}]
        lines = [{"sample_id": row["id"], "tool_calls": calls if row["id"] in calling else []} for row in rows]
        return {"responses.jsonl": "".join(f"{json.dumps(line)}\n" for line in lines)}

    # The stand-in reports its usual totals, beside these answers to the real samples.
    spark = 'target/release/spark "$@" && cp responses.jsonl "$ATLAS_HOME/artifacts/bfcl/"'
    commit(lab.engine, "main", {"spark.sh": f"#!/bin/sh\n{spark}\n", **responses([])}, "refs/heads/main")
    lab.pull_request(300, responses(irrelevant))
    lab.job(
        "rescored", kind="atlas", benchmark="bfcl-subset", binary="wrapped", expect={"overall_accuracy": {"min": 5}}
    )
    strix = lab.only("strix")
    strix["gates"] = [{"job": "rescored", "profile": "s19"}]
    strix["build"]["run"] += "; install spark.sh wrapped"

    ran = lab.gate(f"{GOOD}+300", "--against", GOOD, expect=1)
    gate = ran.gate(job="rescored")
    assert gate["reason"].startswith("8 samples turned wrong and 0 turned right")
    assert gate["flipped"] == {"live_irrelevance": {"lost": sorted(irrelevant), "gained": []}}
    assert "the stack's own scorer gives overall_accuracy 84.42, and train's gives 10.45" in gate["notes"]
    assert irrelevant[0] in lab.train("report", expect=1).out

    strix["gates"][0]["expect"] = {"overall_accuracy": {"min": 80}}
    assert "overall_accuracy is 11.26, under its minimum of 80" in lab.gate(GOOD, expect=1).json["reason"]


def test_an_import_spares_a_fast_gate_the_bases_hours(lab):
    squash(lab.engine, 197, 204)
    del lab.only("strix", jobs=["bfcl-st995"])["gates"][0]["expect"]
    (lab.folder / "record.json").write_text(json.dumps(gate_record(metrics=bfcl(1.0, 1.0))))
    lab.train("import", "record.json", "-t", "strix", "--profile", "s19")
    gate = lab.gate("212", "--fast").gate(job="bfcl-paired")
    assert (gate["n"], gate["reference"]["imported"]) == (995, True)
    assert len(lab.ledger("serve-start")) == 1
