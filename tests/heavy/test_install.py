"""Installed outside the checkout, train has all that it ships with. pip needs a package index."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.lab import git

pytestmark = pytest.mark.heavy
ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree as it is now, committed or not."""
    copy = tmp_path / "source"
    for name in git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]:
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name, follow_symlinks=False)
    git(copy, "init", "-q")
    git(copy, "add", "-A")
    git(copy, "commit", "-qm", "The working tree")
    return copy


@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_the_demo_runs(tmp_path, source, route):
    run(sys.executable, "-m", "venv", "my venv", cwd=tmp_path)
    python, train = tmp_path / "my venv/bin/python", tmp_path / "my venv/bin/train"
    package = f"git+{source.as_uri()}"
    if route != "git":
        run(python, "-m", "pip", "install", "build", cwd=tmp_path)
        run(python, "-m", "build", f"--{route}", "--outdir", "dist", source, cwd=tmp_path)
        (package,) = (tmp_path / "dist").iterdir()
        shutil.rmtree(source)
    run(python, "-m", "pip", "install", "--constraint", ROOT / "constraints.txt", package, cwd=tmp_path)
    shutil.rmtree(source, ignore_errors=True)

    story = run(train, "demo", cwd=tmp_path)
    assert "84.42 / 75.22" in story
    suggested = [line.partition("#")[0].strip() for line in story.splitlines() if line.startswith("    train ")]
    for command in suggested if route == "wheel" else ():
        done = subprocess.run(
            ["bash", "-c", f'"$0"{command.removeprefix("train")}', train],
            cwd=tmp_path / "train-demo",
            capture_output=True,
        )
        breaks = command in ("train gate main+197 --build-only", "train gate main+197+204+213")
        assert done.returncode == breaks or (command.startswith("train pick") and done.returncode == 1), done
    assert len(suggested) > 3

    run(train, "init", "--atlas", "-c", "atlas/targets.yaml", cwd=tmp_path)
    assert (tmp_path / "atlas/targets.yaml").read_text() == (ROOT / "targets.yaml").read_text()
