"""`cron` and `approve`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.arguments import AsJson, ConfigFile, Verbose, config_path, project_of, workspace_of
from orchestrator.cli.output import notice, show
from orchestrator.errors import TrainError, UsageError

if TYPE_CHECKING:
    from orchestrator.schema.settings import Settings


def cron(
    context: typer.Context,
    install: Annotated[bool, typer.Option("--install", help="Add this configuration's line to your crontab.")] = False,
    uninstall: Annotated[bool, typer.Option("--uninstall", help="Remove that line.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the line; change and run nothing.")] = False,
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """One unattended tick: collect and deliver open gates, and gate whatever has changed."""
    if install and uninstall:
        raise UsageError("--install and --uninstall contradict each other. Give one.")
    if uninstall and not dry_run:
        from orchestrator.commands.cron import crontab

        changed = crontab.uninstall(config_path(context))
        said = "The line is removed from your crontab." if changed else "Your crontab has no line for this file."
        _say({"changed": changed}, as_json, said)
    elif install or dry_run:
        _install(context, dry_run, as_json)
    else:
        _tick(context, as_json)


def approve(
    context: typer.Context,
    pr: Annotated[str, typer.Argument(metavar="N[@SHA]", help="A PR, and best also the commit that you read.")],
    as_json: AsJson = False,
    _config: ConfigFile = None,
    _verbose: Verbose = False,
) -> None:
    """Let `train cron` run one head of a fork's or bot's PR on your boxes. A later push is not approved."""
    project = project_of(context)
    from orchestrator.commands.cron import trust
    from orchestrator.report.templates import render_markdown

    approved = trust.approve(project, pr)
    show(approved, as_json, lambda: render_markdown(project.config.folder, "cron-approved.md.j2", approved))


def _say(data: object, as_json: bool, text: str) -> None:
    if as_json:
        show(data, True, str)
    else:
        print(text)


def _install(context: typer.Context, dry_run: bool, as_json: bool) -> None:
    from orchestrator.commands.cron import crontab
    from orchestrator.config.load import load

    path = config_path(context)
    config = load(path)
    log, schedule = config.state / "cron.log", config.settings.cron.schedule
    line = crontab.entry(path, log, schedule)
    changed = not dry_run and crontab.install(path, log, schedule)
    _say({"line": line, "log": str(log), "changed": changed}, as_json, line)
    if not dry_run:
        notice(f"{'Installed' if changed else 'It was installed already'}. Ticks write to {log}.")
        _warn_of_gaps(config.settings)


def _warn_of_gaps(settings: "Settings") -> None:
    from orchestrator.forge.tokens import find_token
    from orchestrator.gating.deliver.posting import connect_forge

    cron = settings.cron
    if not (cron.stacks or cron.looks_at_prs):
        notice("Ticks will only collect gates that you start. Set `cron.stacks` or `cron.label` in targets.yaml.")
    if cron.post or cron.looks_at_prs:
        try:
            with connect_forge(settings) as forge:
                if not find_token(forge.address, in_variables=False):
                    needed = "post" if cron.post else "read a private repository"
                    file = f"~/.config/train/tokens/{forge.address.host}"
                    notice(f"cron has none of your variables. To let it {needed}, save a token in {file}.")
        except TrainError as error:
            notice(f"Ticks would fail now: {error}")


def _tick(context: typer.Context, as_json: bool) -> None:
    from orchestrator.commands.cron.collect import Collector
    from orchestrator.commands.cron.tick import Tick
    from orchestrator.commands.cron.tick_log import TickEvent, TickLog

    def tell(event: TickEvent) -> None:
        line = time.strftime("%Y-%m-%d %H:%M:%S ") + "".join(c if c.isprintable() else " " for c in event["text"])
        if as_json or event["event"] in ("problem", "notice"):
            notice(line)
        else:
            print(line, flush=True)

    tick_log, project = TickLog(tell), None
    config_path(context)
    # A mistake in targets.yaml starts nothing new, but must not leave a finished gate unread.
    with tick_log.noting_trouble():
        project = project_of(context)
    workspace = project.workspace if project else workspace_of(context)
    collector = Collector(workspace, project.config.settings if project else None, tick_log)
    try:
        collector.collect()
        with tick_log.noting_trouble():
            if project:
                Tick(project, collector, tick_log).start_what_is_due()
        collector.wait()
    except KeyboardInterrupt:
        raise TrainError("Interrupted. The boxes carry on, and the next tick collects them.") from None
    if as_json:
        show({"events": tick_log.events}, True, str)
    raise typer.Exit(max((event.get("exit_code", 0) for event in tick_log.events), default=0))
