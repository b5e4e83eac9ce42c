"""What the commands that attend a gate have in common."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer

from orchestrator.cli.output import notice, show
from orchestrator.errors import TrainError, UsageError
from orchestrator.evidence import queries
from orchestrator.gating.workspace import Workspace
from orchestrator.report.comment import comment
from orchestrator.report.document import document
from orchestrator.report.templates import render_markdown
from orchestrator.verdict.gate import EXIT_CODES


@contextmanager
def _detaching_on_interrupt(workspace: Workspace, gate_id: int) -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        with workspace.db.read() as session:
            runs = queries.gate_by_id(session, gate_id).runs
        unsent = ", ".join(dict.fromkeys(run.target for run in runs if run.state in ("pending", "sent")))
        state = f", but {unsent} may not have started" if unsent else "; the boxes carry on"
        notice(f"\nDetached{state}. Follow with `train resume {gate_id}`; stop with `train cancel {gate_id}`.")
        raise typer.Exit(TrainError.exit_code) from None


def attend(workspace: Workspace, gate_id: int, mode_name: str, quiet: bool = False) -> None:
    from orchestrator.boxes.connection import Mode
    from orchestrator.cli.progress import Silent, watching
    from orchestrator.gating.deliver.delivery import deliver
    from orchestrator.gating.follow.follower import follow

    with _detaching_on_interrupt(workspace, gate_id):
        if quiet:
            follow(workspace, [gate_id], Mode[mode_name], Silent())
        else:
            with watching() as watcher:
                follow(workspace, [gate_id], Mode[mode_name], watcher)
        for problem in deliver(workspace, gate_id):
            notice(problem)


def exit_with_report(workspace: Workspace, gate_id: int | None, as_json: bool) -> NoReturn:
    with workspace.db.read() as session:
        report = document(session, queries.gate_by_id(session, gate_id))

    def markdown() -> str:
        folded = not sys.stdout.isatty()
        try:
            return comment(workspace.folder, report, folded)
        except UsageError as error:
            notice(f"train: {error} The shipped template is used instead.")
            return comment(None, report, folded)

    show(report, as_json, markdown)
    raise typer.Exit(EXIT_CODES[report["verdict"]])


def show_status(workspace: Workspace, gate_id: int, as_json: bool) -> int:
    """Returns the verdict's exit code."""
    with workspace.db.read() as session:
        report = document(session, queries.gate_by_id(session, gate_id))
        others = {gate.id: gate for gate in (*queries.recent_gates(session), *queries.open_gates(session))}
        report["others"] = [
            {"id": number, "spec": gate.spec, "state": gate.verdict if gate.finished else "running"}
            for number, gate in sorted(others.items(), reverse=True)
            if number != gate_id
        ]
    show(report, as_json, lambda: render_markdown(workspace.folder, "status.md.j2", **report))
    return EXIT_CODES[report["verdict"]]
