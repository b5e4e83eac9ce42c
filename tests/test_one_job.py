"""`--job`, and cron's screen of each PR."""

import json

import pytest
from typer.testing import CliRunner

from orchestrator.cli.app import app
from orchestrator.gating.deliver.posting import status_prefix
from orchestrator.kinds.command import CommandJob
from orchestrator.plan.options import Options
from tests.rigs.boxes import plain_targets
from tests.rigs.github import forge_for
from tests.rigs.lab import git
from tests.rigs.tiny import land


def two_jobs(lab):
    """`quick` fails where a file `bad` exists, and `slow` where `worse` does."""
    plain_targets(lab, box={"gates": [{"job": "quick"}, {"job": "slow"}]}, other={})
    for name, file in (("quick", "bad"), ("slow", "worse")):
        lab.job(name, kind="command", run=f'echo {name} >>"$LAB/ran"; ls >/dev/null; test ! -e {file}')


def ran(lab):
    return (lab.folder / "ran").read_text().split()


def states(lab, github, number):
    head = git(lab.engine, "rev-parse", f"refs/pull/{number}/head")
    return {context: state for context, (state, _) in github.statuses(head).items()}


def test_a_narrowed_pass_says_so_and_is_no_full_pass(lab):
    two_jobs(lab)
    lab.pull_request(1, {"worse": ""})
    lab.config["cron"] = {"stacks": ["main+1"], "post": True}
    github = forge_for(lab, 1)

    assert "slow" not in lab.train("plan", "main+1", "--job", "quick").out
    assert "PASS (only the job quick)" in lab.train("gate", "main+1", "--job", "quick", "--post").out
    assert set(ran(lab)) == {"quick"}
    assert states(lab, github, 1) == {"train/job/quick/box": "success", "train/job/quick/other": "success"}

    assert "main+1: fail" in lab.train("cron").out
    assert states(lab, github, 1)["train/box"] == "failure"


def test_a_narrowed_pass_of_a_base_does_not_excuse_its_fall_in_another_job(lab):
    two_jobs(lab)
    score = 'cp m.json "$TRAIN_OUT/metrics.json"'
    lab.job("slow", kind="command", run=score, expect={"score": {"min": 1, "max_drop": 1}})
    land(lab, {"m.json": '{"score": 80}'})
    lab.gate("main")
    land(lab, {"m.json": '{"score": 70}'})
    lab.gate("main", "--job", "quick")
    land(lab, {"more": ""})
    assert "fell from 80 to 70" in lab.gate("main", expect=1).json["reason"]


def test_a_job_that_only_an_optional_target_has_still_decides(lab):
    two_jobs(lab)
    lab.config["targets"]["box"]["required"] = False
    lab.pull_request(1, {"bad": ""})
    assert lab.gate("main+1", "--job", "quick", expect=1).target("box")["required"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["gate", "--job", "quik"], "There is no job `quik` in any target's `gates`. Did you mean `quick`?"),
        (["plan", "--job", "quick", "-t", "other"], "There is no job `quick` in the `gates` of other."),
        (["gate", "--job", "quick", "--build-only"], "Leave one of them out."),
    ],
)
def test_a_job_that_would_not_run_is_refused(lab, args, words):
    two_jobs(lab)
    assert words in " ".join(lab.train(*args, "main", expect=2).err.split())


def test_each_way_to_narrow_has_statuses_of_its_own():
    many = [[letter * 64 for letter in letters] for letters in ("abcde", "abcdf")]
    ways = [Options(fast=fast, jobs=jobs) for fast in (False, True) for jobs in ([], ["a"], ["b"], ["a", "b"], *many)]
    prefixes = [status_prefix(options) for options in (*ways, Options(build_only=True))]
    assert len(set(prefixes)) == len(prefixes)
    assert max(map(len, prefixes)) < 190
    assert status_prefix(Options(jobs=["b", "a", "b"])) == "train/job/a+b"


def test_options_that_were_stored_without_jobs_load():
    stored = {"targets": [], "build_only": False, "against": None, "fast": True, "rerun": False, "keep_going": False}
    assert Options.from_json(stored) == Options(fast=True)


def test_screen_prs_needs_a_job_that_screens(lab):
    two_jobs(lab)
    lab.config["cron"] = {"screen_prs": True}
    assert "No target lists a job of kind `screen`" in " ".join(lab.train("plan", "main", expect=2).err.split())


def test_cron_screens_each_trusted_pr_once_and_last(lab, monkeypatch):
    two_jobs(lab)
    lab.job("slow", kind="parity", run="echo case 1", cases={"case": "1"})
    monkeypatch.setattr(CommandJob, "screens", True)
    for number, file in {1: "good", 2: "bad", 3: "strange"}.items():
        lab.pull_request(number, {file: ""})
    lab.config["cron"] = {"stacks": ["main"], "check_prs": True, "screen_prs": True, "post": True}
    github = forge_for(lab, 1, 2)
    github.add_pull(3, fork=True)
    lab.save()

    def started():
        done = CliRunner().invoke(app, ["cron", "--json", "-c", str(lab.path)], env=lab.env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        events = json.loads(done.stdout)["events"]
        return [event["text"].partition(": ")[2] for event in events if event["event"] == "started"]

    checks = ["a build check of main+1.", "a build check of main+2."]
    assert started() == [*checks, "gating main.", "screening main+1.", "screening main+2."]
    assert states(lab, github, 1) == {
        f"train/{kind}/{target}": "success" for kind in ("build", "job/quick") for target in ("box", "other")
    }
    assert states(lab, github, 2)["train/job/quick/box"] == "failure"
    assert (states(lab, github, 3), github.comments(1), github.comments(2)) == ({}, [], [])
    assert started() == []

    lab.pull_request(2, {"mended": ""})
    assert started() == ["a build check of main+2.", "screening main+2."]
    assert states(lab, github, 2)["train/job/quick/box"] == "success"
