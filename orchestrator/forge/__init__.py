"""GitHub, GitHub Enterprise and Gitea: read pull requests, keep one comment on each, and set commit statuses."""

from orchestrator.forge.address import Kind
from orchestrator.forge.client import Forge, Pull, State, connect
from orchestrator.forge.failures import ForgeError

__all__ = ["Forge", "ForgeError", "Kind", "Pull", "State", "connect"]
