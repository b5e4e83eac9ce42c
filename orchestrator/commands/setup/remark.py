"""One line of `train doctor`."""

from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.contract.result import Grade
from orchestrator.errors import TrainError


@dataclass(frozen=True)
class Remark:
    part: str
    """`configuration`, `repository`, `forge`, `cron`, or a box."""
    name: str
    status: Grade
    detail: str
    """What was seen and, unless it passed, the fix."""
    required: bool = True


def tried(part: str, name: str, action: Callable[[], str], required: bool = True) -> Remark:
    try:
        return Remark(part, name, "pass", action(), required)
    except TrainError as error:
        return Remark(part, name, "fail", str(error), required)


def all_well(remarks: list[Remark]) -> bool:
    return all(remark.status != "fail" for remark in remarks)
