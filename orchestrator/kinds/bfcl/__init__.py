"""BFCL on the controller: the pinned data, the bundle that goes to a box, and the rescoring of Atlas's responses."""

from orchestrator.kinds.bfcl.dataset import HARNESS, bundle
from orchestrator.kinds.bfcl.draw import Draw, size
from orchestrator.kinds.bfcl.responses import Rescored, rescore

__all__ = ["HARNESS", "Draw", "Rescored", "bundle", "rescore", "size"]
