"""Arguments that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.config.locate import find_config

if TYPE_CHECKING:
    from orchestrator.gating.project import Project
    from orchestrator.gating.workspace import Workspace


def _remember_config(context: typer.Context, path: Path | None) -> None:
    if path:
        context.meta["config"] = path


def _show_debug_log(asked: bool) -> None:
    if asked:
        from orchestrator import debug_log

        debug_log.show_on_stderr()


def _gate_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text := text.removeprefix("gate:")):
        raise typer.BadParameter("ID is a gate's number, such as 7. `train status` lists the recent ones.")
    return int(text)


ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "-c", "--config", metavar="FILE", callback=_remember_config, help="Default: the nearest targets.yaml."
    ),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", callback=_show_debug_log, help="Print each call and transition on stderr.")
]
Stack = Annotated[str, typer.Argument(metavar="STACK", help="A base and PRs or branches, such as main+197+204.")]
GateId = Annotated[
    int | None, typer.Argument(metavar="[ID]", parser=_gate_number, help="Default: the latest that you started.")
]
Targets = Annotated[
    list[str] | None, typer.Option("-t", "--target", metavar="NAME", help="Only this target; repeatable.")
]
Jobs = Annotated[list[str] | None, typer.Option("--job", metavar="NAME", help="Only this job; repeatable.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Post = Annotated[bool, typer.Option("--post", help="Post the comment and commit statuses.")]
BuildOnly = Annotated[bool, typer.Option("--build-only", help="Run no workload.")]
Against = Annotated[str | None, typer.Option(metavar="STACK", help="The reference; measured if it is not stored.")]
Rerun = Annotated[bool, typer.Option("--rerun", help="Measure again; earlier attempts stay on record.")]
Fast = Annotated[
    bool, typer.Option("--fast", help="Stop at the first step that settles it: screen, then a short draw.")
]


def config_path(context: typer.Context) -> Path:
    return find_config(context.meta.get("config"))


def project_of(context: typer.Context) -> "Project":
    from orchestrator.config.load import load

    config = load(config_path(context))
    from orchestrator.gating.project import Project

    return Project(config)


def workspace_of(context: typer.Context) -> "Workspace":
    from orchestrator.gating.workspace import existing_workspace

    return existing_workspace(config_path(context))
