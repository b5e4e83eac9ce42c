"""Asking again, in another order or with corrected settings, must never turn a failure into a pass."""

from orchestrator.config.load import load
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from tests.rigs.boxes import gated, plain_targets, stand_in_gpu
from tests.rigs.lab import GOOD, squash, wait_for

SCORE = 'echo "{\\"score\\": $(($(cat "$LAB/score") - $(cat loss || echo 0))), \\"n\\": 5}" >"$TRAIN_OUT/metrics.json"'
LIMITS = {"score": {"min": 50, "max_drop": 1}}


def put(lab, **values):
    for name, value in values.items():
        (lab.folder / name).write_text(str(value))


def test_a_result_does_not_become_its_own_reference(lab):
    plain_targets(lab, box={"run": SCORE, "job": {"expect": LIMITS}})
    put(lab, score=85)
    lab.gate("main")
    lab.pull_request(1, {"loss": "25"})
    lab.gate("1", expect=1)
    squash(lab.engine, 1)
    assert lab.gate("211", "--rerun").json["blame"] is None
    for _ in range(2):
        assert lab.gate("main", expect=1).json["blame"] == "base"


def test_the_newest_attempt_decides_in_whatever_order_they_are_collected(lab):
    plain_targets(lab, box={"run": f"{gated('job')}; {SCORE}", "job": {"expect": LIMITS}})
    put(lab, score=85)
    lab.gate(GOOD, "--detach")
    (lab.folder / "job.go").touch()
    wait_for(lambda: list(lab.folder.glob("boxes/*/runs/*/end.json")))
    put(lab, score=10)
    lab.gate(GOOD, "--rerun", expect=1)
    lab.train("resume", 1)
    lab.gate(GOOD, expect=1)


def test_throttling_does_not_excuse_a_wrong_answer(lab):
    expect = LIMITS | {"n": {"max_rise": "15%", "same_host": True}}
    job = {"run": f'if [ -e loss ]; then echo 9000000 >"$LAB/gpu/slowdown"; fi; {SCORE}', "job": {"expect": expect}}
    plain_targets(lab, box=stand_in_gpu(lab.folder / "gpu") | job)
    put(lab, score=85)
    lab.pull_request(1, {"loss": "45"})
    for _ in range(2):
        assert lab.gate("1", expect=1).json["blame"] == "stack"


def test_corrected_settings_are_judged_afresh(lab):
    build = {"run": "echo 1 >k.co", "objects": ["*.oc"]}
    plain_targets(lab, box={"run": SCORE, "build": build, "job": {"expect": LIMITS | {"n": {"equals": 6}}}})
    put(lab, score=85)
    assert lab.gate("main", expect=1).json["reason"].startswith("box does not build")
    build["objects"] = ["*.co"]
    assert "n is 5, not 6" in lab.gate("main", expect=1).json["reason"]
    lab.config["targets"]["box"]["gates"][0]["expect"] = {"n": {"equals": 5}}
    lab.pull_request(1, {"loss": "25"})
    assert "fell from 85 to 60" in lab.gate("1", expect=1).json["reason"]


def test_parity_is_not_passed_on_an_optional_peer_that_disagrees(lab):
    plain_targets(lab, one={}, other={"required": False})
    lab.job("bits", kind="parity", run="echo case $TRAIN_TARGET")
    for target in lab.config["targets"].values():
        target["gates"] = [{"job": "bits"}]
    lab.gate(GOOD, expect=3)


def test_fast_keeps_the_floors_of_the_job_that_it_replaces(lab):
    gates = lab.only("strix", jobs=["bfcl-st995"])["gates"]
    gates.append({"job": "bfcl-paired", "profile": "s19", "expect": {"overall_accuracy": {"max_drop": 0.5}}})
    lab.save()
    [gate] = Project(load(lab.path)).ask(GOOD, Options(fast=True)).targets[0].checks
    assert (gate.job_name, gate.expect["overall_accuracy"]) == ("bfcl-paired", {"min": 83.4, "max_drop": 0.5})


def test_targets_that_share_a_box_all_build_before_any_workload(lab):
    shared = {"lock": "boxes/lock"}
    good = {"run": gated("job"), "build": {"run": 'touch "$LAB/built"'}}
    # The broken target's login is slow, so the good one gets the box first.
    slow = lab.folder / "slow-python"
    slow.write_text(f'#!/bin/sh\nuntil [ -e "{lab.folder}/built" ]; do sleep 0.05; done\nexec python3 "$@"\n')
    slow.chmod(0o755)
    plain_targets(
        lab, good=shared | good, broken=shared | {"run": "true", "python": str(slow), "build": {"run": "false"}}
    )
    ran = lab.gate(GOOD, expect=1)
    assert (ran.json["reason"].partition(";")[0], ran.gate("good", "good")["status"]) == (
        "broken does not build",
        "skipped",
    )
