"""examples/llama-cpp, by the commands in its README: llama.cpp is built from source and serves a real model."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.lab import Ran, git
from tests.rigs.tools import program

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
README = (ROOT / "examples/llama-cpp/README.md").read_text()
TRAIN = [sys.executable, "-m", "orchestrator"]


def run(command, cwd, expect=0):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == expect, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def prepare(folder):
    script = re.search(r"(?m)^\$ python3 (\S+) (\S+)\n\$ cd \2$", README)[1]
    run([sys.executable, script, folder], ROOT)
    return folder


@pytest.fixture
def folder(tmp_path):
    for name in ("c++", "cmake", "ninja", "ccache"):
        program(name)
    made = prepare(tmp_path / "my llama é")
    yield made
    # A gate outlives a test that timed out.
    subprocess.run([*TRAIN, "cancel"], cwd=made, capture_output=True)


# With an empty ccache, the first build takes most of pytest's usual limit on a busy machine.
@pytest.mark.timeout(1500)
def test_each_command_gives_the_verdict_that_the_readme_says(folder, tmp_path):
    run([sys.executable, "-c", re.search(r"(?s)```python\n(.*?)```", README)[1]], folder)
    gates = {}
    for command, exits in re.findall(r"(?m)^\$ train (.*?)(?:  # exits (\d))?$", README):
        args, code = shlex.split(command), int(exits or 0)
        out = run([*TRAIN, *args, "--json"], folder, code)
        if args[0] == "gate":
            gates[args[1]] = Ran(code, out, "")

    base, harmless, parser = (gates[stack].gate("cpu", "bfcl-short") for stack in ("main", "main+1", "main+2"))
    assert base["metrics"]["samples"] == 29
    assert (harmless["reused"], harmless["metrics"]) == (False, base["metrics"])
    assert sum(len(subset["lost"]) for subset in parser["flipped"].values()) >= 4
    error = gates["main+4"].target("cpu")["build"]["diagnostics"][0]
    assert (error["file"], error["pr"]) == ("common/chat-peg-parser.cpp", 4)

    # ccache serves another folder too: seconds, where a whole build takes minutes.
    again = run([*TRAIN, "gate", "main+1", "--build-only", "--json"], prepare(tmp_path / "second"))
    assert Ran(0, again, "").target("cpu")["build"]["seconds"] < 60


def test_every_folder_gets_the_same_commits(folder, tmp_path):
    refs = git(folder / "llama.cpp", "show-ref")
    assert "refs/pull/1/head" in refs
    assert git(prepare(tmp_path / "second") / "llama.cpp", "show-ref") == refs


def test_an_edit_that_does_not_match_once_makes_no_pr(folder):
    for old in ("no such text", "llama"):
        code = f"import pull_requests as p; p.add_pull_request('llama.cpp', 9, 'Bad', [('README.md', {old!r}, '')])"
        done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)
        assert f"README.md must hold {old!r} once" in done.stderr
    assert "refs/pull/9/" not in git(folder / "llama.cpp", "show-ref")
