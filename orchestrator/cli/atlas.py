"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import AsJson, ConfigFile, Verbose, project_of
from orchestrator.cli.output import show


def import_(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Atlas's run records or gate records.")],
    target: Annotated[str, typer.Option("-t", "--target", metavar="NAME", help="The target that they ran on.")],
    profile: Annotated[str, typer.Option(metavar="NAME", help="The profile that they were served with.")],
    stack: Annotated[str | None, typer.Option("--stack", metavar="STACK", help="The code that they measured.")] = None,
    host: Annotated[str | None, typer.Option(metavar="NAME", help="The box, so that speed can be compared.")] = None,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Store Atlas's existing records. An imported result can be a reference, and never a pass."""
    project = project_of(context)
    from orchestrator.commands.atlas.importing import import_records
    from orchestrator.report.templates import render_markdown

    data = import_records(project, files, target, profile, stack, host)
    show(data, as_json, lambda: render_markdown(project.config.folder, "import.md.j2", data))
