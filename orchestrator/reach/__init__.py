"""What each target can see of a git tree."""

from orchestrator.reach.scope import Scope
from orchestrator.reach.survey import Survey
from orchestrator.reach.view import View

__all__ = ["Scope", "Survey", "View"]
