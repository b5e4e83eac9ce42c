"""What was asked of a gate."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Options:
    targets: list[str] = field(default_factory=list)
    build_only: bool = False
    against: str | None = None
    fast: bool = False
    rerun: bool = False
    keep_going: bool = False
