"""`history` and `compare`: the commands about stored results."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import AsJson, ConfigFile, Targets, Verbose, project_of, workspace_of
from orchestrator.cli.output import notice, show
from orchestrator.errors import UsageError

_ROWS, _POINTS, _MOST = 20, 100, 10_000


def history(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="Where --html writes. Default: stdout.")] = None,
    targets: Targets = None,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="Only this job.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=_MOST, help=f"Results per target and job. Default: {_ROWS}; {_POINTS} with --html."
        ),
    ] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one self-contained page of charts.")] = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Show stored scores per target and job, with their trends and drift."""
    if file and not html:
        raise UsageError(f"`{file}` is a file name, which only --html takes. To choose a target, write `-t {file}`.")
    if html and as_json:
        raise UsageError("--html and --json each choose the output. Keep one.")
    workspace = workspace_of(context)
    from orchestrator.commands.history import charts, trends
    from orchestrator.report.templates import render_markdown

    with workspace.db.read() as session:
        data = trends.history(session, targets or [], job, limit or (_POINTS if html else _ROWS))
    if not html:
        show(data, as_json, lambda: render_markdown(workspace.folder, "history.md.j2", data))
    elif file and str(file) != "-":
        try:
            file.write_text(charts.page(workspace.folder, data), encoding="utf-8", errors="replace")
        except OSError as error:
            raise UsageError(f"Cannot write {file}: {error.strerror}. Name a file in a folder that exists.") from None
        notice(f"Wrote {file}.")
    else:
        print(charts.page(workspace.folder, data), end="")


def compare(
    context: typer.Context,
    a: Annotated[str, typer.Argument(metavar="A", help="The earlier side: a stored STACK, or a gate such as gate:12.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later side. Each delta is B minus A.")],
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Put two stored stacks side by side, down to subsets and samples. Measures nothing."""
    project = project_of(context)
    from orchestrator.commands.history.comparison import comparison
    from orchestrator.commands.history.sides import find
    from orchestrator.report.templates import render_markdown

    base = project.config.settings.base
    with project.workspace.db.read() as session:
        data = comparison(session, find(session, a, base), find(session, b, base))
    show(data, as_json, lambda: render_markdown(project.config.folder, "compare.md.j2", data))
