"""Gate planted faults and harmless changes in llama.cpp with --fast. It can be interrupted, and goes on.

Run from the repository's root, with what examples/llama-cpp needs: python -m benchmarks.planted FOLDER
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.planted import first_half, rows, second_half
from benchmarks.planted.change import Change
from benchmarks.planted.folder import JOBS, add_pull_request, configure, prepare

HALVES = {
    "First half": dict(enumerate(first_half.CHANGES, start=101)),
    "Second half, written after the design was fixed": dict(enumerate(second_half.CHANGES, start=201)),
}
"""Each by the number of its PR."""


def gate(folder: Path, jobs: list[str], *arguments: str) -> dict[str, Any]:
    print(f"train gate {' '.join(arguments)}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "orchestrator", "gate", *arguments, *(f"--job={job}" for job in jobs)]
    ran = subprocess.run([*command, "--json", "-c", folder / "targets.yaml"], stdout=subprocess.PIPE, text=True)
    report: dict[str, Any] = json.loads(ran.stdout or "{}")
    if "verdict" not in report:
        sys.exit(f"train gave no verdict, and exited with {ran.returncode}. {ran.stdout}")
    return report


def measure(folder: Path, changes: dict[int, Change], jobs: list[str], limit: str) -> dict[int, rows.Row]:
    file = folder / "rows.jsonl"
    known = {(row.name, row.conditions): row for row in rows.read(file)}
    heads = {number: add_pull_request(folder, number, change) for number, change in changes.items()}
    keys = {number: (changes[number].name, " ".join([head, limit, *jobs])) for number, head in heads.items()}
    missing = {number: key for number, key in keys.items() if key not in known}
    if missing:
        # train reuses main's results, so only the first call measures it.
        base = gate(folder, jobs, "main")
        if base["verdict"] != "pass":
            sys.exit(f"main must pass, to be the control. Its verdict is {base['verdict']}: {base['reason']}")
    for number, key in missing.items():
        known[key] = rows.row_of(*key, gate(folder, jobs, f"main+{number}", "--fast"))
        rows.append(file, known[key])
    return {number: known[key] for number, key in keys.items()}


def main() -> None:
    changes = {number: change for half in HALVES.values() for number, change in half.items()}
    names = [change.name for change in changes.values()]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, or that of an earlier run")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--job", nargs="+", choices=JOBS, default=[], metavar="NAME", help=", ".join(JOBS))
    parser.add_argument("--limit", default="3%", help="the loss that `speed` allows (default: %(default)s)")
    options = parser.parse_args()

    folder = options.folder.absolute()
    prepare(folder)
    configure(folder, options.limit)
    chosen = {number: change for number, change in changes.items() if change.name in options.only}
    measured = measure(folder, chosen, sorted(set(options.job)), options.limit)

    if options.job:
        print(f"Only these jobs ran: {', '.join(options.job)}.\n")
    for heading, half in HALVES.items():
        results = [(change, measured[number]) for number, change in half.items() if number in measured]
        print(f"### {heading}\n")
        print(f"{rows.table(results)}\n\n{rows.totals(results)}\n" if results else "No change was gated.\n")


if __name__ == "__main__":
    main()
