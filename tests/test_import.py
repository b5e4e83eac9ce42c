import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from orchestrator.commands.atlas.importing import import_records
from orchestrator.contract.formats import atlas_record
from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.plan.step_spec import check_spec
from orchestrator.schema.settings import CheckSettings
from tests.rigs.lab import GOOD
from tests.rigs.stored import BFCL, BFCL_PARAMS, FIRST_DAY, Store, agentic_record, bfcl, gate_record, run_record


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def rows(store):
    with store.db.read() as session:
        return [session.scalar(select(func.count()).select_from(table)) for table in (Attempt, Cell)]


def reference(store, gate=0):
    config = store.project.config
    with store.db.read() as session:
        series = check_spec(config, "strix", config.settings.targets["strix"].checks[gate]).series
        return queries.newest_import(session, series)


def test_both_kinds_of_record_import_with_no_origin_and_the_newest_is_the_reference(store):
    older = gate_record(recorded_at=FIRST_DAY - 60, metrics=bfcl(85.43, 78.19))
    told = store.bring(run_record(), older)
    assert [(one["score"], one["n"], one["job"], one["reference"]) for one in told] == [
        ("85.43 / 78.19", 995, BFCL, True),
        ("84.42 / 75.22", 995, BFCL, True),
    ]
    found = reference(store)
    assert (found.spec, found.host, found.created) == ("run-1789084800000000001", "(unknown)", FIRST_DAY)
    assert (found.result.subsets, found.result.seconds) == ({"irrelevance": 58.33}, 14400)


def test_a_record_saved_again_adds_nothing(store):
    record = gate_record()
    resaved = json.dumps(record, indent=4, sort_keys=True, ensure_ascii=False).replace("995.0", "995")
    store.bring(record)
    told = store.bring(record, ("\ufeff" + resaved.replace("\n", "\r\n")).encode())
    assert [one["action"] for one in told] == ["already stored"] * 2
    assert rows(store) == [1, 2]


@pytest.mark.parametrize(
    ("record", "gate", "difference"),
    [
        (gate_record(target_model="other/9b"), 0, "profile.model is other/9b, not stand-in/27b"),
        (gate_record(hardware={"gpu": "NVIDIA GB10"}), 0, "target.vendor is nvidia, not amd"),
        (agentic_record(iterations=10), 1, "job.params.iterations is 10, not 50"),
    ],
)
def test_a_record_of_other_conditions_is_kept_and_is_no_reference(store, record, gate, difference):
    (told,) = store.bring(record)
    assert (told["unlike"], told["reference"], told["reason"]) == ([difference], False, "")
    assert reference(store, gate) is None
    assert rows(store) == [1, 1]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (
            run_record(status="Failed", verdict={"kind": "Fail", "reason": "cancelled"}),
            "'Failed', not 'Completed' (cancelled)",
        ),
        (run_record(log=[{"level": "Warn", "text": "sample simple_3: timed out"}]), "a request failed"),
        (gate_record(metrics=bfcl() | {"transport_errors": 2.0}), "2 requests failed"),
        (gate_record(metrics=bfcl(samples=900)), "samples is 900, not 995"),
        (gate_record(metrics={}), "no metrics"),
        (gate_record(verdict="FAIL"), "own verdict is Fail"),
    ],
)
def test_an_unsound_run_is_no_reference(store, record, reason):
    (told,) = store.bring(record)
    assert reason in told["reason"]
    assert not told["reference"]
    assert reference(store) is None


def test_speed_needs_a_named_host(store):
    record = agentic_record(hardware_state={"before": {"machine": {"hostname": "box-515f"}}})
    (told,) = store.bring(record)
    assert told["host"] == "box-515f"
    assert "--host strix" in told["notes"][0]
    assert [(one["host"], one["action"], one["notes"]) for one in store.bring(record, host="strix")] == [
        ("strix", "imported", [])
    ]
    assert [(one["host"], one["action"]) for one in store.bring(record)] == [("strix", "already stored")]
    assert reference(store, 1).host == "strix"


def test_a_run_record_keeps_its_host_gpu_and_throttling_in_its_frame(store):
    machine = {"hostname": "strix", "gpu": "AMD Radeon 8060S", "driver": "6.16"}
    (told,) = store.bring(
        run_record(hardware_state={"before": {"machine": machine}, "postcheck": {"validity": "invalid"}})
    )
    result = reference(store).result
    assert (told["host"], result.throttled) == ("strix", True)
    assert result.hardware == {"name": "AMD Radeon 8060S", "driver": "6.16"}
    (told,) = store.bring(run_record(hardware_state={"before": {"machine": {"gpu": "NVIDIA GB10"}}}))
    assert told["unlike"] == ["target.vendor is nvidia, not amd"]


@pytest.mark.parametrize(
    ("wanted", "same"), [("1,4,8,16", True), ("1.0 , 4, 8,16", True), ("1,4,8", False), ("16,8,4,1", False)]
)
def test_a_list_is_compared_item_by_item(wanted, same):
    record = atlas_record.parse(json.dumps(gate_record(params={"concurrencies": "1, 4, 8, 16"})))
    assert (record.other_params({"concurrencies": wanted}) == {}) == same


def paired_reference(store):
    series = check_spec(store.project.config, "strix", CheckSettings(job="bfcl-paired", profile="s19")).series
    with store.db.read() as session:
        return queries.newest_import(session, series)


def test_a_record_is_a_reference_for_trains_own_client_if_that_asks_the_same(store):
    store.bring(gate_record(target_model="other/9b"), gate_record(params=BFCL_PARAMS | {"temperature": "0.7"}))
    assert paired_reference(store) is None
    store.bring(gate_record())
    assert paired_reference(store).id == reference(store).id


@pytest.mark.parametrize("difference", ["max_tokens: 64", "live_pct: 5"])
def test_a_record_is_no_reference_for_a_client_that_asks_otherwise(tmp_path, difference):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/bfcl-paired.yaml").write_text(f"kind: bfcl\n{difference}\n")
    store = Store(tmp_path)
    store.bring(gate_record())
    assert reference(store) and paired_reference(store) is None


def test_a_target_without_the_gate_takes_a_known_job(store):
    (told,) = store.bring(gate_record(), target="r9700")
    assert (told["job"], told["notes"]) == (BFCL, ["no gate of r9700 runs bfcl-st995 with s19 yet"])


def test_one_bad_file_names_its_cause_and_nothing_is_imported(store):
    (store.folder / "BENCH.toml").write_text("[[benchmarks]]\n")
    causes = {
        store.folder: "it is a folder",
        store.folder / "BENCH.toml": "holds thresholds",
        store.folder / "absent.json": "no such file",
        store.file(b""): "not JSON",
        store.file(b" " * 16_000_001): "16 MB",
        store.file(json.dumps(gate_record()).encode("utf-16")): "not UTF-8",
        store.file([gate_record()]): "not one JSON object",
        store.file({"name": "a package"}): "no 'benchmark_id' field",
        store.file(gate_record(recorded_at=FIRST_DAY * 1000)): "not a number of seconds",
        store.file(gate_record(metrics={"samples": "995"})): "samples is text",
        store.file(gate_record(benchmark_id="decode-floor")): "runs the benchmark `decode-floor`",
    }
    for path, cause in causes.items():
        with pytest.raises(UsageError, match=cause):
            import_records(store.project, [store.file(gate_record()), path], "strix", "s19", None, None)
    with pytest.raises(UsageError, match="Did you mean `s19`"):
        import_records(store.project, [store.file(gate_record())], "strix", "s18", None, None)
    assert rows(store) == [0, 0]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["secs", "rows", "gpu"]), inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from([*run_record(), *run_record()["frame"], "hardware", "hardware_state"]), ANY_JSON)
def test_any_field_may_hold_anything(name, value):
    try:
        record = atlas_record.parse(json.dumps(run_record(**{name: value}) | {name: value}))
    except ValueError as error:
        assert str(error).startswith(("it ", "its "))
    else:
        json.dumps([record.recorded_at, record.seconds, record.metrics, record.subsets], allow_nan=False)


def test_an_import_is_a_reference_and_never_a_pass(lab):
    lab.only("strix", jobs=[BFCL])
    (lab.folder / "best.json").write_text(json.dumps(gate_record(metrics=bfcl(85.43, 78.19))))
    command = ("import", "best.json", "-t", "strix", "--profile", "s19")
    assert "| 85.43 / 78.19 | 995 | imported | yes |" in lab.train(*command).out
    linking = (*command, "best.json", "--stack", GOOD, "--json")
    assert [one["action"] for one in lab.train(*linking).json["records"]] == ["linked", "already stored"]

    gate = lab.gate(GOOD, "--against", GOOD, expect=1).gate()
    assert (gate["reused"], gate["score"]) == (False, "84.42 / 75.22")
    assert (gate["reference"]["imported"], gate["reference"]["score"]) == (True, "85.43 / 78.19")

    assert "| `main+197+204` | 85.43 / 78.19 | 995 | (unknown) | – | imported |" in lab.train("history").out
    assert "−1.01 (10 samples) / −2.97" in lab.train("compare", "0a1b2c3", "204+#197").out
    lab.train("history", "--html", "page.html")
    assert (lab.folder / "page.html").read_text() == lab.train("history", "--html").out
    assert "not JSON" in lab.train(*command, "page.html", expect=2).err
