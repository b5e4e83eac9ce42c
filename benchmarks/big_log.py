"""Peak memory while a stand-in server prints a huge log, over real sshd: `python -m benchmarks.big_log`.

A GPU fault follows the log, so the gate fails only if all of it was scanned. Peaks are the kernel's VmHWM.
"""

import argparse
import contextlib
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.chaos import working_in
from tests.rigs.lab import GOOD, Lab

LIMIT_MB = 150
ROLES = {"orchestrator": "controller", "supervise": "runner", "call": "runner's reporter"}


def run(folder: Path, megabytes: int) -> tuple[dict[str, float], float]:
    """Returns each role's peak resident MB, and the MB of log that the controller kept."""
    peaks: dict[str, float] = {}
    with Lab(folder / "lab") as lab:
        lab.only("strix", jobs=["bfcl-st995"])
        lab.over_ssh()
        lab.knobs(strix={"log_megabytes": megabytes, "fault": "illegal_address", "at_sample": 900})
        controller = lab.spawn("gate", GOOD, "--json")
        while controller.poll() is None:
            for pid, words in working_in(lab.folder).items():
                for role in (ROLES[word] for word in ROLES.keys() & words):
                    with contextlib.suppress(OSError):
                        for kilobytes in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                            peaks[role] = max(peaks.get(role, 0), int(kilobytes) * 1024 / 1e6)
            time.sleep(0.05)
        gate = lab.finish(controller, 1).gate()
        if gate["faults"]["illegal_address"] != 1:
            sys.exit(f"The fault after the log was missed: {gate['reason']}")
        return peaks, (lab.folder / ".train" / gate["files"] / "server.log").stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="in MiB")
    with tempfile.TemporaryDirectory() as folder:
        peaks, kept = run(Path(folder).resolve(), parser.parse_args().megabytes)
    for role, peak in peaks.items():
        print(f"{peak:5.0f} MB peak: {role}")
    print(f"{kept:5.0f} MB of the log kept")
    sys.exit(max(peaks.values()) >= LIMIT_MB)


if __name__ == "__main__":
    main()
