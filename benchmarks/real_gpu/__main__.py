"""Try train on this machine's NVIDIA GPU: `python -m benchmarks.real_gpu`. Needs git, nvcc and 5 GiB of idle GPU."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.real_gpu.project import ask_gpu, make_repository, train
from orchestrator.runner.box.gpu import presence

REQUESTS = """python3 -c '
import os, urllib.request
for _ in range(20):
    urllib.request.urlopen(os.environ["TRAIN_URL"] + "/v1/chat/completions", b"{}").read()'"""
HELD_MIB = 4096
WIDE_ROWS = ("engine.cu", "STRIDE = 1024", "STRIDE = FLOATS * 1024")
PULL_REQUESTS = {
    1: ("Write far outside the buffer from the fifth request on", [WIDE_ROWS]),
    2: ("Hide the GPU", [("server.py", "engine = ctypes", 'os.environ["CUDA_VISIBLE_DEVICES"] = ""\nengine = ctypes')]),
    3: ("Find the GPU and leave it unused", [("server.py", "USE_GPU = True", "USE_GPU = False")]),
    4: ("Fault in silence", [WIDE_ROWS, ("server.py", "LOG_FAULTS = True", "LOG_FAULTS = False")]),
}


def used_mib() -> int:
    """Summed over processes, because a GB10 does not report its total."""
    command = ["nvidia-smi", "--id=0", "--query-compute-apps=used_memory", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()))


def try_it(folder: Path) -> dict[str, bool]:
    name, arch = ask_gpu("name"), f"sm_{ask_gpu('compute_cap').replace('.', '')}"
    make_repository(folder / "engine", PULL_REQUESTS)
    (folder / "jobs").mkdir()
    for job, command in {"requests": REQUESTS, "long": 'touch "$TRAIN_WORKDIR/serving"; sleep 600'}.items():
        (folder / f"jobs/{job}.yaml").write_text(json.dumps({"kind": "command", "run": command}))
    served, long = [{"job": "requests", "profile": "held"}], [{"job": "long", "profile": "held"}]
    checks = {}

    code, comment = train(folder, arch, [*served, {"job": "numerics"}], "gate", "main")
    checks["a healthy server and the shipped numerics job pass"] = code == 0
    checks[f"the comment names the GPU, {name}"] = name in comment
    checks["the server is seen to be on the GPU"] = "only the server's log" not in comment

    code, comment = train(folder, arch, served, "gate", "main+1")
    checks["a kernel's illegal address fails the gate"] = code == 1 and "illegal memory access" in comment

    for number, what in {2: "cannot see the GPU", 3: "opens the GPU and leaves it unused"}.items():
        began = time.monotonic()
        code, comment = train(folder, arch, served, "gate", f"main+{number}")
        took = f"in {time.monotonic() - began:.0f} s with its control"
        checks[f"the same server fails when it {what}, {took}"] = code == 1 and "not on the GPU" in comment

    if presence.has_host_pids() and "NVRM" in subprocess.getoutput("dmesg"):
        began = time.monotonic()
        code, comment = train(folder, arch, served, "gate", "main+4")
        took = f"in {time.monotonic() - began:.0f} s with its control"
        checks[f"a fault that only the kernel logs fails the gate, {took}"] = code == 1 and "NVRM: Xid" in comment
    else:
        print("Left out: a fault that only the kernel logs, since its log cannot be read here or gives other pids.")

    code, said = train(folder, "sm_75" if arch != "sm_75" else "sm_80", served, "gate", "main", "--json")
    checks["a target with another arch is refused"] = code == 3 and f"({arch})" in json.loads(said)["reason"]

    before, deadline = used_mib(), time.monotonic() + 120
    train(folder, arch, long, "gate", "main", "--detach")
    while not (folder / "box/serving").exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    during = used_mib()
    code, _ = train(folder, arch, long, "cancel")
    after = used_mib()
    freed = code == 0 and during >= before + HELD_MIB and after <= before
    checks[f"a cancel frees the GPU: {before} MiB before, {during} during, {after} after"] = freed
    return checks


def main() -> None:
    if missing := [tool for tool in ("nvidia-smi", "nvcc", "git") if not shutil.which(tool)]:
        sys.exit(f"Put {' and '.join(missing)} on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        checks = try_it(Path(folder))
    print(f"{ask_gpu('name')}, driver {ask_gpu('driver_version')}, Linux {os.uname().release}")
    for check, passed in checks.items():
        print("ok    " if passed else "FAILED", check)
    sys.exit(not all(checks.values()))


main()
