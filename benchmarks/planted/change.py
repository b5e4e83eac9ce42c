"""A change to llama.cpp, of which it is known whether a gate should pass it."""

from dataclasses import dataclass
from typing import Literal

Edit = tuple[str, str, str]
"""A file, a text that it holds exactly once, and the text to put in its place."""

Kind = Literal["fault", "same arithmetic", "other arithmetic"]
"""The last two are harmless."""


@dataclass(frozen=True)
class Change:
    name: str
    title: str
    """What its author would call it."""
    kind: Kind
    effect: str
    """What a user would see."""
    edits: list[Edit]
    """Only of .c and .cpp files, so that a build takes seconds."""

    @property
    def is_fault(self) -> bool:
        return self.kind == "fault"
