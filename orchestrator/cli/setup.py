"""`init`, `doctor`, `demo` and `schema`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.arguments import AsJson, ConfigFile, Targets, Verbose, project_of
from orchestrator.cli.output import notice, show
from orchestrator.config.locate import FILE_NAME, find_config
from orchestrator.errors import TrainError, UsageError


class FileKind(StrEnum):
    targets = "targets"
    job = "job"
    report = "report"


def init(
    context: typer.Context,
    atlas: Annotated[
        bool, typer.Option("--atlas", help="Write the Atlas matrix; the default in its checkout.")
    ] = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Write a first targets.yaml for the project in this folder. Never overwrites."""
    from orchestrator.commands.atlas.matrix import atlas_start, is_atlas
    from orchestrator.commands.setup.detect import checkout_at
    from orchestrator.commands.setup.init import guessed_start, write_start

    path = find_config(context.meta.get("config") or Path(FILE_NAME))
    start = write_start(path, atlas_start if atlas or is_atlas(checkout_at(path.parent)) else guessed_start)
    print(f"Wrote {' and '.join(map(str, start.files))}. Next:")
    for number, step in enumerate([*start.to_do, "Run `train doctor`."], 1):
        print(f"{number}. {step}")


def doctor(
    context: typer.Context,
    targets: Targets = None,
    wait: Annotated[float, typer.Option(metavar="SECONDS", min=0, help="How long to wait in a box's queue.")] = 30,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Check the configuration, the repository and every box, and give the fix for each failure."""
    from orchestrator.commands.setup.doctor import examine, summary
    from orchestrator.commands.setup.remark import Remark
    from orchestrator.report.templates import environment

    try:
        project = project_of(context)
    except UsageError as error:
        if as_json:
            show(summary([Remark("configuration", FILE_NAME, "fail", str(error))]), as_json, str)
        raise
    found = summary(examine(project, targets or [], wait, notice))
    if as_json:
        show(found, as_json, str)
    else:
        # Not through the comment's filters, which would hide the addresses in ssh's own errors.
        print(environment(None).get_template("doctor.txt.j2").render(found), end="")
    raise typer.Exit(TrainError.exit_code if found["failures"] else 0)


def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[FOLDER]", help="Default: a new ./train-demo.")] = None,
    _verbose: Verbose = False,
) -> None:
    """See it all work on an example project, with a stand-in model and no GPU."""
    from orchestrator.commands.demo.story import tell

    tell(folder)


def schema(
    kind: Annotated[FileKind, typer.Argument(metavar="[targets|job|report]")] = FileKind.targets,
    _verbose: Verbose = False,
) -> None:
    """Print the JSON Schema of targets.yaml, of a job file, or of a gate's report."""
    from orchestrator.resources import SHIPPED

    print((SHIPPED / f"schemas/{kind}.json").read_text(), end="")
