"""`gate` and `plan`."""

from typing import Annotated

import typer

from orchestrator.cli.arguments import (
    Against,
    AsJson,
    BuildOnly,
    ConfigFile,
    Fast,
    Jobs,
    Post,
    Rerun,
    Stack,
    Targets,
    Verbose,
    project_of,
)
from orchestrator.cli.output import notice, show


def gate(
    context: typer.Context,
    stack: Stack,
    targets: Targets = None,
    jobs: Jobs = None,
    build_only: BuildOnly = False,
    against: Against = None,
    fast: Fast = False,
    rerun: Rerun = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Run everything, even after a failure.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Start the boxes and return.")] = False,
    post: Post = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Merge a stack, build and measure it on every target, and say whether it may land."""
    project = project_of(context)
    from orchestrator.boxes.mode import Mode
    from orchestrator.cli.following import detach_on_sigterm, exit_with_report, show_status
    from orchestrator.cli.progress import Notices, watcher
    from orchestrator.evidence.queries import gate_by_id
    from orchestrator.gating.run_gate import run_gate
    from orchestrator.plan.options import Options

    detach_on_sigterm()
    options = Options(targets or [], build_only, against, fast, rerun, keep_going, jobs or [])
    if detach:
        gate_id = run_gate(project, stack, options, post, Mode.LAUNCH, Notices())
    else:
        gate_id = run_gate(project, stack, options, post, Mode.FOLLOW, watcher())
    with project.workspace.db.read() as session:
        runs = gate_by_id(session, gate_id).runs
    if not detach or all(run.is_over for run in runs):
        exit_with_report(project.workspace, gate_id, as_json)
    code = show_status(project.workspace, gate_id, as_json)
    notice(f"Detached. Follow with `train resume {gate_id}`, or stop with `train cancel {gate_id}`.")
    raise typer.Exit(code if code == 1 or any(run.trouble for run in runs) else 0)


def plan(
    context: typer.Context,
    stack: Stack,
    targets: Targets = None,
    jobs: Jobs = None,
    build_only: BuildOnly = False,
    against: Against = None,
    fast: Fast = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Show what merges, what each target sees, static findings and expected hours. Contacts no box."""
    project = project_of(context)
    from orchestrator.gating.prepare.preview import preview
    from orchestrator.plan.options import Options
    from orchestrator.report.templates import render_markdown

    request = project.ask(stack, Options(targets or [], build_only, against, fast, jobs=jobs or []))
    data = preview(request)
    show(data, as_json, lambda: render_markdown(project.config.folder, "plan.md.j2", data, most=20))
    raise typer.Exit(1 if request.stack.conflicts else 0)
