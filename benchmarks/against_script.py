"""train beside a careful script (by_hand.sh), on the stand-in, over sshd, with real durations scaled down.

Run from the repository's root: python -m benchmarks.against_script [SPEED_UP]
GPU time is the time that a server is up, read from the stand-in's own ledger.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tests.rigs.lab import Lab, squash

HOUR = 3600
# Atlas's published durations. Assumed: sparky's build, strix's load, and strix's agentic total (from its s/turn).
REAL_SECONDS = {
    "sparky": {"build": 60, "load": 120, "sample": 3 * HOUR / 995, "iteration": 1.3 * HOUR / 50},
    "strix": {"build": 157, "load": 120, "sample": 4 * HOUR / 995, "iteration": 1.95 * HOUR / 50},
}
STRIX_ONLY_BREAK = 300


@dataclass(frozen=True)
class Case:
    name: str
    prs: list[int]
    gated_before: str | None = None
    squashed: tuple[int, ...] = ()
    code: int = 0


EVERYTHING = Case("Everything must run", [197, 204])
OTHERS = [
    Case("Already gated, then squashed and docs changed", [211], "main+197+204", squashed=(197, 204)),
    Case("AMD-only change", [197, 204, 212], "main+197+204"),
    Case("Identical PTX", [197, 204], "main+197 -t sparky"),
    Case("A build break on one box", [197, 204, STRIX_ONLY_BREAK], code=1),
]


def cost(lab: Lab, action: Callable[[], int], code: int) -> tuple[float, float]:
    """GPU seconds and wall seconds."""
    (lab.folder / "ledger").unlink(missing_ok=True)
    began = time.monotonic()
    assert action() == code
    wall = time.monotonic() - began
    finishes = {line["pid"]: line["time"] for line in lab.ledger("serve-finish")}
    # A server that is stopped while loading writes no finish; charge it up to the verdict.
    return sum(finishes.get(line["pid"], time.time()) - line["time"] for line in lab.ledger("serve-start")), wall


def compare(case: Case, speed_up: float) -> str:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as lab:
        lab.only("sparky", "strix")
        lab.over_ssh()
        lab.pull_request(STRIX_ONLY_BREAK, {"kernels/strix-hip/common/extra.cu": "not a kernel"})
        if case.gated_before:
            lab.gate(*case.gated_before.split())
        squash(lab.engine, *case.squashed)
        scaled = {box: {f"{k}_seconds": v / speed_up for k, v in real.items()} for box, real in REAL_SECONDS.items()}
        lab.knobs(**scaled)
        script = [Path(__file__).with_name("by_hand.sh"), lab.folder, sys.executable, *map(str, case.prs)]

        def gate() -> int:
            process = lab.spawn("gate", "+".join(map(str, case.prs)))
            process.communicate()
            return process.returncode

        gpu, wall = cost(lab, gate, case.code)
        their_gpu, their_wall = cost(lab, lambda: subprocess.run(script, capture_output=True).returncode, case.code)
    ratio = f"{their_gpu / gpu:.3f}x" if gpu else "no workload"
    return (
        f"{case.name}: GPU {gpu:.1f} s against {their_gpu:.1f} s ({ratio}); "
        f"verdict in {wall:.1f} s against {their_wall:.1f} s ({their_wall / wall:.3f}x)"
    )


def main(speed_up: float = 100) -> None:
    print(f"Stand-in figures; durations are 1/{speed_up:g} of the real ones, and train's own overhead is not scaled.")
    print(compare(EVERYTHING, speed_up), flush=True)

    def staggered(index: int) -> str:
        time.sleep(20 * index)
        return compare(OTHERS[index], speed_up)

    # These mostly sleep, so they can overlap.
    with ThreadPoolExecutor(len(OTHERS)) as pool:
        for line in pool.map(staggered, range(len(OTHERS))):
            print(line, flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
