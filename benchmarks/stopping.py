"""How soon the BFCL rule stops a bad run, how often it fails a good one, and what it catches. A seeded simulation.

The reference has the subset hits of a real 84.22 / 83.68 run. A candidate differs from it in two ways. A drop loses
right samples, chosen uniformly. Chance then flips 12 more, each a loss or a gain with equal probability. Samples
arrive in a shuffled order, or in Atlas's, and every decision is made by the product's own functions.
"""

import argparse
import math
import random
from statistics import fmean, median_high
from typing import NamedTuple

from orchestrator.contract import paired
from orchestrator.contract.bfcl.subsets import metrics
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.limits import Expect
from orchestrator.contract.paired import Sample, Samples
from orchestrator.contract.result import EarlyStop
from orchestrator.contract.stopping import EarlyPass, Stopper, StopRules
from orchestrator.kinds.bfcl.draw import Draw, counts

HITS = (23, 68, 90, 15, 16, 22, 116, 110, 103, 29, 8, 238)  # subsets by name
LIMITS = {"overall_accuracy": {"max_drop": 1.0}, "normalized_single_turn_score": {"max_drop": 2.0}}
FIXED_BAND = {name: {"max_drop": 0.4} for name in LIMITS}
DROPS = {"none": 0, "1 point": 1, "2 points": 2, "5 points": 5, "10 points": 10, "collapse to 27": 57.22}


class Outcome(NamedTuple):
    failed: bool
    outside_fixed_band: bool
    samples_run: int


def reference_run() -> Samples:
    return {
        f"{subset}_{row}": Sample(subset=subset, right=row < hits, answer="")
        for (subset, drawn), hits in zip(counts(Draw()).items(), HITS, strict=True)
        for row in range(drawn)
    }


def candidate_run(
    reference: Samples, points: float, chance_flips: int, rng: random.Random, exact: bool = False
) -> Samples:
    """With `exact`, half of the chance flips go each way, so they leave the drop as it is."""
    losses = chance_flips // 2 if exact else rng.getrandbits(chance_flips).bit_count()
    right = [key for key, sample in reference.items() if sample["right"]]
    wrong = [key for key, sample in reference.items() if not sample["right"]]
    dropped = round(points * len(reference) / 100)
    flipped = rng.sample(right, dropped + losses) + rng.sample(wrong, chance_flips - losses)
    return reference | {key: {**reference[key], "right": not reference[key]["right"]} for key in flipped}


def stop_of(
    reference: Samples, candidate: Samples, order: list[str], early_pass: EarlyPass | None = None
) -> tuple[EarlyStop | None, int]:
    """Why the box stops, if it does, and after how many samples."""
    stopper = Stopper(StopRules(reference=reference, early_pass=early_pass, to_outdo={}), len(order))
    for name in order:
        if stopped := stopper.add(name, candidate[name]):
            return stopped, len(stopper.samples)
    return None, len(order)


def shuffled(samples: Samples, rng: random.Random) -> list[str]:
    return rng.sample(list(samples), len(samples))


def subset_by_subset(samples: Samples, rng: random.Random) -> list[str]:
    """Atlas's order. Which rows of a subset are right is not known, so they are shuffled within it."""
    return sorted(shuffled(samples, rng), key=lambda name: samples[name]["subset"])


def judge(reference: Samples, candidate: Samples, rng: random.Random) -> Outcome:
    flips = paired.flips(reference, candidate)
    stop, samples_run = stop_of(reference, candidate, shuffled(reference, rng))
    before, after = metrics(reference), metrics(candidate)

    def outside(limits: Expect) -> bool:
        return compare(Scores(after), Scores(before), limits, same_host=True).fails

    failed = stop is not None or outside(LIMITS) or paired.sign_test_fires(len(flips.lost), len(flips.gained))
    return Outcome(failed, outside(FIXED_BAND), samples_run)


def share(flags: list[bool]) -> str:
    rate = sum(flags) / len(flags)
    return f"{rate:.2%} ± {math.sqrt(rate * (1 - rate) / len(flags)):.2%}"


def print_atlas_order(reference: Samples, runs: int, chance_flips: int, rng: random.Random) -> None:
    print("\nIn Atlas's order: subsets by name. The request after the last marked sample is counted too.\n")
    print("| True drop | Stopped early | Median samples run | Goal |")
    print("|---|---|---|---|")
    for points, goal in ((5, 300), (10, 130)):
        candidates = (candidate_run(reference, points, chance_flips, rng) for _ in range(runs))
        stops = [stop_of(reference, candidate, subset_by_subset(reference, rng)) for candidate in candidates]
        run = median_high(count + bool(why) for why, count in stops)
        print(f"| {points} points | {share([bool(why) for why, _ in stops])} | {run} | {goal} |")


def print_early_passes(reference: Samples, runs: int, rng: random.Random) -> None:
    def stops(points: int, flips: int) -> list[tuple[EarlyStop | None, int]]:
        candidates = (candidate_run(reference, points, flips, rng, exact=points > 0) for _ in range(runs))
        return [stop_of(reference, candidate, shuffled(reference, rng), "no_drop") for candidate in candidates]

    print("\n--fast with `early_pass: no_drop`. The samples are those run with no true drop; each drop is exact.\n")
    print("| Chance flips | Median samples | Mean samples | Passes early | With 2 points | With 3 | With 5 |")
    print("|---|---|---|---|---|---|---|")
    for flips in (0, 4, 12, 24):
        by_drop = {points: stops(points, flips) for points in (0, 2, 3, 5)}
        run = [count for _, count in by_drop[0]]
        passes = " | ".join(share([why == "no_drop" for why, _ in each]) for each in by_drop.values())
        print(f"| {flips} | {median_high(run)} | {fmean(run):.0f} | {passes} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="simulated runs per row")
    parser.add_argument("--chance-flips", type=int, default=12)
    parser.add_argument("--seed", type=int, default=995)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    reference = reference_run()
    total = len(reference)

    print(f"{options.runs} simulated runs per row, {options.chance_flips} chance flips, ± one standard error.\n")
    print("| True drop | Failed by train | Failed by a 0.4 band | Median samples run | Fewer samples |")
    print("|---|---|---|---|---|")
    for name, points in DROPS.items():
        candidates = (candidate_run(reference, points, options.chance_flips, rng) for _ in range(options.runs))
        outcomes = [judge(reference, candidate, rng) for candidate in candidates]
        failed = share([outcome.failed for outcome in outcomes])
        banded = share([outcome.outside_fixed_band for outcome in outcomes])
        run = median_high(outcome.samples_run for outcome in outcomes)
        print(f"| {name} | {failed} | {banded} | {run} | {total / run:.1f}x |")
    needed = paired.identical_needed(total)
    print(f"\nUnchanged answers with --fast: {needed} of {total} samples, {total / needed:.2f}x fewer.")
    print_atlas_order(reference, options.runs, options.chance_flips, rng)
    print_early_passes(reference, options.runs, rng)


if __name__ == "__main__":
    main()
