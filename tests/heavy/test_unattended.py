"""Ticks that overlap, die, retry and meet pushes. The forge is a stand-in for GitHub; Gitea has its own file."""

import json

import pytest

from tests.rigs.github import forge_for
from tests.rigs.lab import GOOD, git, squash, wait_for

pytestmark = pytest.mark.heavy

JOB = "agentic-webserver"
EXTRA = "kernels/strix-hip/common/extra.cu"


def block(lab, *names):
    """Workloads on these targets wait until the returned file exists."""
    release = lab.folder / "release"
    lab.knobs(**{name: {"fault": "block", "at_iteration": 1, "until": str(release)} for name in names})
    return release


def is_blocked(lab):
    return (lab.folder / "release.waiting").exists()


def kinds(ran):
    return [event["event"] for event in ran.json["events"]]


def test_ticks_overlap_and_die_and_the_workload_runs_once(lab):
    lab.only("strix", "sparky", jobs=[JOB])
    squash(lab.engine, 197, 204)
    lab.config |= {"cron": {"stacks": ["main"]}, "on_verdict": "cat >> verdicts"}
    release = block(lab, "strix")
    ticks = [lab.spawn("cron") for _ in range(3)]
    wait_for(lambda: is_blocked(lab) and sum(tick.poll() is None for tick in ticks) == 1)

    lab.gate("main+210", "-t", "sparky", "--detach")
    lab.train("cron")
    assert json.loads((lab.folder / "verdicts").read_text())["stack"]["spec"] == "main+210"

    for tick in ticks:
        tick.kill()
        tick.wait()
    release.touch()
    assert "Gate 1, main: pass" in lab.train("cron").out
    assert len(lab.ledger("benchmark-start", "strix")) == 1
    assert len((lab.folder / "verdicts").read_text().splitlines()) == 2
    assert lab.train("cron").out == ""


def test_a_build_failure_stops_the_other_box(lab):
    lab.only("strix", "sparky", jobs=[JOB])
    lab.config["cron"] = {"stacks": ["main"]}
    block(lab, "sparky")
    assert "strix does not build" in lab.train("cron").out
    assert not lab.ledger("benchmark-finish")


@pytest.mark.parametrize("cron", [{"stacks": ["main"]}, {"label": "train"}])
def test_only_incomplete_is_retried_and_only_so_often(lab, cron):
    lab.only("sparky", jobs=[])
    lab.config |= {"cron": cron | {"tries": 2, "post": True}, "retries": 0}
    github = forge_for(lab, 210, labels=["train"])
    lab.knobs(sparky={"build_fault": "no_space"})
    said = [lab.train("cron", "--json", expect=None).json["events"] for _ in range(3)]
    assert [bool(events) for events in said] == [True, True, False]
    built = [line["commit"] for line in lab.ledger("build-start")]
    assert built.count(built[0]) == 2
    assert [write.body["state"] for write in github.writes if "state" in write.body] == ["error"]


def test_a_push_replaces_the_gate_that_it_outdates_but_a_moved_base_does_not(lab):
    lab.only("strix", jobs=[JOB])
    lab.config["cron"] = {"label": "train", "post": True}
    github = forge_for(lab, 197, 204, labels=["train"])
    release = block(lab, "strix")
    first = lab.spawn("cron")
    wait_for(lambda: is_blocked(lab))

    squash(lab.engine, 211)
    assert not {"cancelled", "started"} & set(kinds(lab.train("cron", "--json")))

    lab.knobs()
    head = lab.pull_request(204, {EXTRA: "int extra;\n"}, start="refs/pull/204/head")
    assert [kind for kind in kinds(lab.train("cron", "--json")) if kind != "notice"] == [
        "cancelled",
        "started",
        "verdict",
    ]
    lab.finish(first, 0)
    assert not release.exists()
    assert github.statuses(head)["train/strix"][0] == "success"
    assert [write.method for write in github.writes if "comments" in write.path] == ["POST", "POST"]


def test_checks_go_ahead_of_workloads(lab):
    lab.only("strix", jobs=[JOB])
    squash(lab.engine, 197, 204)
    lab.config["cron"] = {"stacks": ["main"], "check_prs": True, "post": True}
    github = forge_for(lab, 212, 214)
    release = block(lab, "strix")
    tick = lab.spawn("cron")
    heads = [git(lab.engine, "rev-parse", f"refs/pull/{number}/head") for number in (212, 214)]
    wait_for(lambda: is_blocked(lab) and all(map(github.statuses, heads)))
    assert [github.statuses(head)["train/build/strix"][0] for head in heads] == ["success", "failure"]
    release.touch()
    lab.finish(tick, 0)


def test_a_base_that_nothing_fixes_is_explained_and_blames_no_pr(lab):
    lab.only("strix", jobs=[JOB])
    lab.config["cron"] = {"label": "train", "post": True}
    github = forge_for(lab, 212, labels=["train"])
    lab.train("cron")
    (comment,) = github.comments(212)
    assert "the base" in comment
    assert "LEFT OUT" not in comment


def test_a_broken_configuration_or_a_missing_token_starts_nothing_and_still_collects(lab):
    lab.only("strix", jobs=[])
    lab.gate(GOOD, "--detach")
    lab.config["crom"] = {}
    ran = lab.train("cron", expect=2)
    assert (f"{GOOD}: pass" in ran.out, "crom" in ran.err) == (True, True)

    del lab.config["crom"]
    lab.config["cron"] = {"stacks": ["main"], "post": True}
    forge_for(lab)
    lab.env |= {"TRAIN_TOKEN": "", "XDG_CONFIG_HOME": str(lab.folder)}
    assert "needs a token" in lab.train("cron", expect=2).err
    assert "needs a token" in lab.train("gate", "main", "--post", expect=2).err
    assert len(lab.ledger("build-start")) == 1
