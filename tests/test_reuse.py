"""Never measure twice, and never reuse what a change could have moved."""

import pytest

from orchestrator.config.load import load
from orchestrator.contract.plan import Step
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.runner.steps.reuse import objects_key
from tests.rigs.lab import GOOD, squash, wait_for


def workloads(lab, target=None):
    return len(lab.ledger("benchmark-start", target))


def test_squashes_docs_and_other_vendors_changes_cost_no_workload(lab):
    lab.only("sparky", "strix", jobs=["bfcl-st995"])
    lab.gate(GOOD)
    squash(lab.engine, 197, 204)
    text = lab.train("gate", "main+211").out
    assert "**strix** reused bfcl-st995 from gate 1 (`main+197+204`): the settings, the tools and every file" in text
    assert (workloads(lab), len(lab.ledger("build-start"))) == (2, 2)

    plan = lab.train("plan", "main+212", "--json")
    assert [target["reached"] for target in plan.json["targets"]] == [[], ["kernels/strix-hip/common/wave_copy.cu"]]
    assert (plan.gate("sparky")["reuse"]["gate"], plan.gate("strix")["reuse"]) == (1, None)
    lab.gate("main+212")
    assert (workloads(lab, "sparky"), workloads(lab, "strix")) == (1, 2)


def test_identical_kernels_are_reused_and_different_ones_are_not(lab):
    lab.only("sparky", jobs=["bfcl-st995"])
    lab.gate("main")
    assert lab.gate("main+204").gate("sparky")["reused_from"]["by"] == "objects"
    assert workloads(lab) == 1
    assert not lab.gate("main+204+210", expect=1).gate("sparky")["reused"]


def test_a_failure_is_reused_and_a_rerun_hides_no_attempt(lab):
    lab.only("strix", jobs=["agentic-webserver"])
    lab.knobs(strix={"agentic_ok": 48})
    lab.gate(GOOD, expect=1)
    lab.knobs()
    assert lab.gate(f"{GOOD}+211", expect=1).gate(job="agentic-webserver")["reused"]
    assert "in gate 1: fail, 48/50" in lab.train("gate", GOOD, "--rerun").out
    assert workloads(lab) == 2
    assert len(list(lab.folder.glob(".train/runs/*/strix/attempts/*/server.log"))) == 2


def test_a_queued_gate_takes_over_the_result_of_the_one_before_it(lab):
    lab.only("strix", jobs=["bfcl-st995"])
    release = lab.folder / "release"
    lab.knobs(strix={"fault": "block", "at_sample": 5, "until": str(release)})
    lab.gate(GOOD, "--detach")
    wait_for(release.with_suffix(".waiting").exists)
    lab.gate(f"{GOOD}+211", "--detach")
    release.touch()
    second, first = (lab.train("resume", gate, "--json").gate() for gate in (2, 1))
    assert (second["reused"], first["reused"], second["attempt"]) == (True, False, first["attempt"])
    assert workloads(lab) == 1


@pytest.mark.parametrize(
    ("path", "value", "changes"),
    [
        ("targets.strix.env.NEW", "1", True),
        ("targets.strix.setup", "true", True),
        ("targets.strix.build.run", "./build.py -O0", True),
        ("targets.strix.arch", "gfx1150", True),
        ("profiles.s19.model", "other", True),
        ("profiles.s19.serve", "other", True),
        ("profiles.s19.faults", {"allow": ["ERROR"]}, True),
        ("targets.strix.required", False, False),
        ("targets.strix.lock", "elsewhere", False),
        ("profiles.r1short.model", "other", False),
    ],
)
def test_which_settings_are_in_the_key(lab, path, value, changes):
    def key():
        lab.save()
        request = Project(load(lab.path)).ask(GOOD, Options(targets=["strix"]))
        return request.project.planner.source_key(request.targets[0].checks[0], request.stack.tree)

    before, (*parents, last), section = key(), path.split("."), lab.config
    for name in parents:
        section = section[name]
    section[last] = value
    assert (key() != before) == changes


def test_objects_stand_in_only_for_the_sources_they_are_named_after():
    def key(objects, **units):
        return objects_key(Step("gate", kernel_free_key="k"), {}, objects, {f"k/{n}.cu": v for n, v in units.items()})

    objects = {"out/t3__embed.co": "1"}
    assert key(objects, embed="a", host="a") == key(objects, embed="b", host="a")
    assert key(objects, embed="a", host="a") != key(objects, embed="a", host="b")
    assert key(objects, embed="a") != key({"out/t3__embed.co": "2"}, embed="a")
    assert key({}, embed="a") is None
