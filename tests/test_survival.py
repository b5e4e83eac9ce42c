"""Whatever dies, finished work is kept and only interrupted work starts again."""

import os
import signal
import subprocess

from orchestrator.boxes.box import Box
from orchestrator.runner.box import processes
from orchestrator.runner.folder import RunFolder
from tests.rigs.boxes import gated, kill, plain_targets, run_folder, runners, starts
from tests.rigs.lab import GOOD, wait_for


def two_workloads(lab):
    plain_targets(lab, box={"gates": [{"job": "first"}, {"job": "second"}]})
    for name in ("first", "second"):
        lab.job(name, kind="command", run=gated(name))


def read_until(stream, text):
    assert any(text in line for line in stream)


def test_a_gate_outlives_its_controllers_and_its_configuration(lab):
    two_workloads(lab)
    assert lab.gate("main", "--detach").json["running"]
    wait_for(lambda: starts(lab, "first"))
    logs = lab.spawn("logs", "-f")
    read_until(logs.stdout, "first is working")

    attached = lab.spawn("gate", "main", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    read_until(attached.stderr, "attaching to gate 1")
    read_until(attached.stderr, "first: running")
    attached.send_signal(signal.SIGINT)
    assert "carry on. Follow with `train resume 1`; stop with `train cancel 1`" in lab.finish(attached, 3).err

    lab.job("second", kind="command", run="false")
    lab.config = None
    lab.path.write_text("targets: [broken")
    killed = lab.spawn("resume")
    read_until(killed.stderr, "first: running")
    killed.kill()
    (lab.folder / "first.go").touch()
    wait_for(lambda: starts(lab, "second"))
    assert "second: running | build: pass; first: pass" in lab.train("status", expect=3).out

    (lab.folder / "second.go").touch()
    assert "second is working" in lab.finish(logs, 0).out
    assert [gate["status"] for gate in lab.train("resume", "--json").target("box")["gates"]] == ["pass", "pass"]
    assert len(starts(lab, "first")) == len(starts(lab, "second")) == 1
    assert lab.strays() == []


def test_detaching_before_a_box_has_its_run_says_so(lab):
    plain_targets(lab, box={"run": "true", "python": str(lab.folder / "slow")})
    (lab.folder / "slow").write_text(f"#!/bin/sh\ntouch {lab.folder}/called; exec sleep 60\n")
    (lab.folder / "slow").chmod(0o755)
    controller = lab.spawn("gate", "main")
    wait_for((lab.folder / "called").exists)
    controller.terminate()
    assert "box may not have started" in lab.finish(controller, 3).err


def test_a_reboot_is_noticed_and_only_the_interrupted_workload_starts_again(lab):
    two_workloads(lab)
    lab.config["retries"] = 1
    # As a server that sets its own title does, this one loses the variable that marks it as train's.
    lab.job("second", kind="command", run=f"""exec env -i LAB="$LAB" sh -c '{gated("second")}'""")
    (lab.folder / "first.go").touch()
    lab.gate("main", "--detach")
    [orphan] = wait_for(lambda: starts(lab, "second"))
    run = run_folder(lab)
    kill(*runners(lab))
    wait_for(lambda: not run.is_held)
    (run.path / "launch-001").unlink()
    (run.path / "launch-001").symlink_to("an earlier boot")
    (run.results / "003-gate.second.json").write_text('{"step": "gate.second", "outcome": "meas')
    os.truncate(run.journal, 100)

    assert "Gate 1 is lost" in lab.train("status", expect=3).out
    assert processes.read(orphan) is None

    (lab.folder / "second.go").touch()
    second = lab.train("resume", "--json").gate("box", "second")
    assert [other["reason"] for other in second["other_attempts"]] == ["interrupted: the box rebooted"]
    assert (len(starts(lab, "first")), len(starts(lab, "second"))) == (1, 2)


def test_an_interrupted_workload_restarts_whole_on_a_fresh_server(lab):
    lab.only("strix", jobs=["agentic-webserver"])
    lab.knobs(strix={"fault": "block", "at_iteration": 20, "until": str(lab.folder / "go")})
    waiting = lab.folder / "go.waiting"
    controller = lab.spawn("gate", GOOD, "--json")
    wait_for(lambda: waiting.exists() and waiting.read_text())
    kill(lab.ledger("serve-start")[0]["pid"])
    wait_for(lambda: len(waiting.read_text().split()) == 2)
    lab.knobs()
    kill(runners(lab)[1])
    gate = lab.finish(controller, 0).gate(job="agentic-webserver")
    assert gate["metrics"]["iterations"] == 50
    assert [other["status"] for other in gate["other_attempts"]] == ["incomplete", "incomplete"]
    assert len(lab.ledger("serve-start")) == len(lab.ledger("benchmark-start")) == 3
    assert lab.strays() == []


def test_cancel_ends_our_processes_and_no_others_even_without_the_keeper(lab):
    two_workloads(lab)
    stubborn = f"""trap "" TERM; setsid sleep 600 & echo $! >"$LAB/daemon"; {gated("second")}"""
    lab.job("second", kind="command", run=stubborn)
    (lab.folder / "first.go").touch()
    bystander = lab.enter_context(subprocess.Popen(["sleep", "600"], cwd=lab.folder))
    lab.callback(bystander.kill)
    follower = lab.spawn("gate", "main", "--json")
    wait_for(lambda: starts(lab, "second"))
    kill(runners(lab)[0])
    lab.train("cancel")
    assert bystander.poll() is None
    assert [processes.read(pid) for pid in starts(lab, "daemon") + starts(lab, "second")] == [None, None]
    ran = lab.finish(follower, 3)
    assert (ran.json["reason"], ran.gate("box", "first")["status"]) == ("cancelled", "pass")
    assert lab.strays() == []


def test_the_box_enforces_a_deadline_with_no_controller(lab):
    plain_targets(lab, box={"run": f'trap "" TERM; {gated("job")}', "job": {"timeout": "2s"}})
    lab.gate("main", "--detach", expect=None)
    wait_for(lambda: run_folder(lab).end and not lab.strays())
    assert "stopped after 2 s" in lab.train("resume", "--json", expect=3).json["reason"]


def test_a_cancel_holds_against_a_plan_that_arrives_after_it(tmp_path):
    box = Box("local", str(tmp_path), "python3", None)
    answer = []
    box.call({"verb": "attend", "run": "train-1", "plan": None, "signals": {"cancel": "cancelled"}}, answer.append)
    assert [message["kind"] for message in answer] == ["absent"]
    assert RunFolder(tmp_path / "runs/train-1").signalled("cancel") == "cancelled"
