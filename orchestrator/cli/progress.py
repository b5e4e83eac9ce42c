"""Show what each box is doing: a live table on a terminal, plain lines in a pipe."""

import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from orchestrator import figures
from orchestrator.cli.output import notice
from orchestrator.contract.messages import Progress
from orchestrator.contract.plan import BUILD
from orchestrator.contract.result import Result
from orchestrator.evidence.models import Run
from orchestrator.gating.watcher import Watcher
from orchestrator.report import wording

if TYPE_CHECKING:
    from rich.console import RenderableType

_BRIEF_PHASES = (
    "connecting",
    "waiting for the stack's own run",
    "checking out",
    "sending a first request",
    "stopping the server",
)
_FIRST_COUNT_AFTER, _COUNT_AT_LEAST_EVERY = 60, 900
_NARROW = 90
_NOTHING = Progress(phase="")


class Notices(Watcher):
    def notice(self, text: str) -> None:
        notice(text)


class Lines(Notices):
    def __init__(self) -> None:
        self._shown: dict[int, Progress] = {}

    def progress(self, run: Run, progress: Progress) -> None:
        if progress["phase"] in _BRIEF_PHASES:
            return
        shown = self._shown.get(run.id, _NOTHING)
        then = shown.get("elapsed", 0)
        count_is_due = progress.get("elapsed", 0) - then >= min(max(then, _FIRST_COUNT_AFTER), _COUNT_AT_LEAST_EVERY)
        if _doing(progress) != _doing(shown) or count_is_due:
            self._shown[run.id] = progress
            self._tell(run, wording.progress(progress))

    def result(self, run: Run, result: Result) -> None:
        self._tell(run, _outcome(result))

    def left(self, run: Run) -> None:
        if run.trouble:
            self._tell(run, run.trouble)

    def _tell(self, run: Run, text: str) -> None:
        self.notice(f"{run.label}: {_printable(text)}")


class Table(Lines):
    """Results scroll past above a row per box."""

    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True)
        self._rows: dict[str, tuple[Progress, float | None]] = {}
        """By run: what it is doing, and since when; None once it has ended."""

    def progress(self, run: Run, progress: Progress) -> None:
        shown, since = self._rows.get(run.label, (_NOTHING, None))
        if _doing(progress) != _doing(shown) or "elapsed" in progress:
            since = time.monotonic() - progress.get("elapsed", 0)
        # A new dict, since another thread draws.
        self._rows = self._rows | {run.label: (progress, since)}

    def left(self, run: Run) -> None:
        super().left(run)
        self._rows = self._rows | {run.label: (Progress(phase=run.trouble or "done"), None)}

    @contextmanager
    def showing(self) -> Iterator[None]:
        from rich.live import Live

        self._rows = {}
        with Live(
            get_renderable=self._draw,
            console=self._console,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
        ):
            yield

    def notice(self, text: str) -> None:
        self._console.print(text, soft_wrap=True, markup=False, highlight=False, emoji=False)

    def _draw(self) -> "RenderableType":
        from rich import console, progress_bar, table, text

        grid = table.Table.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(style="dim", no_wrap=True, justify="right")
        for name, (event, since) in self._rows.items():
            doing: RenderableType = text.Text(_printable(wording.progress(event)), "" if since else "dim")
            if event.get("done"):
                bar = progress_bar.ProgressBar(
                    event["total"], event["done"], 24 if self._console.width > _NARROW else 10
                )
                beside = table.Table.grid(padding=(0, 2))
                beside.add_row(bar, doing)
                doing = beside
            grid.add_row(text.Text(name), _clock(time.monotonic() - since) if since else "", doing)
        return console.Group("", grid, text.Text("Ctrl-C detaches; the boxes carry on.", "dim"))


def watcher() -> Watcher:
    return Table() if sys.stderr.isatty() else Lines()


def _outcome(result: Result) -> str:
    step, took = wording.step_name(result.step), f"in {figures.duration(result.seconds)}"
    if result.reused_by or result.outcome == "reused":
        return f"{step}: reused"
    if result.outcome != "measured":
        return f"{step}: {'no answer' if result.outcome == 'trouble' else result.outcome}: {result.reason}"
    score = wording.score(result.metrics) or ("stopped early" if result.stopped else "finished")
    return f"built {took}" if result.step == BUILD else f"{step}: {score} {took}"


def _doing(progress: Progress) -> tuple[object, object]:
    return progress.get("step"), progress.get("phase")


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
