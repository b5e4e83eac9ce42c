"""What each target can see of a git tree."""

from orchestrator.source.reach.scope import Scope
from orchestrator.source.reach.survey import Survey
from orchestrator.source.reach.view import View

__all__ = ["Scope", "Survey", "View"]
