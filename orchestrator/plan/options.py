"""What was asked of a gate."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class Options:
    targets: list[str] = field(default_factory=list)
    build_only: bool = False
    against: str | None = None
    fast: bool = False
    rerun: bool = False
    keep_going: bool = False
    jobs: list[str] = field(default_factory=list)

    def to_json(self) -> object:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls(**data)
