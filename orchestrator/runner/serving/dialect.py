"""What one server's log says in words of its own."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    phrases: dict[bytes, str] = field(default_factory=dict)
    """A line with one of these counts as that kind, whatever its level."""
    faults_once_serving: dict[bytes, bytes] = field(default_factory=dict)
    """Patterns of lines that are harmless while it loads, each under a phrase that it holds."""
    kv_tokens: dict[bytes, bytes] = field(default_factory=dict)
    """Patterns whose first group is the size of the KV pool, each under a phrase that it holds."""
    out_of_memory: tuple[str, ...] = ()
