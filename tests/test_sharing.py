"""Boxes have other users, queues of their own, and small disks."""

import fcntl
import getpass
import shlex
import subprocess

from orchestrator.contract.secrets import redact
from orchestrator.runner.box import box_lock, log
from tests.rigs.boxes import gated, plain_targets, starts
from tests.rigs.lab import wait_for
from tests.rigs.tiny import junit


def journals(lab):
    return "".join(path.read_text() for path in lab.folder.glob("boxes/*/runs/*/journal.jsonl"))


def test_a_waiter_is_told_who_holds_the_box_and_takes_over_an_equal_result(lab):
    plain_targets(lab, box={"run": gated("job")})
    first = lab.spawn("gate", "main", "--json")
    wait_for(lambda: starts(lab, "job"))
    second = lab.spawn("gate", "main+211", "--json")
    told = next(line for line in second.stderr if "waiting" in line)
    assert f"held by {getpass.getuser()} on " in told
    assert "train gate main for box, since" in told
    (lab.folder / "job.go").touch()
    lab.finish(first, 0)
    assert lab.finish(second, 0).gate("box", "box")["reused"]
    assert len(starts(lab, "job")) == 1
    assert box_lock.holder(lab.folder / "boxes/box/lock") is None


def test_wrap_goes_through_a_queue_and_cancel_leaves_it(lab):
    queue = lab.folder / "queue"
    noted = 'echo "$TRAIN_PURPOSE" >>purposes; flock'
    plain_targets(
        lab,
        through={"wrap": f"{noted} {queue}.free", "run": f"! flock -n {queue}.free true"},
        behind={"wrap": f"{noted} {queue}", "run": gated("behind")},
        refused={"wrap": "echo the queue is closed; false", "run": "true"},
    )
    with queue.open("w") as colleague:
        fcntl.flock(colleague, fcntl.LOCK_EX)
        lab.gate("main", "--detach", expect=None)
        wait_for(lambda: len(list(lab.folder.glob("boxes/*/runs/*/end.json"))) == 2 and "in the queue" in journals(lab))
        ran = lab.train("cancel", "--json")
        assert lab.strays() == []
    assert [target["status"] for target in ran.json["targets"]] == ["pass", "skipped", "skipped"]
    assert "train gate main for through" in (lab.folder / "boxes/through/purposes").read_text()
    [end] = lab.folder.glob("boxes/refused/runs/*/end.json")
    assert "`wrap` exited with 1 early" in end.read_text()
    assert "the queue is closed" in end.read_text()
    assert starts(lab, "behind") == []


def test_the_controller_drops_old_logs_and_keeps_every_attempt(lab):
    plain_targets(lab, box={"run": "seq 20000"})
    lab.config["keep_logs"] = "250kB"
    for _ in range(3):
        ran = lab.gate("main", "--rerun")
    assert sorted(path.parts[-5] for path in lab.folder.glob(".train/runs/*/box/attempts/*/job.log")) == ["2", "3"]
    assert len(ran.gate("box", "box")["other_attempts"]) == 2


def test_a_long_log_keeps_its_two_ends(tmp_path):
    kept = log.Log(tmp_path / "log", {})
    for block in (b"first\n", *[b"." * 999_999 + b"\n"] * 70, b"last\n"):
        kept.write(block)
    kept.close()
    text = (tmp_path / "log").read_bytes()
    assert (text[:6], text[-5:], b"scanned but not kept" in text) == (b"first\n", b"last\n", True)
    assert len(text) < log.MAX_LOG_BYTES


def test_a_secret_in_a_tests_name_is_stored_nowhere(lab):
    secret = "hub-key-0123456789"
    (lab.folder / "key").write_text(secret)
    report = f'echo "{junit(failed=["$HUB_API_KEY"]).replace(chr(34), chr(39))}" >$TRAIN_OUT/junit.xml'
    plain_targets(lab, box={"run": report, "setup": 'export HUB_API_KEY=$(cat "$LAB/key")'})
    assert redact(b"GET /x?key=a%2Fb%2Bc%3D0123456789", {"HUB_API_KEY": "a/b+c=0123456789"}) == b"GET /x?key=[redacted]"
    ran = lab.train("gate", "main", expect=1)
    assert "1 of 1 tests failed" in ran.out
    stored = [path.read_bytes() for path in (lab.folder / ".train").rglob("*") if path.is_file()]
    assert not any(secret.encode() in content for content in [*stored, ran.out.encode(), ran.err.encode()])


def test_a_colleagues_session_in_a_tmux_server_that_a_job_started_lives(lab, tmp_path_factory):
    tmux = ["tmux", "-S", str(tmp_path_factory.mktemp("tmux") / "s")]
    plain_targets(lab, box={"run": f"{shlex.join(tmux)} new-session -d -s job 'sleep 600'; {gated('job')}"})
    running = lab.spawn("gate", "main")
    wait_for(lambda: starts(lab, "job"))
    lab.callback(subprocess.run, [*tmux, "kill-server"], check=False)
    subprocess.run([*tmux, "new-session", "-d", "-s", "colleague", "sleep 600"], check=True)
    (lab.folder / "job.go").touch()
    lab.finish(running, 0)
    sessions = subprocess.run([*tmux, "list-sessions", "-F", "#S"], capture_output=True, text=True)
    assert "colleague" in sessions.stdout.split()
