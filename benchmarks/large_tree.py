"""A generated repository with an Atlas-like kernel tree, on `main` and `merged`."""

import random

from orchestrator.source.git import Repo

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
