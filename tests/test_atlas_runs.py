"""What `spark benchmark run` prints and leaves behind. A script around the stand-in plays each variation."""

import re
import socket

from orchestrator.runner.workloads.atlas import HARNESS_PORT, AtlasWorkload
from tests.rigs.lab import GOOD

SPARK = 'target/release/spark "$@"'
INSTALLS_LATE = f"""
echo 'BFCL (subset) → http://127.0.0.1:1 · a/model'
mkdir -p "$bfcl/venv/bin"
printf '#!/bin/sh\\necho still installing; exit 1\\n' > "$bfcl/venv/bin/python"
chmod +x "$bfcl/venv/bin/python"
sleep 1
printf '#!/bin/sh\\necho No module named soundfile; exit 1\\n' > "$bfcl/venv/bin/python"
echo '  irrelevance · 1/995'
sleep 60
{SPARK}
"""


def gates_of(lab, jobs, expect=0):
    """Run each job, with its `script` in place of the binary and an ATLAS_HOME of its own."""
    target = lab.only("strix")
    target["gates"], lab.config["retries"] = [], 0
    for name, keys in jobs.items():
        script = lab.folder / f"{name}.sh"
        script.write_text(f'#!/bin/sh\nbfcl="$ATLAS_HOME/artifacts/bfcl"\n{keys.pop("script", SPARK)}\n')
        target["build"]["run"] += f"\ninstall '{script}' target/{name}"
        env = {"ATLAS_HOME": str(lab.folder / f"{name}.home"), **keys.pop("env", {})}
        lab.config["profiles"][name] = lab.config["profiles"]["s19"] | {"env": env}
        lab.job(name, kind="atlas", binary=f"target/{name}", **keys)
        target["gates"].append({"job": name, "profile": name})
    target["setup"] = None
    return {gate["job"]: gate for gate in lab.gate(GOOD, "--keep-going", expect=expect).target()["gates"]}


def files(lab, gate):
    return lab.folder / ".train" / gate["files"]


def bfcl(script):
    draw = dict.fromkeys(("non_live_pct", "live_pct", "hallucination_pct"), 1)
    return {"benchmark": "bfcl-subset", "params": draw, "expect": {"samples": {"min": 1}}, "script": script}


def agentic(**env):
    limits = {"webserver_ok": {"min": 2}}
    return {"benchmark": "agentic-webserver", "params": {"iterations": 2}, "expect": limits, "env": env}


def test_a_new_scorer_is_checked_once_it_is_installed_and_not_at_the_first_line(lab):
    gate = gates_of(lab, {"first": bfcl(INSTALLS_LATE)}, expect=3)["first"]
    assert "scorer cannot be imported" in gate["reason"]
    assert "No module named soundfile" in gate["excerpt"]
    assert lab.ledger("benchmark-start") == []


def test_responses_are_kept_under_either_name_and_their_loss_is_noted(lab):
    renamed = f'{SPARK}\nmv "$bfcl/responses.jsonl" "$bfcl/responses-bfcl-subset.jsonl"'
    stale = lab.folder / "lost.home/artifacts/bfcl/responses-bfcl-subset.jsonl"
    stale.parent.mkdir(parents=True)
    stale.write_text("yesterday's")
    gates = gates_of(lab, {"renamed": bfcl(renamed), "lost": bfcl(f'{SPARK}\nrm "$bfcl/responses.jsonl"')})
    assert "standin_irrelevance_0" in (files(lab, gates["renamed"]) / "out/responses.jsonl").read_text()
    assert gates["renamed"]["notes"] == []
    assert not (files(lab, gates["lost"]) / "out/responses.jsonl").exists()
    assert gates["lost"]["notes"] == ["only the totals were compared: Atlas wrote no responses file in artifacts/bfcl"]


def test_the_agentic_task_keeps_one_port_unless_it_is_taken(lab):
    with socket.create_server(("127.0.0.1", 0)) as colleague:
        taken = colleague.getsockname()[1]
        gates = gates_of(lab, {"usual": agentic(), "crowded": agentic(ATLAS_HARNESS_PORT=taken)})
    usual, moved = (
        int(re.search(r"on port (\d+)", (files(lab, gates[name]) / "job.log").read_text())[1])
        for name in ("usual", "crowded")
    )
    assert (usual, gates["usual"]["notes"]) == (HARNESS_PORT, [])
    assert moved != taken
    assert gates["crowded"]["notes"] == [
        f"port {taken} was taken, so the task used {moved}, which can change its turns"
    ]


def test_a_list_parameter_may_be_written_without_blanks(lab):
    job = {"benchmark": "ttft-cold-gate", "params": {"prompt_lengths": "256,1024"}, "expect": {"samples": {"min": 1}}}
    assert gates_of(lab, {"short": job})["short"]["metrics"]["samples"] == 24


def test_only_counts_of_work_done_are_progress():
    output = """Agentic Webserver Test → http://127.0.0.1:1 · org/27
  [   0.4s] probe [0/50]
  Info: run 0: webserver_ok · 6/6 steps · 91.0s · 8 turns
  [  91.4s] run 0 [1/50]
  Info: run 1: FAILED · 5/6 steps · 80.2s · 9 turns · Building [3/70]
  cold · 256 tok · sample 3/12
  live_simple · 7/995
"""
    assert AtlasWorkload.progress_pattern.findall(output.encode()) == [(b"0", b"50"), (b"1", b"50"), (b"7", b"995")]
