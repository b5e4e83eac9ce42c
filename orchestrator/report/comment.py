"""The PR comment."""

from pathlib import Path

from orchestrator.report.model import Report

MAX_CHARACTERS = 60_000


def comment(folder: Path | None, report: Report, folded: bool = True) -> str:
    """Render the comment, with less and less detail until it fits."""
    from orchestrator.report.templates import render_markdown

    for most, folds in ((40, folded), (5, folded), (1, False)):
        text = render_markdown(folder, "report.md.j2", report, most=most, folded=folds)
        if len(text) <= MAX_CHARACTERS:
            return text
    return (
        render_markdown(None, "headline.md.j2", report)
        + "\nThe rest is too long for a comment: see `train report --json`.\n"
    )
