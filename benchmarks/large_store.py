"""Times commands on a small and a large store: python benchmarks/large_store.py [SMALL LARGE] [--keep FOLDER]

The example project is gated once for real. That gate's rows are then copied, with new names, keys, dates and scores,
until the store holds the given number of workload results; builds come on top. All of them join the live series, which
is the worst case for the indexes. Two real gates follow, and each command is timed as a whole process, the two stores
taking turns. Last come the query plans of those commands that read a whole table or sort.
"""

import argparse
import contextlib
import io
import itertools
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event, insert, select

from orchestrator.cli.app import app
from orchestrator.commands.demo import project
from orchestrator.contract.files import digest
from orchestrator.evidence.database import FILE_NAME, Database
from orchestrator.evidence.models import Base

RUNS = 5
EARLIER, LATER = "main+197+204", "main+197+204+215"
COMMANDS = {
    "status": ["status"],
    "report": ["report"],
    "history": ["history"],
    "compare": ["compare", EARLIER, LATER],
    "plan": ["plan", LATER],
    "gate, fully reused": ["gate", LATER],
}
TABLES = ("gates", "runs", "attempts", "scores", "cells")
WITH_SAMPLES_EVERY = 100
SAMPLES = {f"simple_{n}": {"subset": "simple", "right": n % 6 > 0, "answer": digest(n)[:16]} for n in range(995)}

Rows = dict[str, list[dict[str, Any]]]


def train(folder: Path, *words: str) -> tuple[float, float]:
    """Wall and CPU seconds. The CPU time leaves out the runners, which detach."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "orchestrator", *words], cwd=folder, capture_output=True, text=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"train {' '.join(words)} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def real_gate(folder: Path) -> Rows:
    project.create(folder)
    train(folder, "gate", EARLIER)
    with Database(folder / ".train").read() as session:
        tables = Base.metadata.tables
        return {name: [dict(row) for row in session.execute(select(tables[name])).mappings()] for name in TABLES}


def copy_of(model: Rows, index: int, created: float, chance: random.Random) -> Rows:
    """Every third gate is of `main`, as cron makes them."""
    spec = "main" if index % 3 == 0 else f"main+{1000 + index}+{chance.randrange(300, 999)}"
    links = {"gate_id": "gates", "run_id": "runs", "attempt_id": "attempts"}
    keys = ("uid", "identity", "tree", "commit", "base", "key", "source_key", "kernel_free_key")

    def copied(table: str, row: dict[str, Any]) -> dict[str, Any]:
        ids = {name: row[name] + index * len(model[to]) for name, to in (links | {"id": table}).items() if name in row}
        fresh = {name: digest(row[name], index) for name in keys if row.get(name)}
        facts = {"spec": spec, "created": created, "finished": created + 3600}
        return row | ids | fresh | {name: value for name, value in facts.items() if name in row}

    rows = {table: [copied(table, row) for row in model[table]] for table in TABLES}
    rows["gates"][0]["stack_json"] = replace(rows["gates"][0]["stack_json"], spec=spec)
    for score in rows["scores"]:
        if score["value"] % 1:
            score["value"] = round(score["value"] + chance.uniform(-0.3, 0.3), 2)
    for attempt in rows["attempts"]:
        metrics = {score["metric"]: score["value"] for score in rows["scores"] if score["attempt_id"] == attempt["id"]}
        attempt["result_json"] = replace(attempt["result_json"], metrics=metrics, started=created)
        attempt["samples"] = SAMPLES if "samples" in metrics and index % WITH_SAMPLES_EVERY == 0 else None
    return rows


def build_store(folder: Path, model: Rows, results: int) -> None:
    project.create(folder)
    (folder / ".train").mkdir()
    gates = -(-results // sum(bool(attempt["job"]) for attempt in model["attempts"]))
    chance, now = random.Random(0), time.time()
    copies = (copy_of(model, index, now - (gates - index + 1) * 3600, chance) for index in range(gates))
    database = Database(folder / ".train")
    while batch := list(itertools.islice(copies, 500)):
        with database.write() as session:
            for table in TABLES:
                session.execute(insert(Base.metadata.tables[table]), [row for rows in batch for row in rows[table]])
    database.engine.dispose()
    for stack in (EARLIER, LATER):
        train(folder, "gate", stack)


def costly_plans(folder: Path) -> Iterator[str]:
    statements: dict[str, Any] = {}

    @event.listens_for(Engine, "before_cursor_execute")
    def remember(_connection: Any, _cursor: Any, statement: str, values: Any, *_: Any) -> None:
        if statement.startswith("SELECT") and "sqlite_master" not in statement and "alembic" not in statement:
            statements[statement] = values

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        for words in (*COMMANDS.values(), ["plan", "main"], ["plan", f"{EARLIER}+212"]):
            app(["-c", str(folder / "targets.yaml"), *words], standalone_mode=False)
    with contextlib.closing(sqlite3.connect(folder / ".train" / FILE_NAME)) as connection:
        for statement, values in statements.items():
            steps = [row[3] for row in connection.execute(f"EXPLAIN QUERY PLAN {statement}", values)]
            began = time.process_time()
            connection.execute(statement, values).fetchall()
            spent = 1000 * (time.process_time() - began)
            if spent > 5 or any(step.startswith(("SCAN", "USE TEMP")) for step in steps):
                clauses = " ".join(statement.partition("\nFROM")[2].split())
                yield f"{spent:7.1f} ms  FROM {clauses}\n{'':12}{'; '.join(steps)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 100_000], metavar="RESULTS")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Build the stores here, or use those that are.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = real_gate(Path(scratch, "model"))
        folders = [(arguments.keep or Path(scratch)).resolve() / str(size) for size in arguments.sizes]
        for folder, size in zip(folders, arguments.sizes, strict=True):
            if not folder.exists():
                build_store(folder, model, size)
            print(f"{size:,} results: {(folder / '.train' / FILE_NAME).stat().st_size / 1e6:,.0f} MB")
        sizes = " | ".join(f"{size:,}: wall, CPU" for size in arguments.sizes)
        print(f"\n| Median of {RUNS} | {sizes} | Ratio: wall, CPU |\n|---|{'---|' * (len(folders) + 1)}")
        for name, words in COMMANDS.items():
            rounds = [[train(folder, *words) for folder in folders] for _ in range(RUNS)]
            medians = [
                [statistics.median(times) for times in zip(*store, strict=True)] for store in zip(*rounds, strict=True)
            ]
            ratios = ", ".join(f"{large / small:.2f}x" for small, large in zip(medians[0], medians[-1], strict=True))
            print(f"| {name} | {' | '.join(f'{wall:.2f} s, {cpu:.2f} s' for wall, cpu in medians)} | {ratios} |")
        print("\nQueries that scan, sort or take over 5 ms on the last store:", *costly_plans(folders[-1]), sep="\n")


if __name__ == "__main__":
    main()
