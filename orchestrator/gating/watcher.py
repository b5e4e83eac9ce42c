"""Who is told what while a gate runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.contract.messages import Progress
from orchestrator.contract.result import Result
from orchestrator.evidence.models import Run


class Watcher:
    """Tells nobody anything. A subclass overrides what it shows."""

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Entered for as long as the boxes are attended."""
        yield

    def progress(self, run: Run, progress: Progress) -> None:
        pass

    def result(self, run: Run, result: Result) -> None:
        pass

    def left(self, run: Run) -> None:
        """The connection to this run has ended."""

    def notice(self, text: str) -> None:
        pass
