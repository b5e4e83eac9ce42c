"""Times reach and findings on a generated tree: python benchmarks/reach.py [FILES ...]

Each run is a fresh process that views the base and the merged tree, takes their digests and finds the findings.
The work is serial, so processor time, git's included, stands for the wait and holds up on a busy machine.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from orchestrator.git import Repo, TreeId

RUNS = 3
BODY = "".join(f"    out[i + {line}] = in[i] * {line}.0f; // step {line}\n" for line in range(40))


def generate(repo: Repo, files: int) -> None:
    """A tenth of the entries are links from AMD's tree into NVIDIA's, which holds three tenths; files are 2 kB."""
    chance = random.Random(0)
    stream = ["commit refs/heads/main\ncommitter b <b@example.invalid> 0 +0000\ndata 0\n"]

    def add(path: str, text: str, mode: str = "100644") -> None:
        stream.append(f"M {mode} inline {path}\ndata {len(text)}\n{text}\n")

    def source(path: str, headers: list[str]) -> None:
        includes = "".join(f'#include "{header}"\n' for header in chance.sample(headers, 3))
        add(path, f"// {path}\n#include <stdint.h>\n{includes}void run(float *in, float *out, int i) {{\n{BODY}}}\n")

    for group in range(files // 1000):
        headers = [f"h{group}_{number}.cuh" for number in range(20)]
        names = headers + [f"k{group}_{number}.cu" for number in range(280)]
        for name in names:
            source(f"kernels/gb10/m{group}/{name}", headers)
        for name in names[:100]:
            add(f"kernels/strix-hip/m{group}/{name}", f"../../gb10/m{group}/{name}", "120000")
        headers = [f"lib{group}_{number}.h" for number in range(50)]
        for name in headers + [f"lib{group}_{number}.cpp" for number in range(150)]:
            source(f"src/lib{group}/{name}", headers)
        for number in range(300):
            add(f"crates/c{group}/src/m{number}.rs", f"// {group} {number}\nfn run() {{\n{BODY}}}\n")
        for number in range(100):
            add(f"docs/d{group}/p{number}.md", f"# {group} {number}\n{BODY}")
    stream.append("commit refs/heads/merged\ncommitter b <b@example.invalid> 0 +0000\ndata 0\nfrom refs/heads/main\n")
    add("kernels/gb10/m0/new.cuh", "#pragma once\n")
    add("kernels/gb10/m0/k0_0.cu", '#include "new.cuh"\n')
    add("kernels/gb10/m1/h1_0.cuh", "inline float round16(float x) { return __float2bfloat16_rn(x); }\n")
    repo.call("init", "-q", "--bare")
    repo.call("fast-import", "--quiet", stdin="".join(stream).encode())


def processor_seconds() -> float:
    return sum(os.times()[:4])


def measure(repo: Repo, targets: int) -> None:
    base, merged = (TreeId(repo.text("rev-parse", f"{branch}^{{tree}}")) for branch in ("main", "merged"))
    started = processor_seconds()
    from orchestrator.findings import find
    from orchestrator.reach import Scope, Survey

    kinds = [("nvidia", "sm_121", "gb10"), ("amd", "gfx1151", "strix-hip"), ("amd", "gfx1201", "strix-hip")]
    scopes = [
        Scope(f"box{number}", vendor, arch, (f"kernels/{folder}",))
        for number, (vendor, arch, folder) in enumerate(kinds * (targets // 3))
    ]
    survey = Survey(repo, scopes, ["docs/**", "*.md"])
    for scope in scopes:
        assert survey.view(base, scope.name).digest != survey.view(merged, scope.name).digest
        rules = {finding.rule for finding in find(survey, base, merged, scope.name, [])}
        assert rules >= ({"header-not-linked", "cuda-only-intrinsic"} if scope.vendor == "amd" else set())
    print(processor_seconds() - started)


def median_seconds(repo: Repo, targets: int, cold: bool) -> float:
    times = []
    for _ in range(RUNS):
        if cold:
            shutil.rmtree(repo.path / "train-cache", ignore_errors=True)
        times.append(float(subprocess.check_output([sys.executable, __file__, "--measure", repo.path, str(targets)])))
    return statistics.median(times)


def main(sizes: list[int]) -> None:
    print(
        "| Files | Links | First run, 3 targets | Later runs, 3 targets | Later runs, 30 targets |\n" + "|---" * 5 + "|"
    )
    for files in sizes:
        with tempfile.TemporaryDirectory() as folder:
            repo = Repo(Path(folder))
            generate(repo, files)
            times = [median_seconds(repo, targets, cold) for targets, cold in ((3, True), (3, False), (30, False))]
        print(f"| {files:,} | {files // 10:,} | " + " | ".join(f"{seconds:.2f} s" for seconds in times) + " |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(Repo(Path(sys.argv[2])), int(sys.argv[3]))
    else:
        main([int(size) for size in sys.argv[1:]] or [20_000, 200_000])
