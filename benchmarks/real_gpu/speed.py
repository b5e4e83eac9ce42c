"""The shipped `speed` job on this machine's NVIDIA GPU: `python -m benchmarks.real_gpu.speed`."""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.real_gpu.project import PullRequests, ask_gpu, make_repository, train

SERVER = "streaming_server.py"
SLOWER: PullRequests = {
    1: ("Decode 5% slower", [(SERVER, "REPLY_TOKEN = 8000", "REPLY_TOKEN = 8420")]),
    2: ("Prefill 5% slower", [(SERVER, "PROMPT_TOKEN = 200", "PROMPT_TOKEN = 211")]),
}
UNCHANGED: PullRequests = {
    number: ("Add a comment", [(SERVER, "import os", f"import os  # {number}")]) for number in range(11, 21)
}


def main() -> None:
    rows, arch = [], f"sm_{ask_gpu('compute_cap').replace('.', '')}"
    gates = [{"job": "speed", "profile": "streaming"}]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_repository(folder / "engine", SLOWER | UNCHANGED)
        train(folder, arch, gates, "gate", "main")
        for number, (subject, _) in (SLOWER | UNCHANGED).items():
            code, said = train(folder, arch, gates, "gate", f"main+{number}", "--json")
            report = json.loads(said)
            speeds = report["targets"][0]["gates"][0]["speeds"]
            furthest = max(speeds, key=lambda speed: abs(speed["ratio"] - 1), default=None)
            rows.append((code == (number in SLOWER), f"{subject}: {report['reason']}; furthest: {furthest}"))
    print(f"{ask_gpu('name')}, driver {ask_gpu('driver_version')}")
    for is_right, row in rows:
        print("ok    " if is_right else "FAILED", row)
    sys.exit(not all(is_right for is_right, _ in rows))


if __name__ == "__main__":
    main()
