"""`gate` and `plan`."""

from typing import Annotated

import typer

from orchestrator.cli.arguments import Against, AsJson, BuildOnly, ConfigFile, Fast, Post, Stack, Targets, project_of
from orchestrator.cli.output import notice, show


def gate(
    context: typer.Context,
    stack: Stack,
    targets: Targets = None,
    build_only: BuildOnly = False,
    against: Against = None,
    fast: Fast = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Measure again; earlier attempts stay on record.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Run everything, even after a failure.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Start the boxes and return.")] = False,
    post: Post = False,
    as_json: AsJson = False,
    _: ConfigFile = None,
) -> None:
    """Merge a stack, build and measure it on every target, and say whether it may land."""
    project = project_of(context)
    from orchestrator.cli.following import attend, exit_with_report, show_status
    from orchestrator.evidence.queries import gate_by_id
    from orchestrator.gating.prepare.start import start
    from orchestrator.plan.options import Options

    request = project.ask(stack, Options(targets or [], build_only, against, fast, rerun, keep_going))
    if post:
        from orchestrator.gating.deliver.posting import check_can_post

        for warning in check_can_post(project.config.settings):
            notice(warning)
    started = start(request, post)
    verb = "is already running; attaching to" if started.attached else "is"
    notice(f"{request.stack.spec} {verb} gate {started.gate_id}.")
    for warning in started.warnings:
        notice(warning)
    attend(project.workspace, started.gate_id, "LAUNCH" if detach else "FOLLOW", quiet=detach)
    if not detach:
        exit_with_report(project.workspace, started.gate_id, as_json)
    with project.workspace.db.read() as session:
        runs = gate_by_id(session, started.gate_id).runs
    if all(run.state == "done" for run in runs):
        exit_with_report(project.workspace, started.gate_id, as_json)
    code = show_status(project.workspace, started.gate_id, as_json)
    notice(f"Detached. Follow with `train resume {started.gate_id}`, or stop with `train cancel {started.gate_id}`.")
    raise typer.Exit(code if code == 1 or any(run.trouble for run in runs) else 0)


def plan(
    context: typer.Context,
    stack: Stack,
    targets: Targets = None,
    build_only: BuildOnly = False,
    against: Against = None,
    fast: Fast = False,
    as_json: AsJson = False,
    _: ConfigFile = None,
) -> None:
    """Show what merges, what each target sees, static findings and expected hours. Contacts no box."""
    project = project_of(context)
    from orchestrator.gating.prepare.preview import preview
    from orchestrator.plan.options import Options
    from orchestrator.report.templates import render_markdown

    request = project.ask(stack, Options(targets or [], build_only, against, fast))
    data = preview(request)
    show(data, as_json, lambda: render_markdown(project.config.folder, "plan.md.j2", **data, most=20))
    raise typer.Exit(1 if request.stack.conflicts else 0)
