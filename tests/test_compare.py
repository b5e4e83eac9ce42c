import pytest

from orchestrator.commands.history.comparison import comparison
from orchestrator.commands.history.sides import find
from orchestrator.errors import UsageError
from orchestrator.report.templates import render_markdown
from tests.rigs.stored import Store, agentic, agentic_record, bfcl


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def compare(store, a, b):
    with store.db.read() as session:
        return comparison(session, find(session, a, "main"), find(session, b, "main"))


def gate(store, a, b):
    (only,) = compare(store, a, b)["targets"][0]["gates"]
    return only


def text(store, a, b):
    return render_markdown(None, "compare.md.j2", compare(store, a, b))


def samples(*wrong):
    return {f"live_{n}": {"subset": "live", "right": n not in wrong, "answer": ""} for n in range(6)}


def test_down_to_subsets_and_samples_with_drift(store):
    store.gate("main+150", bfcl(85.43, 78.19))
    store.gate("main+197", bfcl(), subsets={"live": 83.33}, samples=samples(0))
    store.gate("main+197+204", bfcl(84.12, 74.65), subsets={"live": 66.67}, samples=samples(2, 3))
    lines = text(store, "197", "197+204").splitlines()
    assert "| strix | bfcl-st995, s19 | 84.42 / 75.22 | 84.12 / 74.65 | −0.30 (3 samples) / −0.57 |" in lines
    assert "| live | 83.33 | 66.67 | −16.66 | live_2, live_3 | live_0 |" in lines
    assert "- **Drift:** overall_accuracy is 84.12, and was 85.43 on `main+150` (2026-09-12)" in lines
    assert "fell from 85.43 to 84.12, more than the 1.0 allowed" in text(store, "150", "197+204")


def test_a_name_in_any_spelling_means_its_newest_tree(store):
    store.gate("main+197+204", bfcl(84.0), head="a")
    store.gate("main+197@cccccccccccc+204", bfcl(85.0), head="c")
    store.gate("main+1970+204", bfcl(1.0))
    store.gate("main+197+204+215", bfcl(2.0))
    expected = {
        85.0: ["main+197+204", "197+204", "main+#204+#197", "main@bbbbbbb+197+204@CCCCCCC", "gate:2"],
        84.0: ["main+197@aaaaaaa+204", "gate:1"],
    }
    for score, names in expected.items():
        for name in names:
            assert gate(store, name, "gate:4")["a"]["metrics"]["overall_accuracy"] == score, name
    assert compare(store, "197+204", "gate:4")["a"]["note"].endswith("the one before it is `gate:1`")
    for name in ("main", "main+197", "main+197@ddddddd+204", "main@ddddddd+197+204", "next+197+204"):
        with pytest.raises(UsageError, match="No result is stored"):
            compare(store, name, "gate:1")
    for name, message in (("2", "write gate:2"), ("gate:9", "no gate 9"), ("gate:x", "like gate:12")):
        with pytest.raises(UsageError, match=message):
            compare(store, name, "gate:1")


def test_a_stack_gathers_its_results_from_every_gate_and_from_references(store):
    store.gate("main", bfcl(84.0), role="reference")
    store.gate("main", agentic())
    store.gate("main", {}, status="incomplete", outcome="trouble")
    store.gate("main+1", bfcl(84.5))
    one_sided, both = compare(store, "main", "main+1")["targets"][0]["gates"]
    assert (one_sided["b"], one_sided["delta"]) == (None, {})
    assert (both["a"]["status"], both["delta"]["overall_accuracy"]) == ("reference", 0.5)


def test_a_delta_is_withheld_unless_like_for_like_and_whole(store):
    store.gate("main+1", bfcl(), samples=samples())
    store.gate("main+2", bfcl(80), samples=samples(1), other={"profile.env.GPU_UTIL": "0.9"})
    store.gate("main+3", bfcl(11.26), outcome="failed", reason="a request failed")
    unlike = gate(store, "1", "2")
    assert (unlike["delta"], unlike["flipped"]) == ({}, None)
    assert "profile.env.GPU_UTIL was not set and is 0.9" in unlike["withheld"]
    assert "no whole, valid result for B" in text(store, "1", "3")

    store.gate("main+2", bfcl(84.0), day=0)
    pairs = compare(store, "1", "2")["targets"][0]["gates"]
    assert [pair["delta"].get("overall_accuracy") for pair in pairs] == [-0.42, None]


def test_speed_is_compared_on_one_known_host_only(store):
    store.gate("main+1", agentic(20), identity={"toolchain": "ROCm 7"})
    store.gate("main+2", agentic(21), identity={"toolchain": "ROCm 10"})
    store.gate("main+3", agentic(10), host="framework")
    store.bring(agentic_record(git_sha="1111111111"), agentic_record(git_sha="2222222222"))
    same = gate(store, "1", "2")
    assert same["delta_text"] == "+5.0% s/turn"
    assert same["notes"] == ["the tools differ: toolchain was ROCm 7 and is ROCm 10"]
    for a, b in (("1", "3"), ("1111111", "2222222")):
        apart = gate(store, a, b)
        assert apart["delta"].keys() == {"iterations", "webserver_ok", "followed_directions"}
        assert "s_per_turn is not compared" in apart["notes"][0]


def test_cases_that_differ_are_listed(store):
    store.gate("main+1", {}, cases={"round": "0x3f80", "same": "1"})
    store.gate("main+2", {}, cases={"round": "0x3f81", "same": "1"})
    assert text(store, "1", "2").endswith("| Case | A | B |\n|---|---|---|\n| round | 0x3f80 | 0x3f81 |\n")
