"""A short run of the simulated team, and proof that each of its counters can fire."""

import pytest

from benchmarks.oracle.__main__ import UNDOINGS, is_trustworthy, life, live

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("seed", [2, 60], ids=["make, minutes", "cmake, hours, a pool"])
def test_no_verdict_blame_or_status_is_wrong(seed):
    counts = live(seed, gates=20)
    assert is_trustworthy(counts), counts
    assert counts["verdict pass"] and counts["verdict fail"]


@pytest.mark.parametrize("mend", UNDOINGS)
def test_undoing_a_mend_fires_its_counter(mend):
    with life(1, undo=mend) as (world, team, judge):
        team.gate("main")
        breaks_amd = world.propose({"src/cuda/k.c": "break on AMD"})
        one, other = (world.propose({place: "nothing"}).number for place in ("common/a.c", "common/b.c"))
        team.gate(f"main+{breaks_amd.number}")
        team.gate(f"main+{one}+{other}", "--post")
        world.close(other)
        team.tick()
        world.trouble = "header"
        world.apply()
        team.gate(f"main+{one}", "--rerun")
    assert judge.counts[UNDOINGS[mend][0]]
