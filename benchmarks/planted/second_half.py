"""Changes written only after the design of `--fast` was fixed."""

from benchmarks.planted.change import Change

CHANGES: list[Change] = []
