"""An error that a server logs as it starts is the stack's fault only if the control does not log it too."""

import json

import pytest

from tests.rigs.serving import SCRIPTED
from tests.rigs.tiny import land, scoring

OPTIONAL = "(APIServer pid=PID) ERROR 03-02 10:00:01 [config.py:29] Failed to import an optional module"
NEW = "(APIServer pid=PID) ERROR 03-02 10:00:01 [loader.py:7] A kernel is missing"


def starting_with(*lines):
    return {"script.json": json.dumps({"start": lines})}


def serving(lab, job=None):
    """The box's file `extra` is logged too, whatever the tree."""
    (lab.folder / "extra").touch()
    lab.config["profiles"] = {"p": {"model": "m", "serve": f'cat "$LAB/extra"; {SCRIPTED} script.json'}}
    scoring(lab, expect={"score": {"min": 70}}, job=job, profile="p")
    land(lab, starting_with(OPTIONAL))


@pytest.mark.parametrize("typical", ["1m", "4h"])
def test_only_an_error_that_the_base_lacks_fails_the_stack(lab, typical):
    serving(lab, {"typical": typical})
    lab.pull_request(1, starting_with(OPTIONAL, NEW))
    ran = lab.gate("main+1", expect=1)
    assert ran.json["blame"] == "stack"
    assert ran.gate("box", "box")["reason"].endswith("A kernel is missing")

    # The base's stored result lacks this one, and so must not be what blames.
    (lab.folder / "extra").write_text("ERROR a library on the box has changed\n")
    lab.pull_request(2, {"other": "change"})
    assert "as its control does" in lab.gate("main+2").gate("box", "box")["notes"][-1]


def test_a_base_that_begins_to_log_an_error_has_fallen(lab):
    serving(lab)
    assert "with no control to compare" in lab.gate("main").gate("box", "box")["notes"][-1]
    (lab.folder / "extra").write_text("ERROR a library on the box has changed\n")
    lab.gate("main", "--rerun")
    land(lab, starting_with(OPTIONAL, NEW))
    assert lab.gate("main", expect=1).json["blame"] == "base"
    lab.train("accept", "--why", "it is harmless")
    lab.gate("main")


def test_a_stack_whose_error_no_control_can_explain_does_not_pass(lab):
    serving(lab)
    lab.config["targets"]["box"]["build"] = {"run": "test -e mended"}
    lab.pull_request(1, {"mended": ""})
    assert "list it under `faults.allow`" in lab.gate("main+1", expect=3).json["reason"]


@pytest.mark.parametrize(("hangs", "code", "blame"), [("[ -e bad ]", 1, "stack"), ('mkdir "$LAB/once"', 3, None)])
def test_a_hang_blames_a_pr_only_if_it_repeats_and_is_never_retried_into_a_pass(lab, hangs, code, blame):
    serving(lab)
    lab.config["retries"] = 2
    (profile,) = (lab.config["profiles"][gate["profile"]] for gate in lab.config["targets"]["box"]["gates"])
    profile["serve"] = f"if {hangs}; then echo 'HW Exception by GPU node-1 reason :GPU Hang'; fi; {profile['serve']}"
    lab.pull_request(1, {"bad": ""})
    ran = lab.gate("main+1", expect=code)
    assert (ran.json["blame"], "the GPU hung" in ran.json["reason"]) == (blame, True)
