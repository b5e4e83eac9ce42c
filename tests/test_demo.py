"""`train demo`. tests/heavy/test_install.py runs it from an installed package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.commands.demo import project, story
from orchestrator.config.load import load
from orchestrator.errors import TrainError, UsageError


def test_it_tells_the_story_in_a_new_folder(tmp_path):
    here, home = tmp_path / "my files", tmp_path / "home"
    (here / "train-demo").mkdir(parents=True)
    home.mkdir()
    command = [sys.executable, "-m", "orchestrator", "demo"]
    done = subprocess.run(command, cwd=here, env=os.environ | {"HOME": str(home)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    opening, plan, broken, fixed, reused, caught = done.stdout.split("\n$ train ")
    assert "stand-in" in opening
    assert "__float2bfloat16_rn" in plan and "pdl.cuh" in plan
    assert "strix does not build" in broken
    assert "PASS" in fixed and "84.42 / 75.22" in fixed
    assert "46 sound" in fixed and "tok/s" in fixed and "the outputs differ" in caught
    assert "reused" in reused and ", measured" not in reused
    assert "FAIL" in caught and "81.01 / 71.58" in caught and "cd train-demo-2\n" in caught
    assert [*(here / "train-demo").iterdir(), *home.iterdir()] == []
    targets = load(here / "train-demo-2/targets.yaml").settings.targets.values()
    assert max(target.needs.disk for target in targets) <= 50e6, "it must run on a nearly full disk"


def test_an_unexpected_exit_code_stops_it(tmp_path):
    project.create(tmp_path)
    with pytest.raises(TrainError, match=r"(?s)no PR #999.*should exit with 0"):
        story.play(story.Scene("", "plan main+999", 0), tmp_path)


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "mine").touch()
    for folder in (tmp_path, tmp_path / "mine"):
        with pytest.raises(UsageError, match="in use"):
            story.tell(folder)


def test_a_missing_compiler_is_named_before_anything_is_made(tmp_path, monkeypatch):
    for tool in ("git", "python3", "bash"):
        Path(tmp_path, tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"needs cc on PATH.*apt-get install"):
        story.tell(tmp_path / "demo")
    assert not (tmp_path / "demo").exists()
