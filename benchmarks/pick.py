"""Builds that `train pick` needs for one bad PR among 16, two of which fix the base.

`python -m benchmarks.pick` counts real builds of the example project in its ledger, for each place of the bad PR.
`python -m benchmarks.pick simulated` runs the search alone, for every place of the bad PR and of both fixes.
"""

import random
import sys
import tempfile
from collections import Counter
from itertools import permutations
from pathlib import Path

from orchestrator.commands.pick.suspects import Error
from tests.rigs.faulty import Fault, World, broken_base, line_of
from tests.rigs.lab import Lab
from tests.rigs.sixteen import BAD, sixteen

ORDERS = {
    "all errors show at once": (0, 0, 0),
    "the base's errors hide the PR's": (0, 0, 1),
    "only the first error shows, the PR's last": (0, 1, 2),
    "only the first error shows, the PR's first": (1, 2, 0),
}


def real_builds(kind: str, bad: int) -> int:
    fixers = random.Random(bad).sample(sorted(set(range(16)) - {bad}), 2)
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as lab:
        lab.only("strix")
        dropped = lab.train("pick", sixteen(lab, kind, bad, fixers), "--json").json["dropped"]
        assert [pr["number"] for pr in dropped] == [300 + bad]
        return len(lab.ledger("build-start"))


def simulated_builds(kind: str, stages: tuple[int, int, int], bad: int, *fixers: int) -> int:
    fault = Fault(line_of(bad) if kind == "located" else Error("link"), {bad}, stage=stages[2])
    world = World(16, [*broken_base(*fixers, stages[:2]), fault])
    assert world.dropped() == {bad}
    return len(world.built)


def tell(name: str, counts: Counter[int]) -> None:
    mean = sum(counts.elements()) / counts.total()
    print(f"{name}: at most {max(counts)} builds, {mean:.1f} on average, over {counts.total()} stacks", flush=True)


def main() -> None:
    for kind in BAD:
        if sys.argv[1:] != ["simulated"]:
            tell(kind, Counter(real_builds(kind, bad) for bad in range(16)))
            continue
        for order, stages in ORDERS.items():
            counts = Counter(simulated_builds(kind, stages, *places) for places in permutations(range(16), 3))
            tell(f"simulated, {kind}, {order}", counts)


if __name__ == "__main__":
    main()
