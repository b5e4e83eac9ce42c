"""The journal may be torn anywhere, at no cost but lines of progress."""

import errno

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.contract import files
from orchestrator.contract.result import Result
from orchestrator.runner import folder, launch
from orchestrator.runner.folder import RunFolder
from tests.rigs.boxes import Bench

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@seeded
@given(st.lists(st.tuples(st.text(max_size=20), st.none() | st.integers(2, 40), st.binary(max_size=8)), max_size=12))
def test_a_reader_gets_each_whole_event_once_and_no_torn_one(tmp_path_factory, writes):
    run, whole, read, offset = RunFolder(tmp_path_factory.mktemp("run")), [], [], 0
    for phase, torn_by, debris in writes:
        run.note({"phase": phase})
        if torn_by:
            run.journal.write_bytes(run.journal.read_bytes()[:-torn_by] + b"\0" + debris.replace(b"{", b""))
        else:
            whole.append(phase)
        for event, offset in run.events(offset):  # noqa: B007, B020
            read.append(event["phase"])
    assert read == whole


@seeded
@given(st.binary(max_size=200), st.integers(0, 500))
def test_a_reader_recovers_from_any_contents_at_any_offset(tmp_path_factory, contents, offset):
    run = RunFolder(tmp_path_factory.mktemp("run"))
    run.journal.write_bytes(contents)
    offset = max((after for _, after in run.events(offset)), default=0)
    run.note({"phase": "after"})
    assert [event for event, _ in run.events(offset)][-1]["phase"] == "after"


def test_a_journal_that_shrank_is_read_from_its_start(tmp_path):
    run = RunFolder(tmp_path)
    run.note({"phase": "again"})
    assert [event["phase"] for event, _ in run.events(10_000)] == ["again"]


def test_restarts_are_capped_even_with_no_journal(tmp_path):
    run = Bench(tmp_path).plan()
    assert launch.count_launch(run)
    run.journal.write_bytes(b"")
    assert not launch.count_launch(run)
    assert "the runner died" in run.end["trouble"]


def test_a_result_waits_for_space_on_a_full_disk(tmp_path, monkeypatch):
    run = Bench(tmp_path).plan()

    def full_until_the_reserve_goes(path, value):
        if (run.path / "reserve").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        files.write_json(path, value)

    monkeypatch.setattr(folder, "write_json", full_until_the_reserve_goes)
    run.save("001-gate", Result("gate", metrics={"score": 1}))
    assert run.saved()["001-gate"].metrics == {"score": 1}
