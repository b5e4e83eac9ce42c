"""`command` and `parity` jobs, and which gates run after a failure."""

from tests.rigs.lab import GOOD, wait_for

JUNIT = '<testsuite><testcase name="adds"/><testcase classname="gemm" name="rounds"><failure/></testcase></testsuite>'


def test_a_command_is_judged_by_its_exit_code_metrics_and_tests(lab):
    jobs = {
        "good": {"run": """echo '{"tps": 41.5}' > "$TRAIN_OUT/metrics.json"; echo kept > "$TRAIN_OUT/note.txt" """},
        "slow": {"run": """echo '{"tps": 9}' > "$TRAIN_OUT/metrics.json" """},
        "nan": {"run": """echo '{"tps": NaN}' > "$TRAIN_OUT/metrics.json" """},
        "piped": {"run": "false | cat\ntrue", "expect": {}},
        "tests": {"run": f"""echo '{JUNIT}' > "$TRAIN_OUT/junit.xml" """, "expect": {}},
    }
    for name, job in jobs.items():
        lab.job(name, **{"kind": "command", "expect": {"tps": {"min": 40}}} | job)
    lab.only("strix")["gates"] = [{"job": name} for name in jobs]

    ran = lab.gate(GOOD, "--keep-going", expect=1)
    assert [(gate["status"], gate["reason"]) for gate in ran.target()["gates"]] == [
        ("pass", ""),
        ("fail", "tps is 9, under its minimum of 40"),
        ("fail", "tps is missing or not a finite number"),
        ("fail", "the job exited with 1"),
        ("fail", "1 of 2 tests failed, first gemm::rounds"),
    ]
    assert (lab.folder / ".train" / ran.gate(job="good")["files"] / "out/note.txt").read_text() == "kept\n"
    assert "- `gemm::rounds`" in lab.train("report", expect=1).out

    # What failed before goes first now, and its failure skips the rest.
    again = lab.gate(GOOD, "--rerun", expect=1)
    assert sorted(gate["status"] for gate in again.target()["gates"]).count("fail") == 1


def test_a_parity_mismatch_names_the_case_and_both_targets(lab):
    (lab.folder / "jobs").mkdir()
    (lab.folder / "jobs/cases.sh").write_text('echo tie 0x4B81\necho "zero ${ZERO:-0x8000}"\n')
    lab.job("bits", kind="parity", files=["cases.sh"], run='bash "$TRAIN_JOB/cases.sh"')
    lab.only("sparky", "strix")
    for target in lab.config["targets"].values():
        target["gates"] = [{"job": "bits"}]
    lab.gate(GOOD)
    assert "no other target gave" in lab.gate(GOOD, "-t", "strix", expect=3).json["reason"]

    lab.config["targets"]["strix"]["env"]["ZERO"] = "0x0000"
    assert "zero is 0x8000 on sparky, against 0x0000 on strix" in lab.gate(GOOD, expect=1).json["reason"]

    lab.job("bits", kind="parity", files=["cases.sh"], run='bash "$TRAIN_JOB/cases.sh"', cases={"zero": "0x8000"})
    ran = lab.gate(GOOD, expect=1)
    assert ran.gate("sparky", "bits")["status"] == "pass"
    assert (
        ran.gate("strix", "bits")["reason"] == "zero is 0x0000 on strix, against 0x8000 on sparky and 0x8000 expected"
    )


def test_a_broken_required_build_stops_a_workload_on_another_box(lab):
    lab.only("sparky", "strix", jobs=["bfcl-st995"])
    never, release = lab.folder / "never", lab.folder / "release"
    lab.knobs(
        sparky={"fault": "block", "at_sample": 5, "until": str(never)},
        strix={"build_fault": "block", "until": str(release)},
    )
    running = lab.spawn("gate", f"{GOOD}+214", "--json")
    wait_for(never.with_suffix(".waiting").exists)
    release.touch()
    ran = lab.finish(running, expect=1)
    assert (ran.gate("sparky")["status"], ran.gate("sparky")["reason"]) == ("skipped", "strix does not build")
    assert ran.target()["build"]["diagnostics"][0]["pr"] == 214
    assert lab.strays() == []
