"""An error that a server logs as it starts is a fault only if the control does not log it too."""

from orchestrator.evidence.models import Attempt


def unexplained(attempt: Attempt, control: Attempt | None) -> list[str]:
    """The lines that the control is not known to log. An import has no log."""
    theirs = control.result.start_errors if control else {}
    return [line for wording, line in attempt.result.start_errors.items() if wording not in theirs]


def fault(attempt: Attempt, control: Attempt | None) -> str | None:
    if control and not control.imported and (lines := unexplained(attempt, control)):
        return f"the server logged an error as it started, which its control does not: {lines[0]}"
    return None


def notes(attempt: Attempt, control: Attempt | None) -> list[str]:
    """For a pass."""
    if lines := unexplained(attempt, control):
        return [f"the server logged an error as it started, with no control to compare: {lines[0]}"]
    lines = list(attempt.result.start_errors.values())
    return [f"the server logged an error as it started, as its control does: {lines[0]}"] if lines else []
