"""A status says what would land, by the newest evidence. The forge is a stand-in for GitHub."""

from tests.rigs.boxes import gated, starts
from tests.rigs.github import forge_for
from tests.rigs.lab import git, squash, wait_for
from tests.rigs.tiny import building, land, metrics, scoring


def state(lab, github, number):
    head = git(lab.engine, "rev-parse", f"refs/pull/{number}/head")
    return github.statuses(head).get("train/box", [None])[0]


def test_a_slow_rerun_that_fails_overrules_a_later_gate_that_reused_the_old_pass(lab):
    scoring(lab, {}, f'if [ -e code.c ] && [ -e "$LAB/flaky" ]; then {gated("job")}; exit 1; fi')
    github = forge_for(lab, 1)
    lab.pull_request(1, {"code.c": ""})
    lab.gate("1")
    (lab.folder / "flaky").touch()
    lab.gate("1", "--rerun", "--post", "--detach")
    lab.gate("1", "--post")
    assert state(lab, github, 1) == "success"
    (lab.folder / "job.go").touch()
    lab.train("resume", 2, expect=1)
    assert (state(lab, github, 1), "FAIL" in github.comments(1)[0]) == ("failure", True)
    lab.train("report", 3, "--post")
    assert state(lab, github, 1) == "error"


def test_a_failure_that_is_not_posted_still_withdraws_the_pass(lab):
    scoring(lab, {}, 'if [ -e code.c ] && [ -e "$LAB/flaky" ]; then exit 1; fi')
    github = forge_for(lab, 1)
    lab.pull_request(1, {"code.c": ""})
    lab.gate("1", "--post")
    (lab.folder / "flaky").touch()
    lab.gate("1", "--rerun", expect=1)
    assert (state(lab, github, 1), "WITHDRAWN" in github.comments(1)[0]) == ("error", True)


def test_a_pass_that_needed_another_pr_is_withdrawn_when_that_leaves_and_not_when_it_lands(lab):
    building(lab, {}, "[ ! -e needs ] || cat gives")
    lab.config["cron"] = {"label": "train", "post": True}
    lab.pull_request(1, {"needs": ""})
    lab.pull_request(2, {"gives": ""})
    github = forge_for(lab, 1, 2, labels=["train"])
    lab.train("cron")
    assert state(lab, github, 1) == "success"
    assert "only the whole stack" in github.comments(1)[0]

    github.pulls[2].open, github.pulls[1].labels = False, []
    assert "is withdrawn" in lab.train("cron").out
    assert state(lab, github, 1) == "error"

    github.pulls[1].labels = ["train"]
    lab.config["cron"] = {"post": True, "stacks": ["main"]}
    squash(lab.engine, 2)
    lab.train("cron")
    assert state(lab, github, 1) == "success"


def test_a_base_that_moves_is_built_with_the_stack_before_posting_and_after(lab):
    building(lab, {"gives": ""}, f"{gated('build')}; [ ! -e needs ] || cat gives")
    lab.pull_request(1, {"needs": ""})
    github = forge_for(lab, 1)
    running = lab.spawn("gate", "1", "--post", "--json")
    wait_for(lambda: starts(lab, "build"))
    land(lab, {"gives": None})
    (lab.folder / "build.go").touch()
    assert "where box does not build" in lab.finish(running, 4).json["reason"]
    assert state(lab, github, 1) == "error"

    land(lab, {"gives": "again"})
    lab.train("resume")
    assert state(lab, github, 1) == "success"
    land(lab, {"gives": None, "later.c": ""})
    lab.train("cron")
    assert state(lab, github, 1) == "error"


def test_only_a_gate_on_the_prs_own_base_sets_its_status(lab):
    building(lab, {"gives": ""}, "[ ! -e needs ] || cat gives")
    git(lab.engine, "tag", "oldtag", "main")
    lab.pull_request(3, {"needs": ""})
    old = git(lab.engine, "rev-parse", "main")
    land(lab, {"gives": None})
    github = forge_for(lab, 3)
    lab.gate("3", "--post", expect=1)
    assert "#3 is aimed at main" in lab.gate("oldtag+3", "--post").err
    lab.gate(f"main@{old}+3", "--post", expect=None)
    assert state(lab, github, 3) != "success"


def test_a_green_status_is_watched_on_a_gate_that_did_not_pass_and_on_a_reopened_pr(lab):
    box = building(lab, {"gives": ""}, "[ ! -e needs ] || cat gives")
    lab.config["targets"]["other"] = box | {"workdir": "boxes/other", "setup": "false"}
    lab.pull_request(1, {"needs": ""})
    github = forge_for(lab, 1)
    lab.gate("1", "--post", expect=3)
    github.pulls[1].open = False
    lab.train("cron")
    assert state(lab, github, 1) == "success"
    github.pulls[1].open = True
    land(lab, {"gives": None})
    lab.train("cron")
    assert state(lab, github, 1) == "error"


def test_against_cannot_turn_a_regression_green_and_a_later_control_withdraws_a_pass(lab):
    scoring(lab, job={"typical": "4h"})
    lab.pull_request(1, metrics(score=72))
    lab.pull_request(2, {"code.c": ""})
    github = forge_for(lab, 1, 2)
    assert "No status was set" in lab.gate("1+2", "--against", "1", "--post").err
    lab.gate("1", "--post")
    assert state(lab, github, 1) == "success"
    lab.gate("main")
    lab.gate("1", expect=1)
    assert state(lab, github, 1) == "error"


def test_cron_takes_a_pr_back_when_what_kept_it_out_has_gone(lab):
    building(lab, {"gives": ""}, '[ ! -e needs ] || cat gives "$LAB/header"')
    lab.config["cron"] = {"label": "train", "post": True}
    lab.pull_request(1, {"needs": ""})
    github = forge_for(lab, 1, labels=["train"])

    def after_a_tick():
        lab.train("cron")
        return state(lab, github, 1)

    assert after_a_tick() == "failure"
    (lab.folder / "header").touch()
    lab.gate("1")
    assert after_a_tick() == "success"
    land(lab, {"gives": None})
    assert after_a_tick() == "failure"
    land(lab, {"gives": ""})
    assert after_a_tick() == "success"
