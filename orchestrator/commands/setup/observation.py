"""What `train doctor` reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from orchestrator.errors import TrainError

Status = Literal["pass", "warn", "fail"]


@dataclass(frozen=True)
class Check:
    part: str
    """`configuration`, `repository`, `forge`, `cron`, or a box."""
    name: str
    status: Status
    detail: str
    """What was seen and, unless it passed, the fix."""
    required: bool = True


def tried(part: str, name: str, action: Callable[[], str], required: bool = True) -> Check:
    try:
        return Check(part, name, "pass", action(), required)
    except TrainError as error:
        return Check(part, name, "fail", str(error), required)


def all_well(checks: list[Check]) -> bool:
    return all(check.status != "fail" for check in checks)
