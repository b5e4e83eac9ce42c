"""`--post` and `on_verdict`, against a stand-in for GitHub."""

import json
from types import SimpleNamespace as Facts

import pytest

from orchestrator.errors import UsageError
from orchestrator.gating.deliver.posting import check_can_post, covering, posts_for
from orchestrator.plan.options import Options
from orchestrator.schema.settings import Settings
from tests.rigs.boxes import plain_targets
from tests.rigs.github import StandInGitHub, forge_for
from tests.rigs.lab import GOOD, git

HEAD = "a" * 40


def test_a_verdict_is_posted_once_and_survives_a_failed_post(lab):
    lab.only("strix", jobs=["agentic-webserver"])
    lab.config["on_verdict"] = "cat >> verdicts"
    github = forge_for(lab, 197, 204)
    head = git(lab.engine, "rev-parse", "refs/pull/197/head")

    github.fail(403, "Forbidden", method="POST")
    assert "Not posted" in lab.gate(GOOD, "--post").err
    github.recover()
    lab.train("cron")
    assert github.statuses(head) == {"train/strix": ("success", f"{GOOD}: builds, and passes its gates")}
    assert [len(github.comments(number)) for number in (197, 204)] == [1, 1]
    assert "PASS" in github.comments(197)[0]
    assert [json.loads(line)["verdict"] for line in (lab.folder / "verdicts").read_text().splitlines()] == ["pass"]

    writes = len(github.writes)
    assert lab.gate(GOOD, "--post").gate(job="agentic-webserver")["reused"]
    assert len(github.writes) == writes


@pytest.fixture
def github(monkeypatch, tmp_path):
    with StandInGitHub() as made:
        monkeypatch.setenv("TRAIN_TOKEN", made.token)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        made.add_pull(1, head=HEAD)
        made.add_pull(2, head=HEAD)
        yield made


def settings_for(github):
    target = {"host": "local", "vendor": "amd", "arch": "gfx1151", "build": {"run": "true"}}
    return Settings.model_validate({"repo": "/origin", "forge": github.config, "targets": {"strix": target}})


def test_an_older_gate_overwrites_a_newer_one_only_on_purpose(lab):
    plain_targets(lab, box={})
    github = forge_for(lab, 197, 204)
    lab.gate("main+197", "--detach", "--post")
    lab.gate(GOOD, "--post")
    lab.train("resume", 1)
    assert GOOD in github.comments(197)[0]
    lab.train("report", 1, "--post")
    assert GOOD not in github.comments(197)[0]


def test_a_locked_pr_does_not_silence_the_others(lab):
    plain_targets(lab, box={})
    github = forge_for(lab, 197, 204)
    github.fail(403, "Issue is locked", method="POST", path="issues/197/")
    assert "locked" in lab.gate(GOOD, "--post").err
    assert len(github.comments(204)) == 1


def test_a_missing_token_is_refused_and_a_wrong_one_warned_of(github, monkeypatch):
    assert check_can_post(settings_for(github)) == []
    monkeypatch.setenv("TRAIN_TOKEN", "expired")
    assert "wrong or has expired" in check_can_post(settings_for(github))[0]
    monkeypatch.delenv("TRAIN_TOKEN")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="needs a token"):
        check_can_post(settings_for(github))


def statuses_of(verdict, results, options=None, heads_hold=True, tree="tree"):
    targets = [
        Facts(name=name, required=name != "r9700", status=status, reason=status, applies=status != "skipped")
        for name, status in results.items()
    ]
    stack = Facts(base_name="main", tree=tree, prs=[Facts(number=n, branch=None, head=HEAD) for n in (1, 2)])
    report = Facts(
        verdict=verdict,
        withdrawn=None,
        reason="why",
        heads_hold=heads_hold,
        stack=stack,
        targets=targets,
    )
    return posts_for(None, report, options or Options(), with_comment=False)[0].statuses


@pytest.mark.parametrize(
    ("verdict", "results", "facts", "states"),
    [
        ("pass", {"sparky": "pass", "r9700": "skipped"}, {}, ["success", "success"]),
        ("pass", {"sparky": "pass", "r9700": "fail"}, {}, ["success", "failure"]),
        ("fail", {"sparky": "pass", "strix": "fail"}, {}, ["success", "failure"]),
        ("fail", {"sparky": "skipped", "r9700": "skipped"}, {"tree": None}, ["failure", "failure"]),
        ("incomplete", {"sparky": "pass", "strix": "skipped", "r9700": "skipped"}, {}, ["success", "error", "error"]),
        ("incomplete", {"sparky": "pass"}, {}, ["error"]),
        ("stale", {"sparky": "pass", "strix": "pass"}, {"heads_hold": False}, ["error", "error"]),
    ],
)
def test_the_statuses_are_all_green_only_for_a_pass(verdict, results, facts, states):
    statuses = statuses_of(verdict, results, **facts)
    assert [status.state for status in statuses] == states
    assert all(status.description.startswith("main+1+2") for status in statuses)
    assert verdict == "pass" or all(verdict.upper() in s.description for s in statuses if s.state == "success")


def test_a_narrowed_run_has_statuses_of_its_own_and_a_long_stack_is_counted():
    assert statuses_of("pass", {"strix": "pass"}, Options(build_only=True))[0].context == "train/build/strix"
    assert statuses_of("pass", {"strix": "pass"}, Options(fast=True))[0].context == "train/fast/strix"
    assert covering("main", list(range(1000, 1040))).endswith("+1012+… (40 PRs)")
