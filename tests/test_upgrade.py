"""Release 0.1.0 itself, taken from git history, writes a state folder and leaves runs on a box for today's train."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rigs.lab import GOOD, wait_for
from tests.rigs.tiny import COPY, land, scoring

RELEASE = "03ed45d"
ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy has no git history, and so no {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@contextlib.contextmanager
def running(release, lab):
    lab.env["PYTHONPATH"] = str(release)
    yield
    del lab.env["PYTHONPATH"]


def differences(old, new, place=""):
    """Whatever `old` holds and `new` does not. A later release may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in differences(old[key], new.get(key, "absent"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for pair in zip(old, new, strict=True) for found in differences(*pair, f"{place}[]")]
    if place == ".reason" and new.startswith(old):
        return []
    return [] if (type(old), old) == (type(new), new) else [(place, old, new)]


def test_its_gates_report_the_same_and_their_workloads_are_reused(release, lab):
    lab.only("sparky", "strix")
    with running(release, lab):
        lab.gate("main+197", "--build-only", expect=1)
        lab.gate(GOOD)
        lab.gate(f"{GOOD}+215", "--against", GOOD)
        lab.gate(f"{GOOD}+216", "--against", GOOD, expect=1)
        lab.gate("204+213", expect=1)
        commands = [("report", number) for number in range(1, 6)] + [("history",), ("compare", "gate:2", "gate:4")]
        before = [lab.train(*command, "--json", expect=None) for command in commands]

    for command, old in zip(commands, before, strict=True):
        assert differences(old.json, lab.train(*command, "--json", expect=old.code).json) == []
    workloads = len(lab.ledger("benchmark-start"))
    docs_only = lab.gate(f"{GOOD}+211")
    assert {gate["reused_from"]["gate"] for target in docs_only.json["targets"] for gate in target["gates"]} == {2}
    assert lab.gate(f"{GOOD}+215", "--against", GOOD).gate()["reference"]["score"] == "84.42 / 75.22"
    assert len(lab.ledger("benchmark-start")) == workloads


@pytest.mark.parametrize("killed", [False, True], ids=["alive", "killed"])
def test_a_run_that_it_left_on_a_box_is_collected(release, lab, killed):
    lab.only("strix", jobs=["bfcl-st995"])
    go_on = lab.folder / "go-on"
    lab.knobs(strix={"fault": "block", "at_sample": 5, "until": str(go_on)})
    with running(release, lab):
        lab.gate(GOOD, "--detach")
    wait_for(go_on.with_suffix(".waiting").exists)
    while killed and (strays := lab.strays()):
        for pid in strays:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    assert lab.train("status", "--json", expect=3).json["lost"] == killed
    go_on.touch()
    assert lab.train("resume", "--json").gate()["score"] == "84.42 / 75.22"
    assert len(lab.ledger("benchmark-start")) == 1 + killed


def test_a_run_that_it_could_not_send_is_sent(release, lab):
    strix = lab.only("strix", jobs=["bfcl-st995"])
    python = lab.folder / "python"
    strix["python"] = str(python)
    with running(release, lab):
        lab.gate(GOOD, expect=3)
    python.symlink_to(os.path.realpath("/proc/self/exe"))
    assert lab.train("resume", "--json").gate()["score"] == "84.42 / 75.22"


def test_its_result_does_not_vouch_for_a_change_to_a_file_that_the_job_names(release, lab):
    scoring(lab, run=COPY.replace("m.json", "docs/m.json", 1))
    land(lab, {"docs/m.json": '{"score": 84}'})
    with running(release, lab):
        lab.gate("main")
    lab.pull_request(1, {"docs/m.json": '{"score": 5}'})
    assert lab.gate("211").gate("box", "box")["reused"]
    lab.gate("1", expect=1)
