"""Atlas's own benchmarks, and the means to end its BFCL draw early."""

from orchestrator.runner.workloads.atlas.workload import HARNESS_PORT, AtlasWorkload

__all__ = ["HARNESS_PORT", "AtlasWorkload"]
