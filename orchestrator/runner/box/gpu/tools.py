"""Run a vendor's tool, and read values that may be N/A."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from orchestrator.runner.box.gpu.reading import ProbeError

DEADLINE_S = 30.0
Value = TypeVar("Value")


def run_tool(command: list[str], env: Mapping[str, str]) -> str:
    try:
        process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ProbeError(f"cannot be started: {error}") from error
    try:
        output, complaints = process.communicate(timeout=DEADLINE_S)
    except subprocess.TimeoutExpired:
        raise ProbeError(f"gave no answer in {DEADLINE_S:g} s") from None
    finally:
        if process.returncode is None:
            # A tool that is stuck in the driver outlasts SIGKILL, so this wait has a limit too.
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate(timeout=1)
    if process.returncode:
        raise ProbeError(f"exited with {process.returncode}: {gist(output + complaints)}")
    return output


def json_in(output: str) -> Any:
    """AMD's tools print warnings around their JSON."""
    start = re.search(r"^(?:\{|\[\s*[{\]])", output, re.MULTILINE)
    try:
        return json.JSONDecoder().raw_decode(output, start.start() if start else 0)[0]
    except ValueError:
        raise ProbeError(f"printed no JSON: {gist(output)}") from None


def gist(output: str) -> str:
    return " ".join(output[-400:].split()) or "no output"


def dig(value: Any, *keys: object) -> Any:
    """Any section may be the text N/A in place of a mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_of(value: object) -> str | None:
    text = value.strip() if isinstance(value, str) else ""
    return None if text in ("", "N/A") or text.startswith("[") else text


def number_of(value: object) -> float | None:
    """Read 41, "41.0 C" or {"value": 41, "unit": "C"}."""
    found = re.match(r"\d{1,20}(?:\.\d+)?", str(value.get("value") if isinstance(value, dict) else value))
    return float(found[0]) if found else None


def whole_of(value: object) -> int | None:
    number = number_of(value)
    return None if number is None else int(number)


def highest(values: Iterable[object]) -> float | None:
    return max((number for number in map(number_of, values) if number is not None), default=None)


def addresses_in(text: object) -> tuple[str, ...]:
    """PCI addresses without their function, which is how an Xid gives them."""
    return tuple(re.findall(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}", str(text).lower()))


def any_active(values: Iterable[object]) -> bool | None:
    states = {str(value).lower() for value in values}
    return "active" in states if states & {"active", "not active"} else None


def if_known(merge: Callable[[list[Any]], Value], values: Iterable[object]) -> Value | None:
    known = list(values)
    return None if None in known else merge(known)
