"""Show what each box is doing: a live table on a terminal, plain lines in a pipe."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from orchestrator.cli.output import notice
from orchestrator.evidence.models import Run
from orchestrator.report import figures
from orchestrator.runner.result import Result

_COUNT_EVERY = 60


class Silent:
    def progress(self, run: Run, progress: dict[str, Any]) -> None:
        pass

    def result(self, run: Run, result: Result) -> None:
        pass

    def notice(self, text: str) -> None:
        notice(text)


class Lines(Silent):
    def __init__(self) -> None:
        self._last: dict[int, tuple[object, float]] = {}

    def progress(self, run: Run, progress: dict[str, Any]) -> None:
        state = (progress.get("step"), progress.get("phase"), "done" in progress)
        shown, when = self._last.get(run.id, (None, 0))
        if progress and (state != shown or ("done" in progress and time.monotonic() - when > _COUNT_EVERY)):
            self._last[run.id] = state, time.monotonic()
            self.notice(f"{_name(run)}: {_printable(figures.progress(progress))}")

    def result(self, run: Run, result: Result) -> None:
        took = f"in {figures.duration(result.seconds)}"
        score = figures.score(result.metrics) or ("stopped early" if result.stopped else "finished")
        outcome = {"measured": f"{score} {took}", "reused": "reused", "trouble": f"no answer: {result.reason}"}
        told = "reused" if result.reused_by else outcome.get(result.outcome, f"{result.outcome}: {result.reason}")
        self.notice(f"{_name(run)}: {figures.step_name(result.step)}: {_printable(told)}")


class Table(Lines):
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self.live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        self._rows: dict[int, tuple[str, dict[str, Any]]] = {}

    def progress(self, run: Run, progress: dict[str, Any]) -> None:
        from rich import progress_bar, table, text

        if progress.get("final") and run.trouble:
            self.notice(f"{_name(run)}: {_printable(run.trouble)}")
        if progress:
            self._rows[run.id] = _name(run), progress
        grid = table.Table.grid(padding=(0, 2))
        for name, event in self._rows.values():
            bar = progress_bar.ProgressBar(event["total"], event["done"], width=20) if "done" in event else ""
            grid.add_row(text.Text(name, "bold"), text.Text(_printable(figures.progress(event))), bar)
        self.live.update(grid, refresh=True)

    def notice(self, text: str) -> None:
        self.live.console.print(text, markup=False, highlight=False, emoji=False)


@contextmanager
def watching() -> Iterator[Lines]:
    if not sys.stderr.isatty():
        yield Lines()
        return
    table = Table()
    with table.live:
        yield table


def _name(run: Run) -> str:
    return run.folder.rpartition("/")[2]


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
