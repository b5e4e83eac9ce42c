"""How soon the BFCL rule stops a bad run, how often it fails a good one, and what it catches. A seeded simulation.

The reference has the subset hits of a real 84.22 / 83.68 run. A candidate differs from it in two ways. A drop loses
right samples, chosen uniformly. Chance then flips 12 more, each a loss or a gain with equal probability. Samples
arrive in a shuffled order, and every decision is made by the product's own functions.
"""

import argparse
import math
import random
from statistics import median_high
from typing import NamedTuple

from orchestrator.contract import paired
from orchestrator.contract.bfcl.subsets import metrics
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.limits import Expect
from orchestrator.contract.paired import Sample, Samples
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


def candidate_run(reference: Samples, points: float, chance_flips: int, rng: random.Random) -> Samples:
    losses = rng.getrandbits(chance_flips).bit_count()
    right = [key for key, sample in reference.items() if sample["right"]]
    wrong = [key for key, sample in reference.items() if not sample["right"]]
    dropped = round(points * len(reference) / 100)
    flipped = rng.sample(right, dropped + losses) + rng.sample(wrong, chance_flips - losses)
    return reference | {key: {**reference[key], "right": not reference[key]["right"]} for key in flipped}


def early_stop(flips: paired.Flips, total: int, rng: random.Random) -> int | None:
    """The number of samples after which the box stops, if it does."""
    is_loss = [True] * len(flips.lost) + [False] * len(flips.gained)
    arrivals = sorted(zip(rng.sample(range(1, total + 1), len(is_loss)), is_loss, strict=True))
    lost = 0
    for seen, (position, loss) in enumerate(arrivals, 1):
        lost += loss
        if paired.regression_certain(lost, seen - lost):
            return position
    return None


def judge(reference: Samples, candidate: Samples, rng: random.Random) -> Outcome:
    flips = paired.flips(reference, candidate)
    stop = early_stop(flips, len(reference), rng)
    before, after = metrics(reference), metrics(candidate)

    def outside(limits: Expect) -> bool:
        return compare(Scores(after), Scores(before), limits, same_host=True).fails

    failed = stop is not None or outside(LIMITS) or paired.sign_test_fires(len(flips.lost), len(flips.gained))
    return Outcome(failed, outside(FIXED_BAND), stop or len(reference))


def share(flags: list[bool]) -> str:
    rate = sum(flags) / len(flags)
    return f"{rate:.2%} ± {math.sqrt(rate * (1 - rate) / len(flags)):.2%}"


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


if __name__ == "__main__":
    main()
