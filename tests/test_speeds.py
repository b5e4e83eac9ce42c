"""A speed in doubt is settled by starts of the stack and its control in turn."""

import random
from collections import Counter

import pytest

from benchmarks.speed_trials import outcome
from orchestrator.verdict.speeds import Trial, _t_quantile
from tests.rigs.lab import wait_for
from tests.rigs.tiny import SPEED, land, scoring

# Each start takes the next factor from the box's list, and 1 once that is spent.
TIMED = """echo "$(cat side)" >>"$LAB/measured"
factor=$(sed -n "$(wc -l <"$LAB/measured")p" "$LAB/factors")
echo "{\\"ok\\": 1, \\"seconds\\": $(( $(cat seconds) * ${factor:-100} ))}" >"$TRAIN_OUT/metrics.json"
"""


def starts(lab, name):
    return (lab.folder / name).read_text().split()


def timed(lab, seconds, factors=(), run=TIMED, **job):
    scoring(lab, SPEED, run, job)
    (lab.folder / "measured").touch()
    land(lab, {"side": "base", "seconds": "10"})
    lab.pull_request(1, {"side": "stack", "seconds": str(seconds)})
    (lab.folder / "factors").write_text("".join(f"{factor}\n" for factor in factors))


def test_a_loss_is_confirmed_in_turns_and_the_verdict_is_reused(lab):
    timed(lab, 20)
    for _ in range(2):
        ran = lab.gate("1", expect=1)
        assert (ran.json["blame"], starts(lab, "measured")) == ("stack", ["stack", "base"] * 2)
    [ratio] = ran.gate("box", "box")["speeds"]
    assert (ratio["ratio"], ratio["starts"], ratio["answer"]) == (2, 2, "slower")
    assert "| 2.000 | 2.000 to 2.000 | 2 | **slower** |" in lab.train("report", expect=1).out


def test_one_slow_start_blames_nobody(lab):
    timed(lab, 10, [120])
    assert lab.gate("1").gate("box", "box")["speeds"][0]["answer"] == "same"
    assert lab.gate("1").gate("box", "box")["reused"]


def test_one_slow_run_of_a_long_job_blames_nobody(lab):
    timed(lab, 10, [100, 200], typical="2h")
    lab.gate("main")
    lab.gate("1")
    assert starts(lab, "measured") == ["base", "stack", "stack"]


def test_a_noisy_box_gives_no_verdict_and_names_the_limit_that_it_supports(lab):
    timed(lab, 10, [190, 100, 40, 30, 60, 170, 100, 110] * 3)
    ran = lab.gate("1", expect=3)
    assert ran.json["blame"] == "box"
    assert "too noisy to tell" in ran.json["reason"]
    assert "it can support a limit of" in ran.json["reason"]
    (lab.folder / "factors").write_text("")
    lab.gate("1")


def test_the_jobs_that_a_false_alarm_skipped_run_once_it_is_settled(lab):
    timed(lab, 10, [100, 120])
    lab.job("long", kind="command", run='echo long >>"$LAB/long"', typical="4h")
    lab.config["targets"]["box"]["gates"].append({"job": "long"})
    lab.gate("main")
    assert [gate["status"] for gate in lab.gate("1").target("box")["gates"]] == ["pass", "pass"]
    assert len(starts(lab, "long")) == 2


@pytest.mark.parametrize(("chance", "freedom", "value"), [(0.025, 2, 4.303), (0.025, 10, 2.228), (0.0005, 18, 3.922)])
def test_the_quantiles_are_those_of_the_tables(chance, freedom, value):
    assert _t_quantile(chance, freedom) == pytest.approx(value, abs=1e-3)


def test_a_trial_does_not_depend_on_the_unit():
    chance = random.Random(1)
    for _ in range(200):
        ours, control = ([chance.gauss(mean, 0.3) for _ in range(4)] for mean in (chance.uniform(9, 14), 10))
        answers = {
            Trial(*([{"seconds": unit * value} for value in side] for side in (ours, control)), SPEED).answer
            for unit in (1, 1000)
        }
        assert len(answers) == 1


@pytest.mark.parametrize(
    ("noise", "loss", "answer"), [(0.01, 0, "same"), (0.01, 0.05, "slower"), (0.2, 0, "noisy"), (0.2, 0.5, "slower")]
)
def test_nearly_every_simulated_gate_gets_the_right_answer(noise, loss, answer):
    chance = random.Random(2)
    assert Counter(outcome(chance, noise, loss)[0] for _ in range(60))[answer] >= 57


def test_a_slow_start_that_a_cancel_left_in_doubt_blames_nobody(lab):
    third_waits = 'if [ "$(wc -l <"$LAB/measured")" = 2 ] && mkdir "$LAB/waiting"; then sleep 600; fi'
    timed(lab, 10, [100, 200], f"{third_waits}\n{TIMED}", typical="2h")
    lab.gate("main")
    controller = lab.spawn("gate", "1")
    wait_for((lab.folder / "waiting").exists)
    lab.train("cancel", "2")
    lab.finish(controller, 3)
    lab.gate("1")


def test_a_control_that_crashed_once_is_started_again_by_the_next_gate(lab):
    fourth_fails = 'if [ "$(wc -l <"$LAB/measured")" = 3 ] && mkdir "$LAB/once"; then exit 1; fi'
    timed(lab, 10, [120], f"{fourth_fails}\n{TIMED}")
    lab.gate("1", expect=3)
    lab.gate("1")


def test_a_base_whose_last_two_starts_were_far_apart_stays_green(lab):
    timed(lab, 10)
    expect = {name: SPEED["seconds"] | {"max": 1000} for name in "ab"}
    run = """echo >>"$LAB/n"; set -- $(sed -n "$(wc -l <"$LAB/n")p" "$LAB/factors") 100 100
    echo "{\\"a\\": $1, \\"b\\": $2}" >"$TRAIN_OUT/metrics.json" """
    lab.job("box", kind="command", expect=expect, run=run)
    (lab.folder / "factors").write_text("\n116 100\n" + "100 100\n" * 5 + "100 108\n100 92\n")
    lab.gate("main")
    land(lab, {"code.c": ""})
    for _ in range(2):
        assert lab.gate("main").gate("box", "box")["speeds"][0]["starts"] == 4
    assert len((lab.folder / "n").read_text()) == 9
