"""An error that a server logs as it starts is the stack's fault only if the control does not log it too."""

import json

import pytest

from orchestrator.runner.serving.faults import FaultScan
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


def test_cron_does_not_try_a_hang_until_it_passes_and_a_jobs_own_output_can_show_one(lab):
    hang = "echo 'HW Exception by GPU node-1 reason :GPU Hang'; sleep 600"
    scoring(lab, {}, f'if mkdir "$LAB/once"; then {hang}; fi')
    lab.pull_request(1, {"bad": ""})
    lab.config["cron"] = {"stacks": ["main+1"]}
    lab.train("approve", 1)
    assert "incomplete: box box: the GPU hung" in lab.train("cron").out
    assert lab.train("cron").out == ""
    assert not lab.gate("1").gate("box", "box")["reused"]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("id 6f1c2a9e-b01d-4c7f-a3e2-5d4c3b2a1f0e", "id 0a1b2c3d-e4f5-4a6b-8c7d-9e0f1a2b3c4d", True),
        ('[config.py:29]   File "config.py", in load', '[config.py:29]   File "config.py", in load_kernels', True),
        ("failed: status 500", "failed: status 700", False),
    ],
)
def test_which_start_errors_are_the_same(one, other, same):
    scan = FaultScan()
    scan.feed(f"ERROR {one}\nERROR {other}\n".encode())
    assert len(scan.start_errors) == (1 if same else 2)


def test_a_prompt_that_a_verbose_server_quotes_and_a_models_bad_header_are_no_faults():
    scan = FaultScan()
    scan.answered = True
    scan.feed(b"0.01.100.000 D srv log_server_r: request: why had it panicked at an illegal memory access?\n")
    for line in ("Error in chat completion stream generator.", "  parser.process(token)", "HarmonyError: Unexpected"):
        scan.feed(f"ERROR 03-02 10:00:01 [serving.py:1390] {line}\n".encode())
    assert scan.lines == []
    scan.feed(b"ERROR 03-02 10:00:01 [serving.py:1390] KeyError: 'choices'\n")
    assert scan.counts["error"] == 1


def test_a_key_is_not_shown_by_a_traced_setup_or_stop(lab, tmp_path):
    key = "sk-live-9f8e7d6c5b4a3210"
    (tmp_path / "key").write_text(key)
    serving(lab)
    lab.config["profiles"]["p"] |= {"api_key_env": "SERVER_KEY", "stop": 'echo "$SERVER_KEY"'}
    box = lab.config["targets"]["box"]
    for ending, code in (("true", 0), ("false", 3)):
        box["setup"] = f'set -x; export SERVER_KEY="$(cat {tmp_path}/key)"; {ending}'
        lab.gate("main", expect=code)
    assert not [path for path in lab.folder.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
    box["setup"] = f"export SERVER_KEY={key}"
    assert "would be stored" in lab.train("gate", "main", expect=2).err
