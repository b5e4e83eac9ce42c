"""Record what a job reads of the checkout, so that its result is reused only while that stands."""

from __future__ import annotations

import contextlib

from orchestrator.contract.reads import Reads
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import checkout
from orchestrator.runner.box.observer import Observer, Seen, listed_folders
from orchestrator.runner.steps.outputs import Outputs, matches


class JobReads:
    """Watches from when it is made."""

    def __init__(self, attempt: LiveAttempt, outputs: Outputs) -> None:
        self._attempt, self._outputs = attempt, outputs
        present = checkout.other_files(outputs.checkout, outputs.tracked) if outputs.seen_of_jobs else {}
        self._left_by_jobs = {path for path, facts in present.items() if outputs.made.get(path) != facts}
        self._observer = Observer(outputs.checkout)

    def record(self) -> None:
        outputs, result = self._outputs, self._attempt.result
        seen = self._with_earlier_jobs(self._observer.finish())
        outputs.seen_of_jobs.append(seen)
        if not seen:
            return
        files = sorted(path for path in seen.opens if path in outputs.tracked)
        result.reads = Reads(files=files, folders=listed_folders(seen, outputs.tracked))
        inputs = {path for path in seen.opens if path in outputs.made}
        if inputs & seen.written:
            # SQLite, for one, opens a file for writing only to read it.
            now = checkout.other_files(outputs.checkout, outputs.tracked)
            inputs -= {path for path in inputs & seen.written if now.get(path) != outputs.made[path]}
        objects = matches(outputs.checkout, self._attempt.target["build"]["objects"])
        # With neither, what the job ran lies outside the checkout, where nothing can vouch for it.
        if inputs or any(outputs.checkout / path not in objects for path in result.artifacts):
            with contextlib.suppress(OSError):
                result.outputs = outputs.unstamped({*inputs, *result.artifacts})

    def _with_earlier_jobs(self, seen: Seen | None) -> Seen | None:
        """A job that opens what another one left, such as a .pyc, rests on all that the other read."""
        if not seen or self._left_by_jobs.isdisjoint(seen.opens):
            return seen
        for earlier in self._outputs.seen_of_jobs:
            if not earlier:
                return None
            seen = Seen(seen.opens + earlier.opens, seen.listed | earlier.listed, seen.written)
        return seen
