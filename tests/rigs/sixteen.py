"""Sixteen PRs on the example's broken base: two fix it, one is bad, and each of the rest adds a kernel."""

from tests.rigs.lab import git

BAD = {
    "located": '#include "kernel.cuh"\nKERNEL bad(float *out) { __syncwarp(); }\n',
    # A second definition fails in the linker, whose message names neither a line nor anything in this PR's text.
    "unlocated": "#define JOIN(a, b) a##b\nint JOIN(emb, ed) = 1;\n",
}


def sixteen(lab, kind, bad, fixers):
    """Places count from 0, and the PR in place N is 300 + N. Returns the stack's name."""
    for place in range(16):
        if place in fixers:
            fix = (197, 204)[fixers.index(place)]
            git(lab.engine, "update-ref", f"refs/pull/{300 + place}/head", f"refs/pull/{fix}/head")
        else:
            text = BAD[kind] if place == bad else f"int kernel_{place};\n"
            lab.pull_request(300 + place, {f"kernels/strix-hip/common/k{place}.cu": text})
    return "+".join(["main", *map(str, range(300, 316))])
