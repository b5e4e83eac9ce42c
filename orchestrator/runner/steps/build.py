"""Build the checkout, and make sure that what is there afterwards is what a clean build gives."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable

from orchestrator.contract.files import digest
from orchestrator.contract.reads import Reads
from orchestrator.contract.vendors import VENDORS
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import checkout
from orchestrator.runner.box.observer import Observer, Seen, listed_folders
from orchestrator.runner.endings import Failed
from orchestrator.runner.failure_cause import TroubleSigns
from orchestrator.runner.steps.kept import KeptFolders
from orchestrator.runner.steps.outputs import Outputs, hashes, matches


def build(attempt: LiveAttempt) -> Outputs:
    return _Build(attempt).run()


class _Build:
    def __init__(self, attempt: LiveAttempt) -> None:
        self._attempt, self._plan = attempt, attempt.run.plan
        self._settings, self._checkout = attempt.target["build"], attempt.shell.checkout
        self._tracked = checkout.tracked_files(self._checkout, self._plan.sources)
        conditions = [attempt.target["arch"], attempt.target["env"], attempt.target["setup"], self._settings]
        self._kept = KeptFolders(self._checkout, digest(conditions, attempt.result.identity), self._tracked)
        self._seen: Seen | None = None

    def run(self) -> Outputs:
        began = time.time()
        clean = (self._plan.rerun or not self._plan.share_results) and not self._plan.built_before
        if not any((self._checkout / path).exists() for path in self._settings["keep"]):
            self._compile(incremental=False)
        elif clean or not self._kept.make_ready() or not self._compile_incrementally():
            checkout.check_out(self._checkout, self._attempt.run.workdir, self._plan.sources, keep=[])
            self._compile(incremental=False)
        made = checkout.other_files(self._checkout, self._tracked)
        outputs = Outputs(self._checkout, self._plan.sources[0], began, self._tracked, made)
        vendor = VENDORS[self._attempt.target["vendor"]]
        if self._settings["gpu_code"] and not outputs.hold_code_for(vendor):
            fix = "switch the project's GPU code on in `build.run`, and build inside the checkout"
            raise _not_built(f"the build exited with 0, but compiled nothing for {vendor.name.upper()} GPUs; {fix}")
        if self._settings["keep"] and self._seen:
            self._kept.remember(self._seen, made)
        return outputs

    def _compile_incrementally(self) -> bool:
        """Returns whether that stands for a clean build."""
        try:
            fault = self._kept.fault_of(self._compile(incremental=True))
        except Failed as failure:
            if failure.lasting:
                raise
            fault = "it failed"
        if fault:
            self._attempt.result.notes.append(f"the incremental build was redone clean, since {fault}")
            (self._attempt.folder / "build.log").rename(self._attempt.folder / "incremental.log")
        return not fault

    def _compile(self, incremental: bool) -> Seen | None:
        """Returns what this run of the build's command was seen to do."""
        attempt, shell = self._attempt, self._attempt.shell
        artifact_globs = [artifact["glob"] for artifact in self._settings["artifacts"]]
        self._remove_earlier([*artifact_globs, *self._settings["objects"]])
        if not incremental:
            checkout.touch_all(self._checkout, self._plan.sources)
        attempt.phase("building")
        signs, observer = TroubleSigns(), Observer(self._checkout)
        try:
            process = shell.start(self._settings["run"], attempt.folder / "build.log", listener=signs.feed)
            code = shell.finish(process, self._settings["timeout"], "the build")
        finally:
            seen = observer.finish()
        self._seen = self._kept.with_earlier_reads(seen) if seen and incremental else seen
        attempt.result.reads = self._reads(self._seen) if self._seen else None
        if code:
            raise signs.judge("the build", code, process.log.tail(), is_build=True)
        attempt.result.artifacts = hashes(self._checkout, artifact_globs)
        if missing := self._missing_artifact():
            raise _not_built(missing)
        return seen

    def _reads(self, seen: Seen) -> Reads:
        files = {path for path in seen.opens if path in self._tracked}
        for path in self._tracked.keys() - files:
            # Through a hard link, it is read under another name.
            with contextlib.suppress(OSError):
                if not self._tracked[path].startswith("160000") and os.lstat(self._checkout / path).st_nlink > 1:
                    files.add(path)
        return Reads(files=sorted(files), folders=listed_folders(seen, self._tracked))

    def _remove_earlier(self, globs: Iterable[str]) -> None:
        for path in matches(self._checkout, globs):
            is_tracked = str(path.relative_to(self._checkout)) in self._tracked
            if not is_tracked and path.parent.resolve().is_relative_to(self._checkout.resolve()):
                path.unlink()

    def _missing_artifact(self) -> str | None:
        objects = self._settings["objects"]
        if objects and not matches(self._checkout, objects):
            return f"the build exited with 0, but made no code object: nothing matches {', '.join(objects)}"
        for artifact in self._settings["artifacts"]:
            found = len(matches(self._checkout, [artifact["glob"]]))
            if not found or found != (artifact["count"] or found):
                wanted = artifact["count"] or "at least 1"
                return f"the build exited with 0, but {found} files match {artifact['glob']}, where {wanted} must"
        return None


def _not_built(reason: str) -> Failed:
    """A build may leave a part out because the box lacks something for it, so this failure is not reused."""
    failed = Failed(reason)
    failed.lasting = False
    return failed
