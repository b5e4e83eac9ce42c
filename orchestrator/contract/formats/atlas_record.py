"""Read Atlas's run records and gate records."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.contract.limits import finite_numbers
from orchestrator.contract.result import Hardware

_FAILED_REQUEST = re.compile(r"^sample \S+:|^(?!coherence).*(?:request (?:failed|timed out)|HTTP 5\d\d)", re.IGNORECASE)
_ENDED_BY_A_REQUEST = re.compile(r'request exceeded \d+s|endpoint returned "?HTTP/1.1 5\d\d')
BFCL_BENCHMARKS = ("bfcl-subset", "bfcl-subset-echolp", "bfcl-full")
AGENTIC_BENCHMARK = "agentic-webserver"
RELAYED_FILE = "relayed-marks.json"
"""train's own marks of the same replies, as the server sent them."""
RESPONSES_FILE = "responses.jsonl"
_YEAR_3000 = 32_503_680_000


@dataclass(frozen=True)
class AtlasRecord:
    benchmark: str
    model: str
    recorded_at: float
    params: dict[str, str]
    status: str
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
    hardware: Hardware
    dirty: bool
    throttled: bool

    @property
    def completed(self) -> bool:
        return self.status.lower() == "completed"

    @property
    def failed_requests(self) -> str | None:
        """BFCL scores a failed request as "no tool call", and still completes. Other benchmarks end on one."""
        if not self.completed and _ENDED_BY_A_REQUEST.search(self.reason):
            return f"a request failed: {self.reason[:300]}"
        if warning := next(filter(reports_failed_request, self.warnings), None):
            return f"a request failed: {warning[:300]}"
        count = sum(value for name, value in self.metrics.items() if "transport_error" in name)
        return f"{count:g} requests failed" if count else None

    def other_params(self, wanted: Mapping[str, str]) -> dict[str, str]:
        """The record's own value of each parameter that is not as wanted."""
        own = {name: self.params.get(name, "absent") for name in wanted}
        return {name: value for name, value in own.items() if _items(value) != _items(wanted[name])}

    def differing_params(self, wanted: Mapping[str, str]) -> list[str]:
        return [f"{name} is {value}, not {wanted[name]}" for name, value in self.other_params(wanted).items()]


def reports_failed_request(warning: str) -> bool:
    return bool(_FAILED_REQUEST.search(warning[:1000]))


def parse(text: str) -> AtlasRecord:
    """Raises ValueError for anything but a record."""
    try:
        data = json.loads(text)
        if not isinstance(data, dict):
            raise ValueError("it is not one JSON object; save each record as a file of its own")
        return _parse(data)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error})") from None
    except KeyError as error:
        raise ValueError(f"it has no {error} field") from None
    except (TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not shaped like an Atlas record ({error})") from None


def _parse(data: dict[str, Any]) -> AtlasRecord:
    benchmark = _text(data["benchmark_id"])
    state = (data.get("frame") or data).get("hardware_state") or {}
    machine = (state.get("before") or {}).get("machine") or {}
    gpu = data.get("hardware") or machine
    # A gate record is a run record with its frame flattened.
    frame = data.get("frame") or {
        "status": data["frame_status"],
        "metrics": data.get("metrics"),
        "verdict": {"kind": data.get("verdict"), "reason": data.get("verdict_reason")},
        "elapsed": {"secs": (state.get("delta") or {}).get("elapsed_s")},
    }
    verdict = frame.get("verdict") or {}
    return AtlasRecord(
        benchmark=benchmark,
        model=_text(data["target_model"]),
        recorded_at=_seconds(data["recorded_at"], "recorded_at"),
        params={name: str(value) for name, value in data["params"].items()},
        status=_text(frame["status"]),
        own_verdict=_text(verdict.get("kind")).lower(),
        reason=_text(verdict.get("reason")),
        metrics=_metrics(frame.get("metrics") or {}),
        subsets=_subsets(frame.get("table") or {}),
        warnings=[str(line["text"]) for line in frame.get("log") or [] if line["level"] in ("Warn", "Error")],
        seconds=_seconds((frame.get("elapsed") or {}).get("secs") or 0, "elapsed time"),
        run_id=_text(data.get("run_id")) or None,
        url=_text(data.get("target_url")),
        commit=_text(data.get("git_sha")) or None,
        hostname=_text(machine.get("hostname")) or None,
        hardware={"name": _text(gpu["gpu"]), "driver": _text(gpu.get("driver"))} if gpu.get("gpu") else {},
        dirty=bool(data.get("dirty_paths")),
        throttled=(state.get("postcheck") or {}).get("validity") == "invalid",
    )


def _text(value: object) -> str:
    return str(value or "").strip()


def _seconds(value: object, name: str) -> float:
    number = _normal(str(value))
    if isinstance(number, str) or not 0 <= number < _YEAR_3000:
        raise ValueError(f"its {name} is {str(value)[:40]}, not a number of seconds")
    return number


def _metrics(values: Mapping[str, object]) -> dict[str, float]:
    if name := next((name for name, value in values.items() if isinstance(value, str)), None):
        raise ValueError(f"its metric {name[:60]} is text, not a number")
    return finite_numbers(values)


def _subsets(table: dict[str, Any]) -> dict[str, float]:
    rows = [[str(cell["text"]).strip() for cell in row] for row in table.get("rows") or []]
    shares = {row[0]: _normal(row[2].rstrip("% ")) for row in rows if len(row) == 3 and not row[0].startswith("▸")}
    return finite_numbers(shares)


def _items(value: str) -> list[float | str]:
    """A list that is given as `1,4` is recorded as `1, 4`."""
    return [_normal(item.strip()) for item in value.split(",")]


def _normal(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value.lower()
