"""A short run of the simulated team, and proof that each of its counters can fire."""

import pytest

from benchmarks.oracle.__main__ import UNDOINGS, is_trustworthy, live

pytestmark = pytest.mark.heavy

SOON_FIRES = {"observed reads": 1, "a failure's control": 1, "withdrawal": 1, "measuring controls": 1}


@pytest.mark.parametrize("seed", [2, 60], ids=["make, minutes", "cmake, hours, a pool"])
def test_no_verdict_blame_or_status_is_wrong(seed):
    counts = live(seed, gates=20)
    assert is_trustworthy(counts), counts
    assert counts["verdict pass"] and counts["blame stack"]


@pytest.mark.parametrize("mend", UNDOINGS)
def test_undoing_a_mend_fires_its_counter(mend):
    assert live(SOON_FIRES[mend], undo=mend)[UNDOINGS[mend][0]]
