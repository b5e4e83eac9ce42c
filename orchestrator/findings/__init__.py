"""Cross-vendor breaks that show in the tree alone. They warn; the compiler decides."""

from orchestrator.findings.collect import find
from orchestrator.findings.finding import Finding

__all__ = ["Finding", "find"]
