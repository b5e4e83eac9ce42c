"""What each gate came to: read from its JSON, kept in a file, and shown as a table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.planted.change import Change
from benchmarks.planted.folder import DRAW, SCREEN, SPEED

COLUMNS = ["Change", "Fault", "Verdict", "Decided by", "Identical", "Samples", "Starts of `speed`", "Seconds"]


@dataclass(frozen=True)
class Row:
    name: str
    conditions: str
    """The PR's head and the options. Under others, the change is gated anew."""
    gate: int
    verdict: str
    reason: str
    decided_by: str
    identical: bool | None
    samples: int | None
    starts: int | None
    seconds: float


def row_of(name: str, conditions: str, report: dict[str, Any]) -> Row:
    (target,) = report["targets"]
    checks = sorted(target["gates"], key=lambda check: check["order"])
    ran = {check["job"]: check for check in checks if check["attempt"] is not None}
    speeds = ran.get(SPEED, {}).get("speeds")
    return Row(
        name=name,
        conditions=conditions,
        gate=report["id"],
        verdict=report["verdict"],
        reason=report["reason"],
        decided_by=_decided_by(report["verdict"], target["build"], ran),
        identical=ran[SCREEN]["identical"] if SCREEN in ran else None,
        samples=ran.get(DRAW, {}).get("n"),
        starts=speeds[0]["starts"] if speeds else None,
        seconds=sum(check["seconds"] or 0 for check in ran.values() if not check["reused"]),
    )


def _decided_by(verdict: str, build: dict[str, Any], ran: dict[str, Any]) -> str:
    """The first step that did not pass. For a pass, the last that was needed."""
    steps = [name for name, step in {"build": build, **ran}.items() if step["status"] == verdict]
    if not steps:
        return ""
    return steps[-1] if verdict == "pass" else steps[0]


def read(file: Path) -> list[Row]:
    lines = file.read_text().splitlines() if file.exists() else []
    return [Row(**json.loads(line)) for line in lines]


def append(file: Path, row: Row) -> None:
    with file.open("a") as rows:
        rows.write(json.dumps(asdict(row)) + "\n")


def table(results: list[tuple[Change, Row]]) -> str:
    lines = [_line(*COLUMNS), "|---" * len(COLUMNS) + "|"]
    for change, row in results:
        title = f"`{change.name}`: {change.title}"
        counts = row.samples, row.starts, round(row.seconds)
        lines.append(_line(title, change.is_fault, row.verdict, row.decided_by, row.identical, *counts))
    return "\n".join(lines)


def totals(results: list[tuple[Change, Row]]) -> str:
    faults = [row.verdict for change, row in results if change.is_fault]
    harmless = [row.verdict for change, row in results if not change.is_fault]
    return (
        f"Faults passed: {faults.count('pass')} of {len(faults)}."
        f" Harmless changes failed: {harmless.count('fail')} of {len(harmless)}."
        f" Incomplete: {(faults + harmless).count('incomplete')} of {len(results)}."
    )


def _line(*cells: object) -> str:
    return "| " + " | ".join(_text(cell) for cell in cells) + " |"


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "" if cell is None else str(cell)
