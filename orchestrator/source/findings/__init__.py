"""Cross-vendor breaks that show in the tree alone. They warn; the compiler decides."""

from orchestrator.source.findings.collect import find
from orchestrator.source.findings.finding import Finding

__all__ = ["Finding", "find"]
