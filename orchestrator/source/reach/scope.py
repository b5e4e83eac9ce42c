"""A target, as far as reach is concerned."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scope:
    """`sources` and `compat` are normalised paths of files or folders, relative to the repository's root."""

    name: str
    vendor: str
    arch: str
    sources: tuple[str, ...] = ()
    compat: tuple[str, ...] = ()
