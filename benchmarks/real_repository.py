"""Compose real PRs of a real repository, and check that the tree arrives intact on a box over sshd.

Run from the repository's root: python -m benchmarks.real_repository REPO STACK
REPO is a URL or a mirror with refs/pull/N/head. PRs that conflict are left out. Nothing of REPO is built or run.
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.rigs.lab import Lab, Ran

# Hashes the files as they are on the box, with none of train's code.
HASH_THE_CHECKOUT = (
    'export GIT_INDEX_FILE="$TRAIN_OUT/index"; git add -Af . 2>/dev/null; git write-tree > "$TRAIN_OUT/tree"'
)


def timed(lab: Lab, label: str, *arguments: str, expect: int | None = 0) -> Ran:
    began = time.monotonic()
    ran = lab.train(*arguments, "--json", expect=expect)
    print(f"{label}: {time.monotonic() - began:.2f} s", flush=True)
    return ran


def main(repo: str, stack: str) -> None:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as lab:
        target = lab.only("strix", jobs=[])
        target |= {"sources": [], "compat": [], "build": {"run": HASH_THE_CHECKOUT}}
        lab.config |= {"repo": repo, "ignore": []}
        lab.over_ssh()
        prs = timed(lab, "plan, with the first fetch", "plan", stack, expect=None).json["stack"]["prs"]
        timed(lab, f"plan, {len(prs)} PRs", "plan", stack, expect=None)
        print({state: sum(pr["state"] == state for pr in prs) for state in ("merged", "already-in", "conflict")})
        merging = "+".join([stack.partition("+")[0], *(str(pr["number"]) for pr in prs if pr["state"] != "conflict")])
        ran = timed(lab, "gate, on an empty box", "gate", merging)
        arrived = (lab.folder / ".train" / ran.target()["build"]["files"] / "out/tree").read_text().strip()
        print("the tree on the box", "is" if arrived == ran.json["stack"]["tree"] else "IS NOT", "the merged tree")
        timed(lab, "gate, reused", "gate", merging)
        timed(lab, "gate, one PR fewer", "gate", merging.rpartition("+")[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
