"""Read Atlas's run records and gate records."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.runner.limits import finite_numbers


@dataclass(frozen=True)
class AtlasRecord:
    benchmark: str
    model: str
    recorded_at: float
    params: dict[str, str]
    completed: bool
    own_verdict: str
    reason: str
    metrics: dict[str, float]
    subsets: dict[str, float]
    warnings: list[str]
    seconds: float
    run_id: str | None
    url: str
    commit: str | None
    hostname: str | None
    hardware: dict[str, Any]
    dirty: bool

    def differing_params(self, wanted: Mapping[str, str]) -> list[str]:
        return [
            f"{name} is {self.params.get(name, 'absent')}, not {value}"
            for name, value in wanted.items()
            if _normal(self.params.get(name, "")) != _normal(value)
        ]


def parse(text: str) -> AtlasRecord:
    """Raises ValueError for anything but a record."""
    try:
        return _parse(json.loads(text))
    except KeyError as error:
        raise ValueError(f"it has no {error} field") from None
    except (TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not shaped like an Atlas record ({error})") from None


def _parse(data: dict[str, Any]) -> AtlasRecord:
    state, hardware = data.get("hardware_state") or {}, data.get("hardware") or {}
    # A gate record is a run record with its frame flattened.
    frame = data.get("frame") or {
        "status": data["frame_status"],
        "metrics": data.get("metrics"),
        "verdict": {"kind": data.get("verdict"), "reason": data.get("verdict_reason")},
        "elapsed": {"secs": (state.get("delta") or {}).get("elapsed_s")},
    }
    verdict = frame.get("verdict") or {}
    return AtlasRecord(
        benchmark=str(data["benchmark_id"]),
        model=str(data["target_model"]),
        recorded_at=float(data["recorded_at"]),
        params={name: str(value) for name, value in data["params"].items()},
        completed=frame["status"].lower() == "completed",
        own_verdict=str(verdict.get("kind") or "").lower(),
        reason=str(verdict.get("reason") or ""),
        metrics=finite_numbers(frame.get("metrics") or {}),
        subsets=_subsets(frame.get("table") or {}),
        warnings=[str(line["text"]) for line in frame.get("log") or [] if line["level"] in ("Warn", "Error")],
        seconds=float((frame.get("elapsed") or {}).get("secs") or 0),
        run_id=str(data.get("run_id") or "") or None,
        url=str(data.get("target_url") or ""),
        commit=str(data.get("git_sha") or "") or None,
        hostname=((state.get("before") or {}).get("machine") or {}).get("hostname"),
        hardware={"name": hardware.get("gpu"), "driver": hardware.get("driver")} if hardware else {},
        dirty=bool(data.get("dirty_paths")),
    )


def _subsets(table: dict[str, Any]) -> dict[str, float]:
    rows = [[str(cell["text"]).strip() for cell in row] for row in table.get("rows") or []]
    shares = {row[0]: _normal(row[2].rstrip("% ")) for row in rows if len(row) == 3 and not row[0].startswith("▸")}
    return finite_numbers(shares)


def _normal(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value.lower()
