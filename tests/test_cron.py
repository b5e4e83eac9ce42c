"""`train cron` and `train approve`, against a stand-in for GitHub."""

import pytest

from orchestrator.commands.cron.due import is_due
from orchestrator.evidence.models import Gate
from tests.rigs.boxes import plain_targets
from tests.rigs.github import forge_for
from tests.rigs.lab import commit, git


def head_of(lab, number):
    return git(lab.engine, "rev-parse", f"refs/pull/{number}/head")


def test_the_candidate_is_picked_gated_and_then_left_alone(lab):
    lab.only("strix", jobs=["agentic-webserver"])
    lab.config["cron"] = {"label": "train", "post": True, "authors": ["Ada"]}
    github = forge_for(lab, 197, 214, labels=["Train"])
    github.add_pull(204, labels=["train"], fork=True, author="ADA")
    github.add_pull(210, labels=["train"], fork=True)
    github.add_pull(212, labels=["train"], base="release")
    github.add_pull(215)

    out = lab.train("cron").out

    assert "main+197+204: pass" in out
    assert f"train approve 210@{head_of(lab, 210)[:12]}" in out
    assert [len(github.comments(number)) for number in (197, 204, 214, 210, 212, 215)] == [1, 1, 1, 0, 0, 0]
    assert "__syncwarp" in github.comments(214)[0]
    assert github.statuses(head_of(lab, 214))["train/strix"][0] == "failure"
    assert github.statuses(head_of(lab, 204))["train/strix"][0] == "success"

    writes, ledger = len(github.writes), (lab.folder / "ledger").read_text()
    again = lab.train("cron")
    assert (again.out, again.err, len(github.writes)) == ("", "", writes)
    assert (lab.folder / "ledger").read_text() == ledger


def test_a_fork_runs_only_at_its_approved_head(lab):
    lab.only("sparky")
    lab.config["cron"] = {"check_prs": True, "post": True, "stacks": ["main+211"]}
    github, approved = forge_for(lab), head_of(lab, 210)
    github.add_pull(210, fork=True, head=approved)
    github.add_pull(211, fork=True, open=False)
    assert "kernels/gb10/common/argmax.cu" in lab.train("approve", f"210@{approved[:8]}").out

    # The forge still lists the approved head, as it would for a push that came just after the listing.
    lab.pull_request(210, {"late.txt": "pushed"}, start=approved)
    events = lab.train("cron", "--json").json["events"]
    assert [(event["event"], event["number"]) for event in events] == [("waiting", 210), ("waiting", 211)]
    assert not lab.ledger("build-start")

    git(lab.engine, "update-ref", "refs/pull/210/head", approved)
    lab.train("cron")
    assert github.statuses(approved) == {"train/build/sparky": ("success", "main+210: builds")}
    assert (github.comments(210), len(lab.ledger("build-start")), lab.ledger("serve-start")) == ([], 1, [])


def test_a_bots_branch_needs_approval_or_a_place_in_authors(lab):
    plain_targets(lab, box={})
    lab.config["cron"] = {"check_prs": True, "stacks": ["main+197"], "authors": ["Renovate[bot]", "dependabot"]}
    github = forge_for(lab, 197, author="dependabot[bot]", author_type="Bot")
    github.add_pull(204, author="renovate[bot]", author_type="Bot")

    out = lab.train("cron").out
    assert "#197 does not run: it is from a bot, and `dependabot[bot]` is not in `cron.authors`" in out
    assert ("main+204" in out, "main+197" in out) == (True, False)

    lab.config["cron"]["stacks"] = []
    lab.train("approve", 197)
    assert "a build check of main+197" in lab.train("cron").out


def ended(verdict, identity="now", cancelled=False):
    return Gate(identity=identity, verdict=verdict, finished=1.0, cancelled=cancelled)


@pytest.mark.parametrize(
    ("earlier", "due"),
    [
        ([], True),
        ([ended("pass")], False),
        ([ended("fail")], False),
        ([ended("incomplete")] * 2, True),
        ([ended("incomplete")] * 3, False),
        ([ended("incomplete"), ended("incomplete", "before"), ended("incomplete")], True),
        ([ended("incomplete", cancelled=True)], False),
        ([ended("pass", "before"), ended("pass")], True),
        ([Gate(identity="now")], False),
        ([Gate(identity="before")], False),
        ([Gate(identity="before", cancelled=True)], True),
        ([Gate(identity="before", verdict="incomplete")], True),
    ],
)
def test_only_new_content_and_incomplete_gates_are_due(earlier, due):
    assert bool(is_due(earlier, "now", tries=3)) is due


def test_neither_a_strangers_fork_nor_a_bots_branch_runs_through_a_trusted_author(lab):
    plain_targets(lab, box={"build": {"run": 'touch "$LAB/ran"'}})
    branch = "dependabot/cargo/dep-2"
    bots = commit(lab.engine, "main", {"dep": "2.0"}, f"refs/heads/{branch}")
    git(lab.engine, "update-ref", "refs/pull/1/head", bots)
    lab.pull_request(2, {"adapted": ""}, start=bots)
    lab.config["cron"] = {"check_prs": True, "authors": ["ada"]}
    github = forge_for(lab, 1, author="dependabot[bot]", author_type="Bot", branch=branch)
    github.add_pull(2, author="ada", base=branch)
    github.add_pull(211, author="ada", fork=True, owner="mallory")
    assert sorted(event["number"] for event in lab.train("cron", "--json").json["events"]) == [1, 2, 211]
    assert not (lab.folder / "ran").exists()
    lab.train("approve", 1)
    assert f"{branch}+2: pass" in lab.train("cron").out
