"""The real Slurm and cron rigs work, and the crontab entry survives a real cron. Gitea's is in test_forge_gitea.py."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.commands.cron import crontab
from tests.rigs.cron import real_cron
from tests.rigs.daemon import wait_for
from tests.rigs.slurm import real_slurm

pytestmark = pytest.mark.heavy

STAND_IN_PYTHON = f"""#!{sys.executable}
import json, os, shutil, subprocess, sys
left = subprocess.Popen(["sleep", "600"], start_new_session=True)
print(json.dumps({{"argv": sys.argv[1:], "gh": shutil.which("gh"), "env": dict(os.environ), "left": left.pid}}))
"""


def is_running(pid):
    try:
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return False


def test_slurm_runs_queues_and_cancels_and_leaves_no_job(tmp_path):
    pid_file = tmp_path / "pid"
    with real_slurm() as slurm:
        first = slurm.submit("exec sleep 600")
        slurm.wait_for_state(first, "RUNNING")
        second = slurm.submit(f"echo $$ > {pid_file}; exec sleep 600")
        assert slurm.jobs() == {first: "RUNNING", second: "PENDING"}

        slurm.run("scancel", first)
        wait_for("the second job", lambda: pid_file.exists() and pid_file.read_text(), slurm.log)
        assert is_running(int(pid_file.read_text()))
    assert not is_running(int(pid_file.read_text()))


def test_a_real_cron_fires_the_entry_with_awkward_paths_and_leaves_nothing(tmp_path, monkeypatch):
    awkward = tmp_path / 'it\'s 100% "née" $HOME \\\\ \\% #1'
    awkward.mkdir()
    for name in ("python", "gh"):
        (awkward / name).write_text(STAND_IN_PYTHON)
        (awkward / name).chmod(0o755)
    config, log = awkward / "targets.yaml", awkward / "state/cron.log"
    ask_the_machine = [shutil.which("crontab"), "-l"]
    before = subprocess.run(ask_the_machine, capture_output=True).stdout
    monkeypatch.setattr(sys, "executable", str(awkward / "python"))
    monkeypatch.setenv("GH_TOKEN", "not-for-cron")

    with real_cron(tmp_path / "cron", env={"GIVEN": "by the rig"}) as cron:
        monkeypatch.setenv("PATH", f"{awkward}{os.pathsep}{cron.env['PATH']}")
        assert crontab.install(config, log, "* * * * *")
        assert not crontab.install(config, log, "* * * * *")
        assert subprocess.run(ask_the_machine, capture_output=True).stdout == before
        cron.wait_for_tick()
        assert crontab.uninstall(config)
        assert cron.table() == ""
        seen = json.loads(log.read_text().splitlines()[-1])
        assert is_running(seen["left"])

    assert seen["argv"] == ["-m", "orchestrator", "-c", str(config), "cron"]
    assert seen["gh"] == str(awkward / "gh")
    assert (seen["env"]["GIVEN"], seen["env"].get("GH_TOKEN")) == ("by the rig", None)
    wait_for("the job's child to end", lambda: not is_running(seen["left"]), cron.log)
    assert not is_running(cron.pid)
