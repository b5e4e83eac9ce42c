"""Which of BFCL's rows a run uses. Nothing is random: each subset gives its first rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from orchestrator.contract.bfcl.subsets import HALLUCINATION, LIVE, NON_LIVE
from orchestrator.errors import UsageError

VERSION = "2026.3.23"
REQUIREMENT = f"bfcl-eval=={VERSION}"
# Raise this with any change to the prompts, their order, the request or the marking: it retires stored results.
CLIENT_REVISION = 2
HARNESS = f"{REQUIREMENT}, client {CLIENT_REVISION}"


@dataclass(frozen=True)
class Draw:
    """The defaults are ST-995. A subset no larger than the floor is taken whole; every subset gives a row at least."""

    non_live_pct: float = 62
    live_pct: float = 10
    hallucination_pct: float = 10
    subset_floor: float = 25

    @classmethod
    def from_params(cls, params: Mapping[str, str]) -> Self:
        return cls(**{field.name: float(params[field.name]) for field in fields(cls) if field.name in params})

    def __post_init__(self) -> None:
        for name in ("non_live_pct", "live_pct", "hallucination_pct"):
            if not 0 <= getattr(self, name) <= 100:
                raise UsageError(f"{name} is {getattr(self, name)}; give a percentage from 0 to 100.")


def counts(draw: Draw) -> dict[str, int]:
    """The number of rows drawn from each subset, by name."""
    categories = ((NON_LIVE, draw.non_live_pct), (LIVE, draw.live_pct), (HALLUCINATION, draw.hallucination_pct))
    drawn = {
        subset: rows if rows <= draw.subset_floor else max(1, int(rows * percent / 100))
        for category, percent in categories
        for subset, rows in category.items()
    }
    return dict(sorted(drawn.items()))


def size(draw: Draw) -> int:
    return sum(counts(draw).values())
