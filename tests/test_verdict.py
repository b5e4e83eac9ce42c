"""The rules, and the choice of a reference."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.contract.result import Result
from orchestrator.evidence.models import Cell
from orchestrator.evidence.queries import new_attempt
from orchestrator.verdict.cells import judge, judge_cell
from tests.rigs.lab import GOOD, commit, squash

BFCL = {
    "samples": {"equals": 995},
    "overall_accuracy": {"max_drop": 1.0},
    "normalized_single_turn_score": {"max_drop": 2.0},
}
SPEED = {"ok": {"min": 50}, "s_per_turn": {"max_rise": "15%", "same_host": True}}


def attempt(metrics, host="strix", expect=None, **facts):
    return new_attempt(Cell(rules={"expect": expect or {}}), Result("gate", metrics=metrics, **facts), "", host)


def bfcl(overall, normalized, samples=995, **facts):
    return {"overall_accuracy": overall, "normalized_single_turn_score": normalized, "samples": samples}


def status(ours, expect, reference=None):
    return judge(ours, expect, reference).status


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        (bfcl(84.12, 74.65), "pass"),
        (bfcl(83.42, 73.22), "pass"),
        (bfcl(83.41, 75.22), "fail"),
        (bfcl(84.42, 73.21), "fail"),
        (bfcl(82.0, 72.0), "fail"),
        (bfcl(99.0, 99.0, samples=70), "fail"),
        (bfcl(math.nan, 80), "fail"),
        (bfcl(math.inf, 80), "fail"),
        ({"samples": 995}, "fail"),
    ],
)
def test_shipped_limits_against_the_reference_story(metrics, expected):
    assert status(attempt(metrics), BFCL, attempt(bfcl(84.42, 75.22))) == expected


def test_inside_tolerance_but_under_the_floor_fails():
    assert status(attempt({"a": 83.3}), {"a": {"min": 83.4, "max_drop": 1.0}}, attempt({"a": 83.5})) == "fail"


def test_a_short_draw_is_never_a_reference():
    short = attempt(bfcl(99, 99, samples=70), expect=BFCL)
    assert (short.is_reference_for(BFCL), short.scores) == (False, [])


@pytest.mark.parametrize(
    ("lost", "gained", "expected"), [(7, 0, "pass"), (8, 0, "fail"), (9, 1, "pass"), (6, 6, "pass")]
)
def test_lopsided_flips_fail_inside_the_limits(lost, gained, expected):
    def samples(*rights):
        return {str(index): {"subset": "s", "right": right, "answer": ""} for index, right in enumerate(rights)}

    ours = attempt(bfcl(84, 75), samples=samples(*[False] * lost, *[True] * gained))
    theirs = attempt(bfcl(84.4, 75), samples=samples(*[True] * lost, *[False] * gained))
    assert status(ours, BFCL, theirs) == expected


def test_speed_is_judged_on_one_host_with_a_cool_gpu():
    reference, slow = attempt({"ok": 50, "s_per_turn": 10}), {"ok": 50, "s_per_turn": 11.6}
    assert status(attempt({"ok": 50, "s_per_turn": 11.5}), SPEED, reference) == "pass"
    assert status(attempt(slow), SPEED, reference) == "fail"
    assert status(attempt(slow, throttled=True), SPEED, reference) == "incomplete"
    assert status(attempt(slow | {"ok": 49}, throttled=True), SPEED, reference) == "fail"

    elsewhere = judge(attempt(slow, host="framework"), SPEED, reference)
    assert (elsewhere.status, "another host" in elsewhere.notes[0]) == ("pass", True)
    assert status(attempt(slow, host="framework"), {"s_per_turn": SPEED["s_per_turn"]}, reference) == "incomplete"
    old = judge(attempt({"ok": 50, "s_per_turn": 10}, started=31 * 86400), SPEED, reference)
    assert "is old (31 days)" in old.notes[0]


@pytest.mark.parametrize(("kind", "expected"), [("atlas", "incomplete"), ("command", "pass")])
def test_a_benchmark_with_no_limit_does_not_pass_even_beside_a_reference(kind, expected):
    facts = {"role": "candidate", "job": "j", "spec": "main", "rules": {"kind": kind, "expect": {}}}
    facts["reference_facts"] = {}
    assert (
        judge_cell(Cell(attempt=attempt(bfcl(11, 33)), stored_reference=attempt(bfcl(84, 75)), **facts)).status
        == expected
    )


numbers = st.floats(-100, 100)


@settings(derandomize=True, deadline=None)
@given(numbers, numbers, numbers, st.floats(0, 10), st.floats(0, 10))
def test_a_lower_score_never_passes_where_a_higher_one_fails(value, floor, reference, drop, lower):
    expect = {"a": {"min": floor, "max_drop": drop}}
    if status(attempt({"a": value}), expect, attempt({"a": reference})) == "fail":
        assert status(attempt({"a": value - lower}), expect, attempt({"a": reference})) == "fail"
    else:
        assert value >= max(floor, reference - drop) - 1e-6


def test_against_is_measured_once_and_a_changed_limit_needs_no_rerun(lab):
    strix = lab.only("strix", jobs=["bfcl-st995"])
    text = lab.train("gate", f"{GOOD}+215", "--against", GOOD).out
    assert "| **84.12 / 74.65** | 995 | 84.42 / 75.22 on `main+197+204` | −0.30 (3 samples) / −0.57 | 0/0/0/0 |" in text

    strix["gates"][0]["expect"] = {"overall_accuracy": {"min": 50}}
    assert lab.gate(f"{GOOD}+216", "--against", GOOD, expect=1).gate()["score"] == "82.01 / 72.00"
    strix["gates"][0]["expect"] = {"overall_accuracy": {"max_drop": 0.2}}
    assert lab.gate(f"{GOOD}+215", "--against", GOOD, expect=1).gate()["reused"]
    assert len(lab.ledger("benchmark-start")) == 3
    assert lab.train("report", 1).out == text


def test_relative_limits_alone_need_a_base_that_builds(lab):
    del lab.only("strix", jobs=["bfcl-st995"])["gates"][0]["expect"]
    reason = lab.gate(GOOD, expect=3).json["reason"]
    assert "main does not build; give it a `min`, or run `train gate main+197+204 --against STACK`" in reason

    squash(lab.engine, 197, 204)
    alone = lab.gate("main", expect=3)
    assert "cannot pass" in alone.err
    assert "nothing to judge against" in alone.json["reason"]
    assert lab.gate("216", expect=1).gate()["reference"]["how"] == "the base"
    assert len(lab.ledger("benchmark-start")) == 2


def test_a_regression_that_lands_still_fails_and_drift_shows(lab):
    lab.only("strix", jobs=["bfcl-st995"])["gates"][0]["expect"] = {"overall_accuracy": {"min": 50}}
    lab.gate(GOOD)
    commit(lab.engine, "main", {"docs/news.md": "Meanwhile"}, "refs/heads/main")
    squash(lab.engine, 197, 204, 216)
    for _ in range(2):
        reference = lab.gate("main", expect=1).gate()["reference"]
        assert (reference["spec"], reference["score"]) == (GOOD, "84.42 / 75.22")
    assert "**drifted** from its best: overall_accuracy is 82.01, and was 84.42" in lab.train("gate", "211").out


def test_unlike_conditions_withhold_the_delta_and_a_new_compiler_is_named(lab):
    squash(lab.engine, 197, 204)
    version = lab.folder / "version"
    version.write_text("cc 1")
    lab.only("strix", jobs=["bfcl-st995"])["identify"] = f"cat '{version}'"
    lab.gate("main")

    version.write_text("cc 2")
    gate = lab.gate("211").gate()
    assert (gate["reused"], gate["reference"]["delta"]["overall_accuracy"]) == (False, 0)
    assert gate["not_reused"] == "the toolchain was cc 1 and is cc 2"

    lab.config["profiles"]["s19"]["env"] = {"GAMMA": "8"}
    gate = lab.gate("212").gate()
    assert (gate["reused"], gate["reference"]) == (False, None)
    assert "profile.env.GAMMA was not set and is 8" in gate["withheld"]


def test_optional_targets_never_block_and_never_vouch(lab):
    lab.only("strix", "r9700", jobs=[])
    lab.pull_request(300, {"kernels/r9700/common/own.cu": "not C"})
    assert "optional r9700 failed" in lab.gate(f"{GOOD}+300").json["reason"]
    assert lab.train("gate", f"{GOOD}+300", "-t", "r9700", expect=1).out.startswith("## ❌ FAIL (only r9700)")

    lab.config["targets"]["r9700"]["sources"] = ["kernels/absent"]
    build = lab.gate(GOOD).target("r9700")["build"]
    assert (build["status"], build["reason"]) == ("skipped", "kernels/absent is not in this tree")
    lab.gate(GOOD, "-t", "r9700", expect=3)


def test_a_conflict_contacts_no_box(lab):
    ran = lab.gate("204+213", expect=1)
    assert ran.json["reason"] == "#213 conflicts with #204 in kernels/gb10/common/embed.cu"
    assert [pr["state"] for pr in ran.json["stack"]["prs"]] == ["merged", "conflict"]
    assert not (lab.folder / "boxes").exists()
