"""A line that fails, fails its script; conditions and guards keep their meaning."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.plan.shell_lines import strict
from tests.rigs.tiny import blame, building, scoring


def run(script):
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", strict(script)], capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    "line",
    [
        "false && true",
        "true && false && true",
        "true && \\\n  false &&\n  true",
        "false 2>&1 | cat && true",
        "for x in 1 2; do false && true; echo no; done",
        "if true; then false && true; fi",
        "(false && true; echo no)",
        "f() { false && true; echo no; }; f",
        "! true",
        "(false; echo no) && echo no",
        "f() { false; echo no; }; f && echo no",
        "for x in 1 2; do false; echo no; done && echo no",
        "for t in false; do $t && echo no; done",
        "cat >/dev/null <<END && false && true\ntext\nEND",
    ],
)
def test_these_fail(line):
    assert run(f"{line}\necho no") == (1, "")


@pytest.mark.parametrize(
    "line",
    [
        "[ -d /absent ] && echo no",
        "[[ a = b ]] && echo no",
        "test -f /absent && echo no",
        "command -v absent && echo no",
        "echo a | grep -q b && echo no",
        "false && echo no || true",
        "if false && true; then echo no; fi",
        "while false && true; do echo no; done",
        "for x in 1 2; do false && break; done",
        "cat >/dev/null <<END\nfalse && true\nEND",
        ": 'false && true' # false && true",
        "set +e\nfalse && true",
        "false && true &",
        "absent --version >/dev/null 2>&1 && echo no",
        "false && export CC='ccache cc'",
        "verbose=false; $verbose && echo no",
        "set +e; f() { false && echo no; ran=1; }; f; [ $ran ] || exit",
        "f() { false && true; }; if f; then echo no; fi",
    ],
)
def test_these_keep_their_meaning(line):
    assert run(f"{line}\necho yes") == (0, "yes\n")


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.lists(st.sampled_from(["true", "true", "false", "echo é | cat"]), min_size=1, max_size=3), min_size=1)
)
def test_a_script_of_chains_fails_exactly_when_a_command_does(lines):
    code, _ = run("\n".join(" && ".join(line) for line in lines))
    assert bool(code) == any("false" in line for line in lines)


@pytest.mark.parametrize("where", ["build", "job"])
def test_a_gate_sees_a_compile_that_fails_in_a_chain(lab, where):
    script, files = "cc t.c -o t && ./t\necho done", {"t.c": "int main(void) { return 0; }"}
    building(lab, files, script)
    if where == "job":
        scoring(lab, {}, script)
    lab.pull_request(1, {"t.c": "not C"})
    assert blame(lab, "1", expect=1) == "stack"
