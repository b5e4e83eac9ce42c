"""`pick`."""

from functools import partial

import typer

from orchestrator.cli.arguments import AsJson, ConfigFile, Rerun, Stack, Targets, Verbose, project_of
from orchestrator.cli.output import show


def pick(
    context: typer.Context,
    stack: Stack,
    targets: Targets = None,
    rerun: Rerun = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Find the largest part of a stack that merges and builds everywhere, and say why each other PR is out."""
    project = project_of(context)
    from orchestrator.cli.progress import watcher
    from orchestrator.commands.pick.picker import Picker, build_now
    from orchestrator.errors import TrainError
    from orchestrator.report.templates import render_markdown

    composed = project.compose(stack)
    try:
        picked = Picker(project, composed, targets or [], partial(build_now, watcher=watcher()), rerun).pick()
    except KeyboardInterrupt:
        raise TrainError("Interrupted. The boxes finish their build, and `train pick` will reuse it.") from None
    data = picked.document()
    show(data, as_json, lambda: render_markdown(project.config.folder, "pick.md.j2", data))
    raise typer.Exit(0 if picked.kept else 1)
