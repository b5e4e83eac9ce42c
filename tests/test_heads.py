"""A head that moves while its gate runs."""

from orchestrator.boxes.mode import Mode
from orchestrator.commands.demo.project import WAVE_COPY
from orchestrator.gating.follow import follower
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import existing_workspace
from tests.rigs.boxes import gated, plain_targets
from tests.rigs.lab import GOOD, commit, git, wait_for


def test_a_move_is_stale_only_if_it_can_matter(lab):
    lab.only("strix", jobs=["bfcl-st995"])
    release = lab.folder / "release"
    lab.knobs(strix={"fault": "block", "at_sample": 5, "until": str(release)})
    tested = git(lab.engine, "rev-parse", "refs/pull/204/head")
    running = lab.spawn("gate", GOOD, "--json")
    wait_for(release.with_suffix(".waiting").exists)
    lab.pull_request(204, {WAVE_COPY: "// Rewritten\n"}, start=tested)
    release.touch()
    ran = lab.finish(running, expect=4)
    assert ran.json["stack"]["prs"][1]["head"] == tested
    assert "#204 moved" in ran.json["reason"]

    lab.pull_request(204, {"README.md": "Reworded\n"}, start=tested)
    commit(lab.engine, "main", {"later.c": ""}, "refs/heads/main")
    notes = lab.train("resume", "--json").json["notes"]
    assert "main is now at" in notes[0]
    assert "changes nothing that a required target sees" in notes[1]

    lab.engine.rename(lab.folder / "elsewhere")
    assert "heads could not be checked" in lab.train("resume", "--json", expect=3).json["reason"]
    assert len(lab.ledger("benchmark-start")) == 1


def test_a_move_is_told_while_the_gate_still_runs(lab, monkeypatch):
    plain_targets(lab, box={"run": gated("job")})
    lab.gate(GOOD, "--detach")
    lab.pull_request(204, {"pushed.c": ""}, start="refs/pull/204/head")
    told = []

    class Listener(Watcher):
        def notice(self, text):
            told.append(text)
            (lab.folder / "job.go").touch()

    monkeypatch.setattr(follower, "_CHECK_HEADS", 0)
    follower.follow(existing_workspace(lab.path), 1, Mode.FOLLOW, Listener())
    assert [text.partition(" to ")[0] for text in told] == ["Gate 1 will be stale: #204 moved"]
