"""Live a team's life through the real command, and check it against the truth: `python -m benchmarks.oracle`.

The project, git, cc, make, CMake and sshd are real. The scores, the GPU's tool and the forge are stand-ins.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.oracle.judge import FALSE_PASS, HEALTHY, INCOMPLETE, MUST_BE_ZERO, UNTRUE_GREEN, WRONG_BLAME, Judge
from benchmarks.oracle.team import Team
from benchmarks.oracle.world import World
from tests.rigs.lab import Lab

GATES_IN_A_LIFE = 25
MOST_INCOMPLETE = 0.05

# Each takes one mend out of the controller, and names the counter that must then fire.
UNDOINGS = {
    "observed reads": (
        FALSE_PASS,
        "from orchestrator.gating.prepare import fit; fit.Fitter.by_sources = lambda *_: fit.Fit()",
    ),
    "a failure's control": (
        WRONG_BLAME,
        "from orchestrator.gating.settle import blame, settle;"
        " settle.rule_on_failure = lambda asked: blame.on_what_was_added(asked, asked.base)",
    ),
    "withdrawal": (UNTRUE_GREEN, "from orchestrator.commands.cron import collect; collect.review = lambda *_: None"),
    "measuring controls": (INCOMPLETE, "from orchestrator.gating.settle import inquiry; inquiry.MOST_TRIES = 0"),
}


@contextmanager
def life(seed: int, undo: str | None = None, keep: Path | None = None) -> Iterator[tuple[World, Team, Judge]]:
    with tempfile.TemporaryDirectory() as scratch, Lab((keep or Path(scratch)).resolve() / f"life-{seed}") as lab:
        world = World(lab, "cmake" if seed % 4 == 0 else "make", takes_hours=seed % 3 == 0, pooled=seed % 5 == 0)
        judge = Judge(world, f"life {seed}")
        if undo:
            Path(scratch, "sitecustomize.py").write_text(UNDOINGS[undo][1])
            lab.env["PYTHONPATH"] = scratch
        yield world, Team(world, judge, random.Random(seed)), judge


def live(seed: int, undo: str | None = None, gates: int = GATES_IN_A_LIFE, keep: Path | None = None) -> Counter[str]:
    with life(seed, undo, keep) as (_, team, judge):
        while judge.counts["gates"] < gates:
            team.act()
        return judge.counts


def is_trustworthy(counts: Counter[str]) -> bool:
    return not any(counts[name] for name in MUST_BE_ZERO) and counts[INCOMPLETE] <= MOST_INCOMPLETE * counts[HEALTHY]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="of the first life")
    parser.add_argument("--undo", choices=UNDOINGS)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave each life's files")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + -(-options.gates // GATES_IN_A_LIFE))
    counts = Counter(dict.fromkeys((*MUST_BE_ZERO, INCOMPLETE), 0))
    with ProcessPoolExecutor() as pool:
        for seed, found in zip(
            seeds, pool.map(partial(live, undo=options.undo, keep=options.keep), seeds), strict=True
        ):
            counts.update(found)
            print(f"life {seed}: {counts['gates']} gates so far", file=sys.stderr)
    for name, count in sorted(counts.items()):
        print(f"{count:5} {name}")
    sys.exit(not is_trustworthy(counts))


if __name__ == "__main__":
    main()
