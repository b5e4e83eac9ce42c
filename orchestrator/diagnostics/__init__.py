"""Turn a failed build's log into its first causes."""

from orchestrator.diagnostics.causes import Diagnostic, first_causes

__all__ = ["Diagnostic", "first_causes"]
