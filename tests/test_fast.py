"""`--fast` on the demo, where main builds on sparky. tests/heavy/test_bfcl_gates.py has it on BFCL's real data."""

import pytest

from orchestrator.commands.demo.project import RMS_NORM
from tests.rigs.lab import GOOD, Lab, commit, git, squash, wait_for

SAME, ROUNDING, FORGETFUL, SLOW = "301", "302", "303", "304"
LONG_JOBS = ("bfcl-paired", "agentic-webserver-10")
PHRASES, SERVE = "spark/phrases.py", "spark/serve.py"


def edited(lab, path, old, new):
    text = git(lab.engine, "show", f"main:{path}") + "\n"
    assert old in text
    return {path: text.replace(old, new)}


@pytest.fixture
def lab(tmp_path):
    """BFCL cannot be fetched here, so a gate that asks for it gives no answer."""
    with Lab(tmp_path / "lab", screened=True) as lab:
        lab.env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
        lab.pull_request(SAME, edited(lab, SERVE, "Draining requests", "Draining"))
        lab.pull_request(ROUNDING, edited(lab, RMS_NORM, "1e-6f", "1e-5f"))
        lab.pull_request(FORGETFUL, edited(lab, PHRASES, r"Fact \d: .*", "List the three"))
        lab.pull_request(SLOW, edited(lab, SERVE, "SECONDS_PER_TOKEN = 0.01", "SECONDS_PER_TOKEN = 0.03"))
        yield lab


def with_a_made_up_draw(lab):
    lab.job("bfcl-paired", kind="atlas", benchmark="bfcl-subset", typical="4h", expect={"samples": {"equals": 995}})


def long_jobs_run(lab):
    return sorted({line["benchmark"] for line in lab.ledger("benchmark-start")})


def statuses(ran, target="sparky"):
    return {gate["job"]: gate["status"] for gate in ran.target(target)["gates"]}


def line_with(text, start):
    return next(line for line in text.splitlines() if start in line)


def test_identical_outputs_pass_with_no_long_job_and_no_download(lab, tmp_path):
    lab.only("sparky")
    plan = lab.train("plan", SAME, "--fast").out
    for job in LONG_JOBS:
        assert "only if the screen finds a difference" in line_with(plan, f"| {job} |")
    assert "only if" not in line_with(plan, "| screen |") + lab.train("plan", SAME).out

    first = lab.gate(SAME, "--fast")
    assert list(statuses(first).items()) == [
        ("screen", "pass"),
        ("speed", "pass"),
        *((j, "skipped") for j in LONG_JOBS),
    ]
    screen = first.gate("sparky", "screen")
    assert (screen["identical"], screen["reference"]["spec"], screen["score"]) == (True, "main", "46 sound")
    assert len(lab.ledger("serve-start")) == 4

    comment = lab.train("report").out
    assert comment.startswith("## ✅ PASS (fast)") and "outputs are identical" in line_with(comment, "**Why:**")
    ruled_out, left_open = line_with(comment, "**Ruled out:**"), line_with(comment, "**Not ruled out:**")
    assert "any change in the 46 replies of screen" in ruled_out
    assert "a loss of more than 60,000 in ttft_ms_short" in ruled_out and "tok_s" not in ruled_out
    assert "any loss in prefill_tok_s_medium" in left_open
    assert "a failure of bfcl-st995 or agentic-webserver, which did not run" in left_open

    builds = len(lab.ledger("build-start"))
    again = lab.gate(SAME, "--fast")
    assert [again.gate("sparky", job)["reused"] for job in ("screen", "speed")] == [True, True]
    assert (len(lab.ledger("build-start")), len(lab.ledger("serve-start"))) == (builds, 4)

    lab.pull_request(305, edited(lab, SERVE, "Shutdown complete", "Shut down"))
    assert lab.gate("305", "--fast").gate("sparky", "screen")["identical"] is True
    assert len(lab.ledger("serve-start")) == 6, "the base's results were stored"
    assert long_jobs_run(lab) == [] and not (tmp_path / "cache/train").exists()


def test_an_amd_only_change_that_alters_no_output_is_spared(lab):
    lab.only("strix", jobs=["screen", "bfcl-st995"])
    ran = lab.gate(f"{GOOD}+212", "--against", GOOD, "--fast")
    assert (ran.gate(job="screen")["identical"], long_jobs_run(lab)) == (True, [])


def test_a_difference_climbs_to_the_draw_and_to_ten_iterations(lab):
    with_a_made_up_draw(lab)
    lab.only("sparky")["gates"][-1]["expect"] = {"webserver_ok": {"min": 48}}
    ran = lab.gate(ROUNDING, "--fast")
    assert ran.gate("sparky", "screen")["identical"] is False
    assert statuses(ran) == dict.fromkeys(("screen", "speed", *LONG_JOBS), "pass")
    assert ran.gate("sparky", "agentic-webserver-10")["metrics"]["webserver_ok"] == 10
    comment = lab.train("report").out
    assert "only the log-probabilities differ" in comment
    assert "any change" not in line_with(comment, "**Ruled out:**")

    bad = lab.gate("210", "--fast", expect=1)
    assert (bad.json["blame"], bad.gate("sparky", "screen")["status"]) == ("stack", "pass")
    assert "overall_accuracy is 84.02, under its minimum of 86.4" in bad.json["reason"]


def test_ten_iterations_keep_their_own_floors(lab):
    lab.only("sparky", jobs=["screen", "speed", "agentic-webserver"])["gates"][-1]["expect"] = {
        "webserver_ok": {"min": 48}
    }
    lab.pull_request(305, edited(lab, "spark/agentic.py", "number <= able", "number > 1"))
    assert (
        "webserver_ok is 9, under its minimum of 10" in lab.gate(f"{ROUNDING}+305", "--fast", expect=1).json["reason"]
    )


def test_a_draw_that_cannot_be_fetched_says_so(lab):
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    ran = lab.gate(ROUNDING, "--fast", expect=3)
    assert ran.json["reason"].startswith("sparky bfcl-paired: it cannot be sent") and "pip" in ran.json["reason"]


@pytest.mark.parametrize("flags", [["--fast"], []], ids=["fast", "full"])
def test_a_failed_screen_runs_no_long_job(lab, flags):
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    ran = lab.gate(FORGETFUL, *flags, expect=1)
    assert ran.json["reason"].startswith("sparky fails screen: 3 replies that were sound")
    assert (ran.json["blame"], ran.json["fast"], long_jobs_run(lab)) == ("stack", [], [])


@pytest.mark.parametrize(("stack", "code", "long_jobs"), [(FORGETFUL, 1, []), (SAME, 0, ["bfcl-subset"])])
def test_a_box_holds_the_screen_against_a_new_control_with_no_controller(lab, stack, code, long_jobs):
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    lab.gate(stack, "--detach")
    wait_for(lambda: all((run / "end.json").exists() for run in lab.folder.glob("boxes/sparky/runs/train-*")), 200)
    assert long_jobs_run(lab) == long_jobs
    lab.train("resume", expect=code)


@pytest.mark.parametrize("flags", [["--fast"], []], ids=["fast", "full"])
def test_a_failed_speed_runs_no_long_job(lab, flags):
    # Two replies at 30 ms a token cannot reach this, however quiet the machine is.
    lab.only("sparky")["gates"][1]["expect"] = {"decode_tok_s_load": {"min": 67}}
    assert lab.gate(SLOW, *flags, expect=1).json["reason"].startswith("sparky fails speed")
    assert long_jobs_run(lab) == []


def test_an_engine_that_does_not_repeat_itself_climbs(lab):
    with_a_made_up_draw(lab)
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    commit(
        lab.engine,
        "main",
        edited(lab, SERVE, '"temperature") else None', '"temperature") else time.time_ns()'),
        "refs/heads/main",
    )
    ran = lab.gate(SAME, "--fast")
    screen = ran.gate("sparky", "screen")
    assert screen["identical"] is None and "does not repeat itself" in " ".join(screen["notes"])
    assert statuses(ran) == {"screen": "pass", "bfcl-paired": "pass"}


def test_a_bare_base_is_never_spared(lab):
    with_a_made_up_draw(lab)
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    lab.gate("main", "--fast")
    squash(lab.engine, SAME)
    ran = lab.gate("main", "--fast")
    assert ran.gate("sparky", "screen")["identical"] is True
    assert (statuses(ran)["bfcl-paired"], len(lab.ledger("benchmark-start"))) == ("pass", 2)


def test_a_stack_on_a_broken_base_is_never_spared(lab):
    with_a_made_up_draw(lab)
    lab.only("strix", jobs=["screen", "bfcl-st995"])
    assert statuses(lab.gate(GOOD, "--fast"), "strix") == {"screen": "pass", "bfcl-paired": "pass"}
    ran = lab.gate(f"{GOOD}+212", "--fast")
    screen, draw = ran.gate(job="screen"), ran.gate(job="bfcl-paired")
    assert (screen["identical"], screen["reference"]["spec"]) == (True, GOOD)
    assert (draw["status"], draw["reused"]) == ("pass", False)


def test_identity_with_a_base_under_its_floor_spares_nothing(lab):
    with_a_made_up_draw(lab)
    lab.only("sparky", jobs=["screen", "bfcl-st995"])
    squash(lab.engine, 210)
    lab.gate("main", "--fast", expect=1)
    assert lab.gate(SAME, "--fast", expect=1).json["blame"] == "base"


def test_box_trouble_before_an_early_control_ends_the_gate(lab):
    lab.only("sparky", jobs=["screen", "bfcl-st995"])["needs"] = {"disk": "9999TB"}
    assert lab.gate(SAME, expect=3).json["blame"] == "box"


def test_a_box_that_breaks_while_the_control_runs_blames_no_pr(lab):
    target = lab.only("sparky", jobs=["screen", "bfcl-st995"])
    target["build"]["run"] = f'echo >>{lab.folder}/builds; [ "$(wc -l <{lab.folder}/builds)" -lt 3 ]; ./build.py'
    assert lab.gate(SAME, expect=3).json["blame"] == "box"


def test_a_stored_failure_of_the_full_job_fails_the_fast_gate(lab):
    lab.only("sparky", jobs=["screen", "speed", "agentic-webserver"])
    lab.pull_request(305, edited(lab, "spark/agentic.py", "number <= able", "number <= 45"))
    for flags in ([], ["--fast"]):
        ran = lab.gate("305", *flags, expect=1)
        assert "webserver_ok is 45" in ran.json["reason"]
    assert ran.gate("sparky", "agentic-webserver")["reused"]
