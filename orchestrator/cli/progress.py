"""Show what each box is doing: a live table on a terminal, plain lines in a pipe."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from orchestrator.cli.output import notice
from orchestrator.contract.plan import BUILD
from orchestrator.contract.result import Result
from orchestrator.evidence.models import Run
from orchestrator.report import figures

if TYPE_CHECKING:
    from rich.console import RenderableType

Progress = dict[str, Any]

_BRIEF_PHASES = ("connecting", "checking out", "sending a first request", "stopping the server", "done")
_FIRST_COUNT_AFTER, _COUNT_AT_LEAST_EVERY = 60, 900
_NARROW = 90


class Silent:
    def progress(self, run: Run, progress: Progress) -> None:
        pass

    def result(self, run: Run, result: Result) -> None:
        pass

    def notice(self, text: str) -> None:
        notice(text)


class Lines(Silent):
    def __init__(self) -> None:
        self._shown: dict[int, Progress] = {}

    def progress(self, run: Run, progress: Progress) -> None:
        if not progress or progress["phase"] in _BRIEF_PHASES:
            return
        shown = self._shown.get(run.id, {})
        then = shown.get("elapsed", 0)
        count_is_due = progress.get("elapsed", 0) - then >= min(max(then, _FIRST_COUNT_AFTER), _COUNT_AT_LEAST_EVERY)
        if _doing(progress) != _doing(shown) or count_is_due:
            self._shown[run.id] = progress
            self._tell(run, figures.progress(progress))

    def result(self, run: Run, result: Result) -> None:
        self._tell(run, _outcome(result))

    def _tell(self, run: Run, text: str) -> None:
        self.notice(f"{_name(run)}: {_printable(text)}")


class Table(Lines):
    """Results scroll past above a row per box."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._console = Console(stderr=True)
        self._rows: dict[str, tuple[Progress, float]] = {}
        self.live = Live(
            get_renderable=self._draw,
            console=self._console,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
        )

    def progress(self, run: Run, progress: Progress) -> None:
        if progress.get("final") and run.trouble:
            self._tell(run, run.trouble)
        if progress:
            shown, since = self._rows.get(_name(run), ({}, 0))
            if _doing(progress) != _doing(shown) or "elapsed" in progress:
                since = time.monotonic() - progress.get("elapsed", 0)
            # A new dict, since another thread draws.
            self._rows = self._rows | {_name(run): (progress, since)}

    def notice(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, emoji=False)

    def _draw(self) -> "RenderableType":
        from rich import console, progress_bar, table, text

        grid = table.Table.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(style="dim", no_wrap=True, justify="right")
        for name, (event, since) in self._rows.items():
            doing: RenderableType = text.Text(_printable(figures.progress(event)), "dim" if event.get("final") else "")
            if event.get("done"):
                bar = progress_bar.ProgressBar(event["total"], event["done"], 10 + 14 * (self._console.width > _NARROW))
                beside = table.Table.grid(padding=(0, 2))
                beside.add_row(bar, doing)
                doing = beside
            grid.add_row(text.Text(name), "" if event.get("final") else _clock(time.monotonic() - since), doing)
        return console.Group("", grid, text.Text("Ctrl-C detaches; the boxes carry on.", "dim"))


@contextmanager
def watching() -> Iterator[Lines]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    table = Table()
    with table.live:
        yield table


def _outcome(result: Result) -> str:
    step, took = figures.step_name(result.step), f"in {figures.duration(result.seconds)}"
    if result.reused_by or result.outcome == "reused":
        return f"{step}: reused"
    if result.outcome != "measured":
        return f"{step}: {'no answer' if result.outcome == 'trouble' else result.outcome}: {result.reason}"
    score = figures.score(result.metrics) or ("stopped early" if result.stopped else "finished")
    return f"built {took}" if result.step == BUILD else f"{step}: {score} {took}"


def _doing(progress: Progress) -> tuple[object, object]:
    return progress.get("step"), progress.get("phase")


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _name(run: Run) -> str:
    return run.folder.rpartition("/")[2]


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
