"""`status`, `logs`, `resume`, `cancel`, `accept` and `report`: the commands about a gate that is already recorded."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.boxes.mode import Mode
from orchestrator.cli.arguments import AsJson, ConfigFile, GateId, Post, Targets, Verbose, config_path, workspace_of
from orchestrator.cli.output import notice
from orchestrator.errors import TrainError, UsageError

if TYPE_CHECKING:
    from orchestrator.gating.workspace import Workspace


def _attend(workspace: "Workspace", gate_id: int, mode: Mode) -> None:
    from orchestrator.cli.following import detach_on_sigterm
    from orchestrator.cli.progress import Notices, watcher
    from orchestrator.gating.attend import see_through

    detach_on_sigterm()
    see_through(workspace, gate_id, mode, Notices() if mode is Mode.PEEK else watcher())


def status(
    context: typer.Context,
    gate_id: GateId = None,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Collect what a gate's boxes have so far, and show where each one is."""
    from orchestrator.cli.following import show_status
    from orchestrator.evidence.queries import gate_by_id

    workspace = workspace_of(context)
    with workspace.db.read() as session:
        gate = gate_by_id(session, gate_id)
    if gate.is_open:
        _attend(workspace, gate.id, Mode.PEEK)
    raise typer.Exit(show_status(workspace, gate.id, as_json))


def logs(
    context: typer.Context,
    gate_id: GateId = None,
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Keep printing until the gate ends.")] = False,
    targets: Targets = None,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Print a gate's build, server and job logs."""
    from orchestrator.gating.follow.logs import stream_logs

    shown = ""

    def output(name: str, data: bytes) -> None:
        nonlocal shown
        sys.stdout.buffer.write((f"\n==> {name} <==\n".encode() if name != shown else b"") + data)
        sys.stdout.buffer.flush()
        shown = name

    try:
        stream_logs(workspace_of(context), gate_id, targets or [], follow, output, notice)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def resume(
    context: typer.Context,
    gate_id: GateId = None,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Follow a gate to its verdict, starting again only what was interrupted."""
    from orchestrator.cli.following import exit_with_report
    from orchestrator.evidence.queries import gate_by_id
    from orchestrator.gating import lifecycle

    workspace = workspace_of(context)
    with workspace.db.write() as session:
        gate = gate_by_id(session, gate_id)
        lifecycle.reopen(gate)
    _attend(workspace, gate.id, Mode.FOLLOW)
    exit_with_report(workspace, gate.id, as_json)


def cancel(
    context: typer.Context,
    gate_id: GateId = None,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Stop a gate on every box. Finished results are kept."""
    from orchestrator.cli.following import show_status
    from orchestrator.evidence.queries import gate_by_id, own_latest_gate
    from orchestrator.gating import lifecycle

    workspace = workspace_of(context)
    with workspace.db.write() as session:
        gate = gate_by_id(session, gate_id)
        if gate_id is None and gate is not own_latest_gate(session):
            raise UsageError(f"You have started no gate. To stop gate {gate.id}, {gate.spec}, name its number.")
        gate_id, running = gate.id, lifecycle.cancel(gate)
    if running:
        _attend(workspace, gate_id, Mode.FOLLOW)
    else:
        notice(f"Gate {gate_id} had already ended.")
    show_status(workspace, gate_id, as_json)
    with workspace.db.read() as session:
        if unreached := [run.host for run in gate_by_id(session, gate_id).runs if not run.is_over]:
            raise TrainError(
                f"{', '.join(unreached)} may still be running. Repeat `train cancel {gate_id}` when it answers."
            )


def accept(
    context: typer.Context,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Why the change is intended. It stays on record.")],
    gate_id: GateId = None,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Take a bare base's failed or changed results as its new reference."""
    from orchestrator.cli.following import exit_with_report
    from orchestrator.commands.accept import accept

    workspace = workspace_of(context)
    accepted = accept(workspace, gate_id, why)
    notice(f"The results of gate {accepted} are now the reference of its base.")
    _attend(workspace, accepted, Mode.FOLLOW)
    exit_with_report(workspace, accepted, as_json)


def report(
    context: typer.Context,
    gate_id: GateId = None,
    post: Post = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Print a gate's PR comment again, from the database alone."""
    from orchestrator.cli.following import exit_with_report

    workspace = workspace_of(context)
    if post:
        from orchestrator.cli.progress import watcher
        from orchestrator.config.load import load
        from orchestrator.gating.deliver.delivery import post_again

        current = None
        with contextlib.suppress(UsageError):
            current = load(config_path(context)).settings
        if problems := post_again(workspace, gate_id, watcher(), current):
            raise TrainError(" ".join(problems))
    exit_with_report(workspace, gate_id, as_json)
