"""Blame follows the control, not a pattern in a log."""

import shutil
import socket
import sys

import pytest

from tests.rigs.boxes import gated, plain_targets, starts
from tests.rigs.lab import GOOD, wait_for
from tests.rigs.tiny import COPY, blame, building, junit, land, scoring

MAIN = "int main(void) { return 0; }\n"


def with_library(lab):
    building(lab, {"a.c": f"#include <library.h>\n{MAIN}"}, 'cc -I "$LAB/include" a.c')
    (lab.folder / "include").mkdir()
    header = lab.folder / "include/library.h"
    header.touch()
    return header


def test_a_header_that_leaves_the_box_blames_no_pr(lab):
    header = with_library(lab)
    lab.gate("main")
    lab.pull_request(1, {"b.c": ""})
    header.unlink()
    ran = lab.gate("1", expect=3)
    assert (ran.json["blame"], ran.target("box")["build"]["diagnostics"]) == ("box", [])
    assert "No PR is blamed" in lab.train("pick", "1", expect=3).err
    land(lab, {"c.c": ""})
    lab.config["targets"]["box"]["build"]["keep"] = ["build"]
    assert blame(lab, "1", expect=3) == "box"

    header.touch()
    lab.gate("1")
    assert lab.train("pick", "1", "--rerun", "--json").json["dropped"] == []


def test_a_header_of_the_box_that_clashes_with_the_tree_blames_no_pr(lab):
    header = with_library(lab)
    lab.gate("main")
    lab.pull_request(1, {"b.c": ""})
    header.write_text(MAIN)
    assert blame(lab, "1", expect=3) == "box"
    header.write_text("")
    lab.gate("1")


def test_a_failure_is_not_reused_once_something_has_been_installed(lab):
    scoring(lab, {}, "[ ! -e code.c ] || [ -e $LAB/bin/new ]", setup='PATH="$PATH:$LAB/bin"')
    (lab.folder / "bin").mkdir()
    lab.pull_request(1, {"code.c": ""})
    assert [lab.gate("1", expect=1).gate("box", "box")["reused"] for _ in range(2)] == [False, True]
    (lab.folder / "bin/new").touch()
    lab.gate("1")


def test_a_pr_passes_once_the_header_that_it_needs_is_installed(lab):
    header = with_library(lab)
    lab.pull_request(1, {"a.c": f"#include <other.h>\n{MAIN}"})
    assert blame(lab, "1", expect=1) == "stack"
    header.with_name("other.h").touch()
    lab.gate("1")


@pytest.mark.parametrize("lacks", ["tool", "port"])
def test_tests_that_lack_a_tool_or_a_port_pass_after_the_repair(lab, lacks):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        bind = f"{sys.executable} -c 'import socket; socket.create_server((\"127.0.0.1\", {holder.getsockname()[1]}))'"
        scoring(lab, {}, 'PATH="$PATH:$LAB/bin" make test')
        land(lab, {"Makefile": f"test:\n\t{'rare-tool' if lacks == 'tool' else bind}\n"})
        lab.pull_request(1, {"code.c": ""})
        assert blame(lab, "1", expect=3) == "box"
    (lab.folder / "bin").mkdir()
    (lab.folder / "bin/rare-tool").symlink_to(shutil.which("true"))
    lab.gate("1")


def test_a_port_that_is_freed_before_the_control_runs_blames_nobody(lab):
    scoring(lab, {}, 'if mkdir "$LAB/once"; then echo Address already in use; exit 1; fi')
    lab.pull_request(1, {"code.c": ""})
    assert [other["status"] for other in lab.gate("1").gate("box", "box")["other_attempts"]] == ["fail"]


@pytest.mark.parametrize("mishap", ["sleep 600", "kill -SEGV $$", "exit 1"])
def test_a_failure_that_does_not_repeat_blames_nobody_and_does_not_pass(lab, mishap):
    scoring(lab, {}, f'if [ -e code.c ] && mkdir "$LAB/once"; then {mishap}; fi', {"stall": "2s"})
    lab.pull_request(1, {"code.c": ""})
    ran = lab.gate("1", expect=3)
    assert (ran.json["blame"], "did not happen again" in ran.json["reason"]) == (None, True)
    assert not lab.gate("1").gate("box", "box")["reused"]


def test_a_header_that_is_back_before_the_control_builds_blames_nobody(lab):
    header = with_library(lab)
    lab.config["targets"]["box"]["build"]["run"] = f'trap "touch {header}" EXIT; cc -I "$LAB/include" a.c'
    header.unlink()
    lab.pull_request(1, {"b.c": ""})
    assert blame(lab, "1", expect=3) is None
    lab.gate("1")


@pytest.mark.parametrize(("culprit", "code"), [("$LAB/bin/new", 0), ("code.c", 1)])
def test_a_long_control_runs_again_before_blame_once_something_has_been_installed(lab, culprit, code):
    run = f"""{COPY}; if [ -e {culprit} ]; then echo '{{"score": 80}}' >"$TRAIN_OUT/metrics.json"; fi"""
    scoring(lab, run=run, job={"typical": "4h"}, setup='PATH="$PATH:$LAB/bin"')
    (lab.folder / "bin").mkdir()
    lab.gate("main")
    (lab.folder / "bin/new").touch()
    lab.pull_request(1, {"code.c": ""})
    for _ in range(2):
        lab.gate("1", expect=code)
    assert len(starts(lab, "measured")) == 3


def test_a_pr_that_makes_the_compiler_refuse_is_blamed_and_dropped(lab):
    refuse = "echo \"nvcc fatal   : Unsupported gpu architecture 'compute_20'\"; exit 1"
    building(lab, {"arch": "sm_121"}, f'echo $$ >>"$LAB/built"; if grep -q sm_20 arch; then {refuse}; fi')
    lab.config["retries"] = 2
    lab.pull_request(1, {"arch": "sm_20"})
    assert (blame(lab, "1", expect=1), len(starts(lab, "built"))) == ("stack", 3)
    assert [pr["number"] for pr in lab.train("pick", "1+211", "--json").json["dropped"]] == [1]


def test_the_pr_is_named_whoever_wrote_the_line_that_the_compiler_names(lab):
    building(lab, {"a.c": '#include "one.h"\n#include "two.h"\n', "one.h": "", "two.h": "void f() {}\n"}, "cc -c a.c")
    lab.pull_request(1, {"one.h": "void f() {}\n"})
    text = lab.train("gate", "1", expect=1).out
    assert "main builds there, so the fault is in #1" in text
    assert "not by a PR" not in text


def test_a_test_that_fails_on_the_base_too_is_the_bases(lab):
    scoring(lab, {}, 'cp junit.xml "$TRAIN_OUT"')
    land(lab, {"junit.xml": junit("a", failed="b")})
    lab.pull_request(1, {"code.c": ""})
    lab.pull_request(2, {"junit.xml": junit(failed="ab")})
    for stack in ("1", "main", "211"):
        ran = lab.gate(stack, expect=1)
        assert (ran.json["blame"], "--rerun` tries again" in ran.json["reason"]) == ("base", True)
    assert "the base, main, fails that job there, so no PR is to blame" in ran.json["reason"]
    assert blame(lab, "2", expect=1) == "stack"


def test_a_recorded_failure_is_not_retried_whatever_the_log_says(lab):
    first_try = "if [ -e bad.xml ] && mkdir \"$LAB/once\"; then echo 'line 3: 42 Killed'; cp bad.xml junit.xml; fi"
    scoring(lab, {}, f'{first_try}; cp junit.xml "$TRAIN_OUT"')
    land(lab, {"junit.xml": junit("a")})
    lab.config["retries"] = 2
    lab.pull_request(1, {"bad.xml": junit(failed="a")})
    assert blame(lab, "1", expect=1) == "stack"


@pytest.mark.parametrize(("frozen", "code", "whose"), [('"$LAB/frozen"', 3, "box"), ("code.c", 1, "stack")])
def test_the_control_decides_a_stall(lab, frozen, code, whose):
    scoring(lab, {}, f"if [ -e {frozen} ]; then sleep 600; fi", {"stall": "1s"})
    lab.gate("main")
    (lab.folder / "frozen").touch()
    lab.pull_request(1, {"code.c": ""})
    assert blame(lab, "1", expect=code) == whose


def test_a_parity_mismatch_that_the_base_has_too_is_the_bases(lab):
    plain_targets(lab, one={}, other={})
    lab.job("bits", kind="parity", run="cat $TRAIN_TARGET.txt")
    for target in lab.config["targets"].values():
        target["gates"] = [{"job": "bits"}]
    land(lab, {"one.txt": "a 1\nb 1\n", "other.txt": "a 2\nb 1\n"})
    lab.pull_request(1, {"code.c": ""})
    lab.pull_request(2, {"other.txt": "a 2\nb 2\n"})
    assert [blame(lab, number, expect=1) for number in (1, 2)] == ["base", "stack"]

    lab.job("bits", kind="parity", run="cat $TRAIN_TARGET.txt", cases={"a": 1})
    assert "must agree with those of other" in lab.gate("2", "-t", "one", expect=3).json["reason"]


def test_the_default_gate_is_the_users_own(lab):
    scoring(lab, {}, f"if [ -e code.c ]; then {gated('job')}; exit 1; fi")
    lab.config["cron"] = {"stacks": ["main"]}
    lab.pull_request(1, {"code.c": ""})
    lab.gate("1", "--detach")
    (lab.folder / "job.go").touch()
    lab.train("cron")
    lab.env["LOGNAME"] = "a-colleague"
    assert "You have started no gate" in lab.train("cancel", expect=2).err
    lab.gate("211")
    del lab.env["LOGNAME"]
    assert lab.train("resume", "--json", expect=1).json["id"] == 1


@pytest.mark.parametrize(("command", "code"), [("resume", 1), ("cancel", 0)])
def test_a_deleted_mirror_costs_no_verdict(lab, command, code):
    building(lab, {"a.c": MAIN}, f"{gated('build')}; cc a.c")
    lab.pull_request(204, {"a.c": "int main( {\n"})
    lab.gate(GOOD, "--detach")
    shutil.rmtree(lab.folder / ".train/mirror.git")
    (lab.folder / "build.go").touch()
    wait_for(lambda: list(lab.folder.glob("boxes/*/runs/*/end.json")))
    build = lab.train(command, "--json", expect=code).target("box")["build"]
    assert "the build exited with 1" in build["reason"]
    assert [error["pr"] for error in build["diagnostics"][:1]] == ([204] if command == "resume" else [])


@pytest.mark.parametrize("typical", ["1m", "4h"])
def test_a_score_from_a_bad_hour_that_a_cancel_left_in_doubt_blames_nobody(lab, typical):
    bad = '[ -e "$LAB/bin/bad" ]'
    run = f"""if {bad} && [ ! -e code.c ]; then touch "$LAB/waiting"; sleep 600; fi
    {COPY}; if {bad}; then echo '{{"score": 75}}' >"$TRAIN_OUT/metrics.json"; fi"""
    scoring(lab, run=run, job={"typical": typical}, setup='PATH="$PATH:$LAB/bin"')
    (lab.folder / "bin").mkdir()
    lab.gate("main")
    lab.pull_request(1, {"code.c": ""})
    (lab.folder / "bin/bad").touch()
    controller = lab.spawn("gate", "1")
    wait_for((lab.folder / "waiting").exists)
    lab.train("cancel", "2")
    lab.finish(controller, 3)
    (lab.folder / "bin/bad").unlink()
    lab.gate("1")
