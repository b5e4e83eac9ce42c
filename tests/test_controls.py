"""Each limit is judged against a control, and what cannot be judged never passes in silence."""

import pytest

from orchestrator.config.load import load
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from tests.rigs.boxes import plain_targets, stand_in_gpu, starts
from tests.rigs.lab import GOOD, commit, git, squash
from tests.rigs.pool import pool_of
from tests.rigs.tiny import COPY, DROP, SPEED, blame, junit, land, metrics, scoring

HOURS = {"typical": "4h"}
WITH_CHECKPOINT = 'echo "{\\"score\\": $(($(cat score) + $(cat "$LAB/checkpoint")))}" >"$TRAIN_OUT/metrics.json"'


def with_checkpoint(lab, **keys):
    scoring(lab, run=WITH_CHECKPOINT, **{"identify": 'cat "$LAB/checkpoint"'} | keys)
    land(lab, {"score": "84"})
    checkpoint = lab.folder / "checkpoint"
    checkpoint.write_text("0")
    lab.gate("main")
    return checkpoint


def test_on_a_broken_base_a_slowdown_fails_against_the_part_that_passed(lab):
    lab.only("strix", jobs=["agentic-webserver"])
    model = "kernels/strix-hip/MODEL.json"
    lab.pull_request(300, {model: (lab.engine / model).read_text().replace("18.7", "56.1")})
    assert "s_per_turn went unjudged on strix, since main does not build" in lab.gate(GOOD).json["reason"]
    ran = lab.gate(f"{GOOD}+300", expect=1)
    assert (ran.json["blame"], ran.gate(job="agentic-webserver")["reference"]["spec"]) == ("stack", GOOD)
    assert "the fault is in #300" in ran.json["reason"]


def test_a_floor_on_one_metric_does_not_excuse_another_after_a_change_of_settings(lab):
    box = scoring(lab, SPEED, job=HOURS)
    lab.pull_request(1, metrics(ok=1, seconds=100))
    assert blame(lab, "1", expect=1) == "stack"
    box["env"]["JOBS"] = "4"
    assert blame(lab, "1", expect=1) == "stack"


def test_a_pr_that_gives_back_an_ungated_gain_fails(lab):
    scoring(lab)
    lab.gate("main")
    land(lab, metrics(score=90))
    lab.pull_request(1, metrics(score=84) | {"code.c": ""})
    assert "fell from 90 to 84" in lab.gate("1", expect=1).json["reason"]


def test_a_fall_of_the_base_stays_red_until_it_is_accepted_and_blames_no_pr(lab):
    scoring(lab)
    lab.gate("main")
    land(lab, metrics(score=80))
    lab.pull_request(1, {"README.md": "Reworded"})
    lab.pull_request(2, {"code.c": ""})
    lab.gate("1")
    assert blame(lab, "main", expect=1) == "base"
    lab.gate("1+2")
    assert "only a bare base" in lab.train("accept", "--why", "no", expect=2).err
    squash(lab.engine, 1, 2)
    land(lab, {"more.c": ""})
    assert "train accept 5 --why" in lab.gate("main", expect=1).json["reason"]

    accepted = lab.train("accept", "--why", "int4 costs 4 points", "--json").gate("box", "box")
    assert accepted["reference"]["how"].endswith(": int4 costs 4 points")
    land(lab, {"most.c": ""})
    assert lab.gate("main").gate("box", "box")["reference"]["metrics"]["score"] == 80
    land(lab, metrics(score=60))
    lab.gate("main", expect=1)
    assert "under its minimum" in lab.train("accept", "--why", "worse", expect=2).err


@pytest.mark.parametrize("job", [{}, HOURS], ids=["minutes", "hours"])
def test_a_new_checkpoint_moves_the_control_too(lab, job):
    checkpoint = with_checkpoint(lab, job=job)
    lab.pull_request(1, {"code.c": ""})
    lab.pull_request(2, {"score": "78"})
    checkpoint.write_text("-6")
    lab.gate("1")
    checkpoint.write_text("6")
    if job:
        # A metric with a floor may go without the base's hours, and says so.
        assert "score went unjudged" in lab.gate("2").json["reason"]
        lab.gate("main")
    assert blame(lab, "2", expect=1) == "stack"


def test_a_base_that_falls_with_its_checkpoint_does_not_pass_and_the_change_is_named(lab):
    with_checkpoint(lab).write_text("-12")
    for _ in range(2):
        ran = lab.gate("main", expect=3)
        assert (ran.json["blame"], "the toolchain was 0 and is -12" in ran.json["reason"]) == ("box", True)
        land(lab, {"code.c": ""})
    lab.train("accept", "--why", "the new checkpoint")
    lab.gate("main")


def test_a_change_to_the_box_that_nothing_reports_blames_no_pr_before_or_after_its_repair(lab):
    checkpoint = with_checkpoint(lab, identify="echo same")
    lab.pull_request(1, {"code.c": ""})
    lab.pull_request(2, {"score": "78"})
    checkpoint.write_text("-20")
    assert blame(lab, "1", expect=3) == "box"
    checkpoint.write_text("0")
    assert blame(lab, "2", expect=1) == "stack"
    lab.gate("1")
    lab.gate("main")


def test_a_speed_gets_its_control_on_the_box_that_is_up(lab):
    servers = pool_of(lab, scoring(lab, SPEED, job=HOURS), "one", "two")
    assert lab.gate("main").gate("box", "box")["host"] == "one"
    servers["one"].stop()
    lab.pull_request(1, metrics(ok=1, seconds=100))
    assert lab.gate("1", expect=1).gate("box", "box")["reference"]["host"] == "two"


def test_a_throttled_base_is_no_control(lab):
    run = f'if [ -e "$LAB/hot" ]; then echo $(($(cat "$LAB/gpu/slowdown") + 9000000)) >"$LAB/gpu/slowdown"; fi; {COPY}'
    scoring(lab, SPEED, run, **stand_in_gpu(lab.folder / "gpu"))
    (lab.folder / "hot").touch()
    lab.gate("main")
    lab.pull_request(1, {"code.c": ""})
    assert blame(lab, "1", expect=3) == "box"
    (lab.folder / "hot").unlink()
    lab.gate("1")


def test_hours_are_spent_on_the_base_only_to_blame(lab):
    scoring(lab, job=HOURS)
    lab.gate("main")
    land(lab, {"code.c": ""})
    lab.pull_request(1, {"one.c": ""})
    lab.pull_request(2, metrics(score=80))
    assert "held against main (an earlier base), for want of a control" in lab.gate("1").json["reason"]
    assert len(starts(lab, "measured")) == 2
    assert lab.gate("2", expect=1).gate("box", "box")["reference"]["how"] == "the base"
    assert len(starts(lab, "measured")) == 4


def test_fast_keeps_the_floor_in_a_jobs_own_file(lab):
    scoring(lab, {"score": {"min": 83.5}, "n": {"equals": 995}}, job={"fast": "quick"})
    lab.job("quick", kind="command", run=COPY)
    lab.save()
    assert Project(load(lab.path)).ask("main", Options(fast=True)).targets[0].checks[0].expect == {
        "score": {"min": 83.5}
    }
    lab.pull_request(1, metrics(score=83.1))
    lab.gate("1", "--fast", expect=1)


def test_tests_that_the_base_ran_must_run(lab):
    box = scoring(lab, {}, 'if [ -e junit.xml ]; then cp junit.xml "$TRAIN_OUT"; fi')
    land(lab, {"junit.xml": junit("abc")})
    lab.pull_request(1, {"junit.xml": junit("axy")})
    lab.pull_request(2, {"junit.xml": junit("a", skipped="bc")})
    lab.pull_request(3, {"junit.xml": None})
    for number, dropped in {1: "bc", 2: "bc", 3: "abc"}.items():
        assert lab.gate(number, expect=1).gate("box", "box")["dropped_tests"] == list(dropped)
    box["gates"][0]["expect"] = {"tests": {"max_drop": 2}}
    lab.gate(1)


def test_a_metric_that_the_job_never_gives_blames_nobody(lab):
    scoring(lab, {"scoer": {"min": 70}})
    lab.pull_request(1, {"code.c": ""})
    ran = lab.gate("1", expect=3)
    assert (ran.json["blame"], "It gives score, ok, seconds" in ran.json["reason"]) == (None, True)
    assert "It gives score, ok, seconds" in lab.train("plan", "main").out
    assert "It gives score, ok, seconds" in lab.gate("main", expect=3).err


def test_a_metric_that_a_pr_loses_is_its_fault(lab):
    scoring(lab)
    lab.pull_request(1, metrics(ok=1))
    assert blame(lab, "1", expect=1) == "stack"


def test_an_exact_match_is_used_after_a_detour_through_other_settings(lab):
    box = scoring(lab)
    lab.pull_request(1, {"code.c": ""})
    lab.gate("1")
    box["env"]["EXTRA"] = "1"
    lab.gate("1")
    del box["env"]["EXTRA"]
    check = lab.gate("1").gate("box", "box")
    assert (check["reused_from"]["gate"], check["reference"]["gate"], check["withheld"]) == (1, 1, None)


def test_accept_does_not_cover_a_step_that_was_skipped(lab):
    plain_targets(lab, box={"gates": [{"job": "a"}, {"job": "b"}]})
    for name in "ab":
        lab.job(name, kind="command", run=f'cp {name}.json "$TRAIN_OUT/metrics.json"', expect=DROP)
    land(lab, dict.fromkeys(("a.json", "b.json"), '{"score": 84}'))
    lab.gate("main")
    land(lab, dict.fromkeys(("a.json", "b.json"), '{"score": 80}'))
    assert sorted(gate["status"] for gate in lab.gate("main", expect=1).target("box")["gates"]) == ["fail", "skipped"]
    lab.train("accept", "--why", "the first", expect=1)
    assert "accepted by" in lab.train("accept", "--why", "the second").out


def test_a_base_does_not_escape_its_last_good_state_by_a_revert_a_merge_or_a_setting(lab):
    box = scoring(lab, job=HOURS)
    first = git(lab.engine, "rev-parse", "main")
    lab.gate("main")
    land(lab, metrics(score=90))
    lab.gate("main")
    commit(lab.engine, first, {}, "refs/heads/work")
    git(lab.engine, "merge", "-q", "--no-edit", "-s", "ours", "main")
    git(lab.engine, "update-ref", "refs/heads/main", "HEAD")
    assert blame(lab, "main", expect=1) == "base"
    box["env"]["JOBS"] = "4"
    assert blame(lab, "main", expect=1) == "base"


def test_a_growing_stack_cannot_lose_a_little_with_each_pr(lab):
    scoring(lab, job=HOURS)
    head = lab.pull_request(1, metrics(score=84) | {"code.c": ""})
    for number, score in {2: 83.2, 3: 82.4}.items():
        head = lab.pull_request(number, metrics(score=score), start=head)
    assert [lab.gate(stack, expect=None).code for stack in ("1", "1+2", "1+2+3")] == [0, 0, 1]


@pytest.mark.parametrize(
    ("job", "on_the_base", "script"),
    [(HOURS, junit("ab"), None), ({}, junit("ab", failed="c"), None), ({}, junit("ab"), "true")],
    ids=["hours", "a red base", "no report at all"],
)
def test_removed_tests_fail_on_a_first_gate_too(lab, job, on_the_base, script):
    scoring(lab, {} if script else {"tests": {"min": 1}}, "sh test.sh", job)
    land(lab, {"junit.xml": on_the_base, "test.sh": 'cp junit.xml "$TRAIN_OUT"'})
    lab.pull_request(1, {"test.sh": script} if script else {"junit.xml": junit("a")})
    assert "b" in lab.gate("1", expect=1).gate("box", "box")["dropped_tests"]


def test_a_pr_may_mend_a_base_whose_failure_looks_like_the_boxs(lab):
    scoring(lab, run=f"sh fetch.sh; {COPY}")
    land(lab, {"fetch.sh": "true"})
    lab.gate("main")
    land(lab, {"fetch.sh": "echo Could not resolve host; exit 1"})
    lab.pull_request(1, {"fetch.sh": "true # mended"})
    assert "since main fails that job" in lab.gate("1").json["reason"]


@pytest.mark.parametrize("step", ["build", "job"])
def test_a_base_that_fails_once_by_chance_is_still_the_control(lab, step):
    once = 'if [ ! -e code.c ] && mkdir "$LAB/once"; then exit 1; fi'
    scoring(lab, run=f"{once}; {COPY}" if step == "job" else COPY)["build"] = {"run": once if step == "build" else ":"}
    lab.pull_request(1, metrics(score=80) | {"code.c": ""})
    assert blame(lab, "1", expect=1) == "stack"
