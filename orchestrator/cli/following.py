"""What the commands about one gate have in common."""

import signal
import sys
from typing import NoReturn

import typer

from orchestrator.cli.output import notice, show
from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.gating.workspace import Workspace
from orchestrator.report.document import document, other_gates
from orchestrator.verdict.gate import EXIT_CODES


def detach_on_sigterm() -> None:
    """As on Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def exit_with_report(workspace: Workspace, gate_id: int | None, as_json: bool) -> NoReturn:
    with workspace.db.read() as session:
        report = document(session, queries.gate_by_id(session, gate_id))

    def markdown() -> str:
        from orchestrator.report.comment import comment

        folded = not sys.stdout.isatty()
        try:
            return comment(workspace.folder, report, folded)
        except UsageError as error:
            notice(f"train: {error} The shipped template is used instead.")
            return comment(None, report, folded)

    show(report, as_json, markdown)
    raise typer.Exit(EXIT_CODES[report.verdict])


def show_status(workspace: Workspace, gate_id: int, as_json: bool) -> int:
    """Returns the verdict's exit code."""
    with workspace.db.read() as session:
        report = document(session, queries.gate_by_id(session, gate_id))
        report = report.model_copy(update={"others": other_gates(session, gate_id)})

    def markdown() -> str:
        from orchestrator.report.templates import render_markdown

        return render_markdown(workspace.folder, "status.md.j2", report)

    show(report, as_json, markdown)
    return EXIT_CODES[report.verdict]
