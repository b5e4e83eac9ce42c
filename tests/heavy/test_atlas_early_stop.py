"""Whole gates in which the stand-in's client asks BFCL's real samples, through the relay."""

import json

import pytest

from orchestrator.kinds.bfcl.dataset import load
from orchestrator.kinds.bfcl.draw import Draw
from tests.rigs.lab import squash

pytestmark = pytest.mark.heavy
SHARES = {"non_live_pct": 15, "live_pct": 2, "hallucination_pct": 4, "subset_floor": 0}
ARGMAX = "kernels/gb10/common/argmax.cu"


def use_real_samples(lab, reword=lambda row: row["messages"]):
    rows, _ = load(Draw(**SHARES))
    with (lab.folder / "dataset.jsonl").open("w") as dataset:
        for row in rows:
            calls = [
                {"name": name, "arguments": {key: each[0] for key, each in accepted.items() if each and each[0] != ""}}
                for call in row["accepted"]
                for name, accepted in call.items()
            ]
            print(json.dumps(row | {"sample_id": row["id"], "messages": reword(row), "calls": calls}), file=dataset)
    lab.knobs(strix={"dataset": dataset.name, "sample_seconds": 0.02})
    return len(rows)


def bundles_sent(lab):
    return sum('"bfcl.zip"' in plan.read_text() for plan in lab.folder.glob("**/runs/train-*/plan.json"))


@pytest.fixture
def total(lab):
    """The size of a draw that main has answered. PR 300 loses a third of it."""
    squash(lab.engine, 197, 204)
    sloppy = (lab.engine / ARGMAX).read_text().replace("> logits[best])", "> logits[best] + 0.3f)")
    lab.pull_request(300, {ARGMAX: sloppy})
    expect = {"overall_accuracy": {"min": 50, "max_drop": 1}}
    lab.job("real", kind="atlas", benchmark="bfcl-subset", params=SHARES, typical="4h", expect=expect)
    lab.only("strix")["gates"] = [{"job": "real", "profile": "s19"}]
    total = use_real_samples(lab)
    assert lab.gate("main").gate(job="real")["n"] == total
    assert bundles_sent(lab) == 0
    return total


def test_a_lost_draw_stops_early_and_a_sound_one_keeps_its_score(lab, total):
    base = lab.gate("main").gate(job="real")
    sound = lab.gate("212").gate(job="real")
    assert (sound["reused"], sound["stopped"], sound["metrics"]) == (False, None, base["metrics"])
    assert not any("stop early" in note for note in sound["notes"])
    assert lab.gate("212").gate(job="real")["reused"]
    assert bundles_sent(lab) == 1

    ran = lab.gate("300", expect=1)
    lost = ran.gate(job="real")
    assert (lost["stopped"], lost["notes"], ran.json["blame"]) == ("regression", [], "stack")
    assert lost["reason"].startswith(f"stopped at sample {lost['n']} of {total}: 11 samples turned wrong")
    assert lost["metrics"] == {"samples": lost["n"]}
    cancelled = lab.ledger("benchmark-start")[2]
    assert not any(line.get("run_id") for line in lab.ledger("benchmark-finish") if line["pid"] == cancelled["pid"])
    assert lab.strays() == []
    assert lab.gate("300", expect=1).gate(job="real")["reused"]


def test_with_other_prompts_the_whole_draw_decides(lab, total):
    use_real_samples(lab, lambda row: [{"role": "system", "content": "Be brief."}, *row["messages"]])
    gate = lab.gate("300", expect=1).gate(job="real")
    assert (gate["stopped"], gate["n"]) == (None, total)
    assert "the draw could not stop early: no request was a sample of the draw" in gate["notes"]


def test_without_the_wheel_the_totals_decide(lab, total):
    (lab.folder / "cache").write_text("a file, so that nothing can be saved under it")
    lab.env["XDG_CACHE_HOME"] = str(lab.folder / "cache")
    gate = lab.gate("300", expect=1).gate(job="real")
    assert (gate["stopped"], gate["n"]) == (None, total)
    assert "the draw could not stop early: BFCL's data did not come with this run" in gate["notes"]
