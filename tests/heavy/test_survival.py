"""What takes too long, or too many rights, for the first tier."""

import itertools
import os
import tempfile
from pathlib import Path

import pytest

from tests.rigs.boxes import gated, plain_targets, starts
from tests.rigs.lab import GOOD, wait_for
from tests.rigs.relay import Relay
from tests.rigs.sshd import write_ssh_config
from tests.rigs.tools import program

pytestmark = pytest.mark.heavy


def test_a_frozen_link_is_given_up_and_made_again(lab):
    plain_targets(lab, box={"run": gated("job")})
    [server] = lab.over_ssh().values()
    relay = lab.enter_context(Relay(server.port))
    write_ssh_config(lab.folder / "ssh_config", {"box-box": server}, {"box-box": relay.port})
    controller = lab.spawn("gate", "main")
    assert any("running" in line for line in controller.stderr)
    relay.freeze()
    (lab.folder / "job.go").touch()
    assert any("no contact" in line for line in controller.stderr)
    relay.thaw()
    lab.finish(controller, 0)
    assert len(starts(lab, "job")) == 1


def test_a_box_that_stays_silent_leaves_the_gate_open_for_resume(lab):
    plain_targets(lab, box={"run": gated("job")})
    lab.config["reconnect"] = "1s"
    [server] = lab.over_ssh().values()
    controller = lab.spawn("gate", "main", "--json")
    assert any("running" in line for line in controller.stderr)
    server.stop()
    assert "`train resume 1` collects" in lab.finish(controller, 3).json["reason"]
    (lab.folder / "job.go").touch()
    server.start()
    lab.train("resume")
    assert len(starts(lab, "job")) == 1


def test_a_cancel_that_cannot_reach_its_box_says_so_and_works_later(lab):
    plain_targets(lab, box={"run": gated("job")})
    [server] = lab.over_ssh().values()
    lab.gate("main", "--detach")
    wait_for(lambda: starts(lab, "job"))
    server.stop()
    assert "may still be running" in lab.train("cancel", expect=3).err
    server.start()
    lab.train("cancel")
    assert lab.strays() == []


def test_eight_controllers_share_one_database_and_one_box(lab):
    plain_targets(lab, box={"run": 'echo "in $$" >>"$LAB/turns"; sleep 0.3; echo "out $$" >>"$LAB/turns"'})
    lab.over_ssh()
    for number in range(301, 309):
        lab.pull_request(number, {"change.txt": str(number)})
    controllers = [lab.spawn("gate", f"main+{number}", "--json") for number in range(301, 309)]
    assert sorted(lab.finish(controller, 0).json["id"] for controller in controllers) == list(range(1, 9))
    turns = (lab.folder / "turns").read_text().splitlines()
    assert len(turns) == 16
    assert [line.replace("in", "out") for line in turns[::2]] == turns[1::2]


def test_eight_controllers_that_ask_the_same_share_one_run(lab):
    plain_targets(lab, box={"run": gated("job")})
    lab.over_ssh()
    controllers = [lab.spawn("gate", "main", "--json") for _ in range(8)]
    for controller in controllers:
        assert any("running" in line and "attaching" not in line for line in controller.stderr)
    (lab.folder / "job.go").touch()
    assert {lab.finish(controller, 0).json["id"] for controller in controllers} == {1}
    assert len(starts(lab, "job")) == 1


def test_two_users_share_one_lock(lab):
    assert os.geteuid() == 0, "This test needs root, to become two other users."
    shared = Path(lab.enter_context(tempfile.TemporaryDirectory()))
    shared.chmod(0o1777)  # as /run/lock is
    targets = {}
    for name, uid in zip(("first", "second"), itertools.count(64100)):
        become = f"{program('setpriv')} --reuid={uid} --regid={uid} --clear-groups"
        (shared / f"as-{name}").write_text(f'#!/bin/sh\numask 077\nHOME={shared} exec {become} /usr/bin/python3 "$@"\n')
        (shared / f"as-{name}").chmod(0o755)
        place = {
            "workdir": str(shared / f"home-{name}"),
            "lock": str(shared / "lock"),
            "python": str(shared / f"as-{name}"),
        }
        targets[name] = place | {"env": {"LAB": str(shared)}, "run": gated(name), "job": {"timeout": "2m"}}
    plain_targets(lab, **targets)

    first = lab.spawn("gate", "main", "-t", "first")
    assert any("running" in line for line in first.stderr)
    second = lab.spawn("gate", "main", "-t", "second")
    assert "train gate main for first, since" in next(line for line in second.stderr if "waiting" in line)
    (shared / "first.go").touch()
    assert any("running" in line for line in second.stderr)
    assert "train gate main for second" in (shared / "lock").read_text()
    (shared / "second.go").touch()
    for controller in (first, second):
        lab.finish(controller, 0)
    assert [(shared / name).stat().st_uid for name in ("lock", "first", "second")] == [64100, 64100, 64101]


def test_a_broken_build_stops_workloads_elsewhere_and_a_failed_gate_lets_them_finish(lab):
    lab.only("sparky", "strix")
    waits = {"fault": "block", "at_iteration": 2, "until": str(lab.folder / "sparky")}
    lab.knobs(sparky=waits, strix={"build_fault": "block", "until": str(lab.folder / "sparky.waiting")})
    broken = lab.gate(f"{GOOD}+214", expect=1)
    assert [gate["status"] for gate in broken.target("sparky")["gates"]] == ["skipped", "skipped"]
    assert lab.strays() == []

    (lab.folder / "sparky.waiting").unlink()
    lab.knobs(sparky=waits, strix={"build_fault": "block", "until": str(lab.folder / "sparky.waiting"), "mute": True})
    controller = lab.spawn("gate", GOOD, "--json")
    wait_for(lambda: any(path.name == "skip" for path in lab.folder.glob("boxes/sparky/runs/*/*")))
    (lab.folder / "sparky").touch()
    failed = lab.finish(controller, 1)
    skipped, finished = failed.target("sparky")["gates"]
    assert (skipped["status"], finished["metrics"]["iterations"]) == ("skipped", 50)
    assert "its control was not measured" in finished["reason"]
