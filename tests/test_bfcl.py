"""The draw, the scores, and what the controller does when BFCL's wheel cannot be had."""

import json
import zipfile

import pytest

from orchestrator.contract.bfcl.subsets import metrics
from orchestrator.errors import TrainError, UsageError
from orchestrator.kinds.bfcl import wheel
from orchestrator.kinds.bfcl.dataset import bundle
from orchestrator.kinds.bfcl.draw import Draw, counts, size
from orchestrator.kinds.bfcl.responses import rescore

ONE_OF_EACH = Draw(0, 0, 0, 0)
REAL_LOOKING_IDS = [f"{subset}_0-0-0" if "live" in subset else f"{subset}_0" for subset in counts(ONE_OF_EACH)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and a pip that sees only the folder `index`."""
    (tmp_path / "index").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "train"


def responses_file(folder, ids, tail=""):
    path = folder / "responses.jsonl"
    path.write_text("".join(json.dumps({"sample_id": key, "tool_calls": []}) + "\n" for key in ids) + tail)
    return path


def test_the_default_draw_is_st995():
    assert list(counts(Draw()).values()) == [24, 88, 105, 16, 24, 25, 124, 124, 124, 62, 31, 248]
    assert (size(Draw()), size(ONE_OF_EACH), size(Draw(100, 100, 100))) == (995, 12, 3625)


@pytest.mark.parametrize("percent", [-1, 101, float("nan")])
def test_a_percentage_out_of_range(percent):
    with pytest.raises(UsageError, match="live_pct"):
        Draw(live_pct=percent)


def test_the_hits_of_a_real_run_give_its_scores():
    hits = [23, 68, 90, 15, 16, 22, 116, 110, 103, 29, 8, 238]
    samples = {
        f"{subset}_{row}": {"subset": subset, "right": row < right}
        for (subset, drawn), right in zip(counts(Draw()).items(), hits, strict=True)
        for row in range(drawn)
    }
    assert metrics(samples) == {"overall_accuracy": 84.22, "normalized_single_turn_score": 83.68, "samples": 995}


def test_responses_to_other_questions_are_left_alone(tmp_path):
    assert rescore(responses_file(tmp_path, [f"standin_{key}" for key in REAL_LOOKING_IDS]), ONE_OF_EACH) is None


@pytest.mark.parametrize(
    "ids",
    [[], REAL_LOOKING_IDS[1:], REAL_LOOKING_IDS + REAL_LOOKING_IDS[:1]],
    ids=["empty", "one missing", "one twice"],
)
def test_responses_to_another_draw_are_named_and_need_no_download(tmp_path, cache, ids):
    with pytest.raises(TrainError, match=f"the {len(ids)} answers in responses.jsonl are not to the 12 samples"):
        rescore(responses_file(tmp_path, ids), ONE_OF_EACH)
    assert not cache.exists()


@pytest.mark.parametrize("line", ['{"sample_id": "multi', "[]", '{"sample_id": "a", "tool_calls": [1]}'])
def test_a_malformed_response_names_its_line(tmp_path, line):
    with pytest.raises(TrainError, match=r"responses\.jsonl, line 13"):
        rescore(responses_file(tmp_path, REAL_LOOKING_IDS, line), ONE_OF_EACH)


def test_with_no_index_the_error_says_where_to_put_the_wheel(tmp_path, cache):
    with pytest.raises(TrainError, match="pip failed") as error:
        rescore(responses_file(tmp_path, REAL_LOOKING_IDS), ONE_OF_EACH)
    assert str(cache / wheel.FILE_NAME) in str(error.value)


def test_another_wheel_of_the_same_name_is_neither_cached_nor_used(tmp_path, cache):
    other = tmp_path / "index" / wheel.FILE_NAME
    with zipfile.ZipFile(other, "w") as archive:
        info = f"bfcl_eval-{wheel.VERSION}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: bfcl-eval\nVersion: {wheel.VERSION}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    with pytest.raises(TrainError, match="the download does not have the pinned SHA-256"):
        bundle(Draw())
    assert list(cache.iterdir()) == []

    other.rename(cache / other.name)
    with pytest.raises(TrainError, match="the cached file does not have the pinned SHA-256"):
        bundle(Draw())
