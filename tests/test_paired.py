import math
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.contract import paired

seeded = settings(derandomize=True, deadline=None)
runs = st.dictionaries(st.sampled_from("abcdefgh"), st.booleans())


def run_of(marks):
    return {key: {"subset": "multiple", "right": right, "answer": ""} for key, right in marks.items()}


def test_flips_cover_shared_samples_only():
    reference = run_of({"lost": True, "gained": False, "kept": True, "missed": False, "not reached": True})
    candidate = run_of({"lost": False, "gained": True, "kept": True, "missed": False, "new": False})
    assert paired.flips(reference, candidate) == (["lost"], ["gained"])


@seeded
@given(runs, runs)
def test_swapping_the_runs_swaps_losses_and_gains(first, second):
    assert paired.flips(run_of(first), run_of(second)) == paired.flips(run_of(second), run_of(first))[::-1]


@pytest.mark.parametrize(
    ("lost", "gained", "fires"),
    [(0, 0, False), (7, 0, False), (8, 0, True), (10, 1, False), (11, 1, True), (0, 30, False), (600, 395, True)],
)
def test_sign_test(lost, gained, fires):
    assert paired.sign_test_fires(lost, gained) is fires


@seeded
@given(st.integers(0, 60), st.integers(0, 20))
def test_certainty_is_the_mixed_likelihood_ratio_and_implies_the_sign_test(lost, gained):
    rates = [0.5 + (step + 0.5) / 4000 for step in range(2000)]
    ratio = sum((2 * rate) ** lost * (2 - 2 * rate) ** gained for rate in rates) / len(rates)
    assert paired.regression_certain(lost, gained) == (ratio >= 200)
    assert paired.sign_test_fires(lost, gained) or ratio < 200


def test_looking_after_every_flip_keeps_false_stops_under_one_in_200():
    running, stopped = Counter({0: 1.0}), 0.0
    for tosses in range(1, 201):
        following = Counter()
        for lost, chance in running.items():
            following.update({lost: chance / 2, lost + 1: chance / 2})
        running = {lost: p for lost, p in following.items() if not paired.regression_certain(lost, tosses - lost)}
        stopped = 1 - sum(running.values())
    assert 0.001 < stopped <= 1 / 200


def test_257_identical_answers_rule_out_10_changed_of_995():
    assert (paired.identical_needed(995), paired.changed_ruled_out(995)) == (257, 10)


@seeded
@given(st.integers(1, 4000))
def test_identical_needed_is_the_fewest_that_give_the_confidence(total):
    needed, changed = paired.identical_needed(total), paired.changed_ruled_out(total)

    def all_missed(seen):
        return math.comb(total - changed, seen) / math.comb(total, seen)

    assert all_missed(needed) <= 0.05 + 1e-12 < all_missed(needed - 1) + 2e-12
