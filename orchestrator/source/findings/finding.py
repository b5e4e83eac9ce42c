"""What the checks report."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Finding:
    rule: str
    file: str
    line: int | None
    via: str | None
    message: str


class Fault(NamedTuple):
    """A finding about one tree, before it is known whether the change introduced it."""

    finding: Finding
    about: str  # with the rule and the file, says whether the base has the same fault
    start: str  # the file that the compiler was started on
    in_own_sources: bool
