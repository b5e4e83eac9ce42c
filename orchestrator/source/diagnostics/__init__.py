"""Turn a failed build's log into its first causes."""

from orchestrator.source.diagnostics.causes import Diagnostic, first_causes

__all__ = ["Diagnostic", "first_causes"]
