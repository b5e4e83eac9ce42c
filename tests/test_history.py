import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.commands.history import charts, trends
from orchestrator.errors import UsageError
from orchestrator.report.templates import render_markdown
from tests.rigs.stored import AGENTIC, BFCL, Store, agentic, agentic_record, bfcl, gate_record


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def history(store, targets=(), job=None, limit=20):
    with store.db.read() as session:
        return trends.history(session, list(targets), job, limit)


def slide(store):
    store.gate("main+190", bfcl(85.03, 77.1))
    store.gate("main+193", bfcl(81.01, 71.58), status="fail")
    store.gate("main+194", {}, status="incomplete", outcome="trouble", reason="the disk is full")
    store.gate("main+197", bfcl(84.42, 75.22))
    store.bring(gate_record(metrics=bfcl(85.43, 78.19)))


def test_a_slide_shows_as_a_trend_and_as_drift(store):
    slide(store)
    assert render_markdown(None, "history.md.j2", history(store)).splitlines() == [
        "## strix: bfcl-st995, s19 (stand-in/27b)",
        "",
        "- `█▅▁` overall_accuracy: 85.43 → **84.42**, best 85.43",
        "- `█▅▁` normalized_single_turn_score: 78.19 → **75.22**, best 78.19",
        "- **Drift:** overall_accuracy is 84.42, and was 85.43 on `0a1b2c3d4e` (2026-09-11)",
        "- **Drift:** normalized_single_turn_score is 75.22, and was 78.19 on `0a1b2c3d4e` (2026-09-11)",
        "",
        "| Date | Stack | Score | n | Host | Gate | Result |",
        "|---|---|---|--:|---|--:|---|",
        "| 2026-09-11 | `0a1b2c3d4e` | 85.43 / 78.19 | 995 | (unknown) | – | imported |",
        "| 2026-09-12 | `main+190` | 85.03 / 77.10 | 995 | strix | 1 | pass |",
        "| 2026-09-13 | `main+193` | 81.01 / 71.58 | 995 | strix | 2 | **fail**:"
        " overall_accuracy is 81.01, under its minimum of 83.4 |",
        "| 2026-09-14 | `main+194` | – | – | strix | 3 | incomplete: the disk is full |",
        "| 2026-09-15 | `main+197` | 84.42 / 75.22 | 995 | strix | 4 | pass |",
        "",
    ]


def test_a_limit_hides_old_results_but_not_drift_from_them(store):
    slide(store)
    (series,) = history(store, limit=1)["series"]
    assert [result["spec"] for result in series["results"]] == ["main+197"]
    assert series["more"]
    assert [found["best"] for found in series["drift"]] == [85.43, 78.19]


def test_other_conditions_are_a_series_of_their_own(store):
    store.gate("main", bfcl())
    store.bring(gate_record(target_model="other/9b", metrics=bfcl(90, 90), recorded_at=2e9))
    ours, theirs = history(store)["series"]
    assert (ours["model"], ours["unlike"], ours["drift"]) == ("stand-in/27b", [], [])
    assert theirs["unlike"] == ["profile.model is other/9b, not stand-in/27b"]


def test_speed_is_followed_on_one_known_host_at_a_time(store):
    for host, speed in (("strix", 18.7), ("framework", 12.0), ("strix", 18.9)):
        store.gate("main", agentic(speed), host=host)
    (series,) = history(store)["series"]
    assert [(trend["host"], trend["values"]) for trend in series["trends"]] == [
        ("strix", [18.7, 18.9]),
        ("framework", [12.0]),
    ]
    assert series["drift"] == []
    store.bring(agentic_record(metrics=agentic(5)), agentic_record(metrics=agentic(30), recorded_at=2e9))
    (later,) = history(store)["series"]
    assert (later["trends"], later["drift"]) == (series["trends"], [])


def test_filters_and_an_empty_store(store):
    assert "No result is stored yet" in render_markdown(None, "history.md.j2", history(store))
    assert "No result is stored yet" in charts.page(store.folder, history(store))
    store.bring(gate_record(), agentic_record())
    store.bring(gate_record(), target="r9700")
    assert [series["job"] for series in history(store, ["strix"])["series"]] == [AGENTIC, BFCL]
    assert [series["target"] for series in history(store, job=BFCL)["series"]] == ["r9700", "strix"]
    with pytest.raises(UsageError, match="Did you mean `strix`"):
        history(store, ["stryx"])
    with pytest.raises(UsageError, match="for the job `agentic-webserver`"):
        history(store, ["r9700"], AGENTIC)


def test_the_page_stands_alone_and_keeps_text_as_text(store):
    slide(store)
    store.gate("main+9", {}, outcome="failed", reason='<img src="x"> at /home/someone/run')
    store.gate("main+10", bfcl(11.26, 33.33), status="fail")
    page = charts.page(store.folder, history(store))
    assert "&lt;img src=&#34;x&#34;&gt; at ~/run" in page
    assert not re.search(r"<(script|img|link)|url\(|https?:", page)
    lines = [[float(point.split(",")[1]) for point in points.split()] for points in re.findall(r'points="(.*?)"', page)]
    assert [len(heights) for heights in lines] == [3, 3]
    assert all(heights == sorted(set(heights)) for heights in lines), "a falling score is drawn falling"
    assert all(heights[-1] - heights[0] > 25 for heights in lines), "and a collapsed one does not flatten it"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e299, 1e299), min_size=1, max_size=5))
def test_any_values_get_an_axis_and_a_sparkline(values):
    marks = charts.ticks(min(values), max(values))
    slack = (marks[-1] - marks[0]) * 1e-6
    assert 2 <= len(set(marks)) == len(marks) <= 7
    assert marks[0] - slack <= min(values) <= max(values) <= marks[-1] + slack
    bars = [bar for _, bar in sorted(zip(values, trends.sparkline(values), strict=True))]
    assert bars == sorted(bars)
