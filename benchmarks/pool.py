"""Two equal gates on one box, then on a pool of two. Run: python -m benchmarks.pool [SECONDS_PER_GATE]

The boxes are sshd servers on loopback and each gate is a stand-in that sleeps, so this measures train alone.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.rigs.lab import GOOD, Lab
from tests.rigs.pool import pool_of


def seconds_on(hosts: list[str], per_gate: float) -> float:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as lab:
        target = lab.only("strix")
        target["gates"] = [{"job": name} for name in ("first", "second")]
        for gate in target["gates"]:
            lab.job(gate["job"], kind="command", run=f"sleep {per_gate} # {gate['job']}")
        pool_of(lab, target, *hosts)
        started = time.monotonic()
        lab.gate(GOOD)
        return time.monotonic() - started


def main() -> None:
    per_gate = float(sys.argv[1]) if sys.argv[1:] else 60
    one, two = seconds_on(["one"], per_gate), seconds_on(["one", "two"], per_gate)
    print(
        f"Two stand-in gates of {per_gate:g} s: one box {one:.1f} s, a pool of two {two:.1f} s, ratio {two / one:.2f}"
    )


if __name__ == "__main__":
    main()
