"""The search, against a made-up oracle whose faults are known."""

import random
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.commands.pick.search import most_builds
from orchestrator.commands.pick.suspects import Error
from tests.rigs.faulty import Fault, World, broken_base, line_of


@pytest.mark.parametrize("stages", [(0, 0, 0), (0, 0, 1), (0, 1, 2), (1, 2, 0)])
@pytest.mark.parametrize(("located", "limit"), [(True, 3), (False, 10)])
def test_one_bad_pr_among_16_on_a_broken_base(located, limit, stages):
    chance = random.Random(0)
    for bad in range(16):
        fixers = chance.sample(sorted(set(range(16)) - {bad}), 2)
        fault = Fault(line_of(bad) if located else Error("link"), {bad}, stage=stages[2])
        world = World(16, [*broken_base(*fixers, stages[:2]), fault])
        assert world.dropped() == {bad}
        assert len(world.built) <= limit


def test_a_stack_that_builds_is_built_once():
    world = World(16, broken_base(3, 9))
    assert (world.dropped(), len(world.built)) == (set(), 1)


def test_a_header_change_is_blamed_for_the_lines_that_it_breaks():
    in_base = World(16, [*broken_base(0, 1), Fault(Error("old name", True, None, frozenset([7])), {7})])
    assert (in_base.dropped(), len(in_base.built)) == ({7}, 2)
    in_two_prs = World(8, [Fault(line_of(pr, 2), {pr, 2}) for pr in (4, 6)])
    assert in_two_prs.dropped() == {2}
    in_a_fix = World(8, [*broken_base(0, 1), Fault(line_of(1), {1, 5})])
    assert in_a_fix.dropped() == {5}


def test_a_conflict_costs_neither_the_fix_nor_two_prs_for_one():
    assert World(4, broken_base(2, 3), clashing=[{0, 3}]).dropped() == {0}
    assert World(4, [], clashing=[{0, 1}, {0, 2}]).dropped() == {0}
    assert World(2, [], clashing=[{0, 1}]).dropped() == {1}
    assert World(2, [Fault(line_of(0), {0})], clashing=[{0, 1}]).dropped() == {0}


def test_what_is_stacked_on_a_bad_pr_goes_with_it():
    assert World(5, [Fault(line_of(1), {1})], under={0: {1}, 3: {0, 1}}).dropped() == {0, 1, 3}


def test_a_base_that_nothing_fixes_is_given_up_soon():
    world = World(16, [Fault(Error("base", True))])
    assert world.search() is None
    assert len(world.built) <= 6


def test_errors_that_all_look_alike_still_yield_the_culprit():
    same = Error("the build failed")
    assert World(16, [Fault(same, fixes={2}), Fault(same, fixes={11}), Fault(same, {5})]).dropped() == {5}
    assert World(16, [Fault(same, {3}), Fault(same, {12})]).dropped() == {3, 12}


@st.composite
def worlds(draw):
    count = draw(st.integers(0, 7))
    prs = st.sets(st.sampled_from(range(count)), max_size=2) if count else st.just(set())
    faults = []
    for _ in range(draw(st.integers(0, 3))):
        causes, located = draw(prs), draw(st.booleans())
        author = min(causes, default=None) if located and draw(st.booleans()) else None
        error = Error(draw(st.sampled_from("abc")), located, author, frozenset(draw(prs)))
        faults.append(Fault(error, causes, draw(prs) - causes, draw(st.integers(0, 1))))
    under = {max(pair): {min(pair)} for pair in [draw(prs)] if len(pair) == 2}
    return World(count, faults, [clash for clash in draw(st.lists(prs, max_size=2)) if clash], under)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(worlds())
def test_the_answer_has_built_and_no_pr_can_join_it(world):
    kept = world.search()
    everything = range(world.count)
    if kept is None:
        assert not world.works(frozenset())
        assert len(world.built) <= most_builds(world.count)
        if world.count <= 5 and not any(fault.error.located for fault in world.faults):
            assert not any(world.works(frozenset(c)) for size in range(6) for c in combinations(everything, size))
    else:
        assert kept in world.built
        assert world.works(kept)
        assert not any(world.works(kept | {pr} | world.under.get(pr, set())) for pr in everything if pr not in kept)
