"""The list of commands."""

from typing import Annotated

import typer

from orchestrator.cli import atlas, cron, gate, pick, running, setup, stored
from orchestrator.cli.arguments import ConfigFile, Verbose

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"train {version('train-gate')}")
        raise typer.Exit


@app.callback()
def train(
    _config: ConfigFile = None,
    _verbose: Verbose = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """May this stack of pull requests land, on every GPU we ship for?

    Exit codes: 0 pass, 1 fail, 2 bad arguments or configuration, 3 incomplete, 4 stale.
    """


app.command()(gate.gate)
app.command()(gate.plan)
app.command()(pick.pick)
app.command()(running.status)
app.command()(running.logs)
app.command()(running.resume)
app.command()(running.cancel)
app.command()(running.report)
app.command()(running.accept)
app.command()(stored.history)
app.command()(stored.compare)
app.command("import")(atlas.import_)
app.command()(cron.cron)
app.command()(cron.approve)
app.command()(setup.init)
app.command()(setup.doctor)
app.command()(setup.demo)
app.command()(setup.schema)
