"""Seeded properties of the rule that ends a draw early."""

import random
from collections import defaultdict
from itertools import permutations
from statistics import fmean

import pytest

from orchestrator.contract import paired, stopping
from orchestrator.contract.stopping import Stopper


def draw(marks):
    return {str(row): {"subset": "s", "right": bool(right), "answer": str(right)} for row, right in enumerate(marks)}


def pair(total, lost, gained):
    same = [1] * (total - lost - gained)
    return draw([1] * lost + [0] * gained + same), draw([0] * lost + [1] * gained + same)


def stop_of(samples, order, reference=None, early_pass=None, to_outdo=None):
    stopper = Stopper({"reference": reference or {}, "early_pass": early_pass, "to_outdo": to_outdo or {}}, len(order))
    for name in order:
        if why := stopper.add(name, samples[name]):
            return why, len(stopper.samples)
    return None, len(order)


def shuffled(samples, rng):
    return rng.sample(list(samples), len(samples))


@pytest.mark.parametrize("seed", range(30))
def test_it_stops_at_the_first_sample_that_makes_a_regression_certain(seed):
    rng = random.Random(seed)
    before, after = pair(120, rng.randrange(40), rng.randrange(8))
    order = shuffled(before, rng)
    prefixes = ({name: after[name] for name in order[:count]} for count in range(1, 120))
    first = next((len(seen) for seen in prefixes if paired.certainly_worse(seen, than=before)), None)
    assert stop_of(after, order, reference=before) == (("regression", first) if first else (None, 120))
    assert stop_of(before, order, to_outdo=after) == (("outlasted", first) if first else (None, 120))


def test_the_last_sample_gives_a_whole_result():
    before, after = pair(11, 11, 0)
    assert stop_of(after, list(after), before) == (None, 11)
    before, after = pair(12, 11, 0)
    assert stop_of(after, list(after), before) == ("regression", 11)


def test_chance_seldom_stops_a_draw():
    rng, runs = random.Random(1), 1000
    coins = ([draw(rng.getrandbits(1) for _ in range(60)) for _ in range(2)] for _ in range(runs))
    stops = sum(stop_of(after, list(after), before)[0] is not None for before, after in coins)
    assert stops <= runs / paired.STOPPING_RATIO


@pytest.mark.parametrize(("total", "gained"), [(100, 0), (100, 3), (200, 0), (200, 10), (130, 1)])
def test_a_drop_of_two_points_passes_at_most_one_draw_in_twenty(total, gained):
    rng, runs = random.Random(total + gained), 800
    before, after = pair(total, -(-total // 50) + gained, gained)
    passes = sum(stop_of(after, shuffled(after, rng), before, "no_drop")[0] == "no_drop" for _ in range(runs))
    assert passes <= runs * 0.05 + 2 * (runs * 0.05 * 0.95) ** 0.5


@pytest.mark.parametrize(("lost", "gained"), [(1, 0), (2, 1), (3, 2), (4, 1)])
def test_whatever_came_before_the_next_bet_does_not_gain_on_a_true_drop(lost, gained):
    """The bound rests on this. It includes orders in which the losses come first, so that the rest must gain."""
    before, after = pair(6, lost, gained)
    growth = defaultdict(list)
    for order in permutations(after):
        stopper = Stopper({"reference": before, "early_pass": "no_drop", "to_outdo": {}}, 6)
        for count, name in enumerate(order):
            wealth = stopper._wealth
            stopper.add(name, after[name])
            growth[order[:count]].append(stopper._wealth / wealth)
    assert all(min(each) > 0 and fmean(each) <= 1 + 1e-9 for each in growth.values())


def test_unchanged_marks_pass_early_only_where_that_is_allowed():
    same = draw([1, 1, 1, 1, 0] * 199)
    assert stop_of(same, list(same), same) == (None, 995)
    assert stop_of(same, list(same), same, "identical") == ("identical", paired.identical_needed(995))
    why, count = stop_of(same, list(same), same, "no_drop")
    missed_by_chance = 1.0
    for seen in range(count):
        missed_by_chance *= 1 - round(9.95 * stopping.DROP_RULED_OUT) / (995 - seen)
    assert (why, count < 175, missed_by_chance <= 0.05) == ("no_drop", True, True)


def test_one_changed_answer_rules_out_identity():
    before = draw([1] * 995)
    after = before | {"7": before["7"] | {"answer": "other words"}}
    assert stop_of(after, list(after), before, "identical") == (None, 995)


def test_a_wrong_answer_that_the_reference_lacks_counts_as_lost():
    after = draw([1] * 19 + [0]) | {f"x{row}": draw([row % 20])["0"] for row in range(975)}
    assert stop_of(after, list(after), draw([1] * 20), "no_drop") == (None, 995)
