"""Decide on reuse with what only the box knows: its tools' identity, and what a new build read and made."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from orchestrator.contract import reads
from orchestrator.contract.files import digest
from orchestrator.contract.plan import Doubt, KnownResult, Step
from orchestrator.contract.result import Result
from orchestrator.runner.box import outside
from orchestrator.runner.box.store import Store
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.steps.outputs import Outputs, hashes


def source_key(step: Step, identity: Mapping[str, str]) -> str:
    return digest(step.source_key, identity)


def objects_key(
    step: Step, identity: Mapping[str, str], objects: Mapping[str, str], units: Mapping[str, str]
) -> str | None:
    """Objects stand in only for the sources that they are named after; every other source stays in the key."""
    if not objects or not step.kernel_free_key:
        return None
    compiled = {name for path in objects for name in _names_in(PurePosixPath(path).name)}
    uncompiled = {path: content for path, content in units.items() if PurePosixPath(path).stem not in compiled}
    return digest(step.kernel_free_key, identity, objects, uncompiled)


class Known:
    """Finds the stored result that answers a step on this box, today."""

    def __init__(self, run: RunFolder) -> None:
        self._run, self._plan = run, run.plan
        self.identities: dict[str, dict[str, str]] = {}
        self._built: tuple[Result, Outputs] | None = None
        self._objects: dict[str, str] = {}

    def take_build(self, built: Result, outputs: Outputs) -> None:
        self._built = built, outputs
        self._objects = hashes(outputs.checkout, self._plan.target["build"]["objects"])

    def add_keys(self, step: Step, result: Result) -> Result:
        result.identity = self.identities[step.name]
        result.key = source_key(step, result.identity)
        result.objects_key = objects_key(step, result.identity, self._objects, self._plan.kernel_units)
        return result

    def stored(self, step: Step) -> Result | None:
        """One of those that the controller listed."""
        result = self.add_keys(step, Result(step.name, "reused"))
        keys = [key for key in (result.key, result.objects_key) if key and key in step.known]
        keys = [key for key in keys if self._holds(step.known[key])]
        if not keys:
            return None
        newest = max(keys, key=lambda key: step.known[key]["order"])
        result.reused_attempt = step.known[newest]["attempt"]
        result.reused_by = "sources" if newest == result.key else "objects"
        return result

    def copy_from_sibling(self, step: Step) -> None:
        """Take over the result of a run that had the box while this one waited."""
        wanted = self.add_keys(step, Result(step.name))
        for sibling in self._run.siblings():
            if sibling.path.name in self._plan.collected or sibling.controller != self._plan.controller:
                continue
            for name, found in reversed(sibling.saved().items()):
                by_sources = found.key == wanted.key
                same = by_sources or (wanted.objects_key and found.objects_key == wanted.objects_key)
                if not same or found.outcome not in ("measured", "failed") or found.copied_from:
                    continue
                # Only the newest counts, and a failure is for a control to explain.
                if found.outcome == "measured" and self._sibling_holds(sibling, found, by_sources):
                    folder = self._run.new_attempt(step.name)
                    shutil.copytree(sibling.attempts / name / "out", folder / "out", symlinks=True)
                    copy = replace(found, step=step.name, key=wanted.key, copied_from=[sibling.path.name, name])
                    self._run.save(folder.name, replace(copy, reused_by="sources" if by_sources else "objects"))
                return

    def _holds(self, known: KnownResult) -> bool:
        doubt = known.get("doubt")
        return outside.still_hold(known.get("outside", {})) and (not doubt or self._dispelled(doubt))

    def _dispelled(self, doubt: Doubt) -> bool:
        if not self._built:
            return False
        built, outputs = self._built
        if built.reads and reads.opened(built.reads, doubt["changes"]):
            return False
        if built.reads and not doubt["same_outputs"] and not reads.listed(built.reads, doubt["changes"]):
            return True
        before = doubt["outputs"]
        if not built.artifacts.keys() <= before.keys() or not (before or built.reads):
            return False
        now = outputs.unstamped(before) or {}
        return all(content in (now.get(path), built.artifacts.get(path)) for path, content in before.items())

    def _sibling_holds(self, sibling: RunFolder, found: Result, by_sources: bool) -> bool:
        if found.stopped or found.throttled or not outside.still_hold(found.outside):
            return False
        theirs, ours = sibling.plan.sources[0].tree, self._plan.sources[0].tree
        if theirs == ours:
            return True
        if not found.reads or not (by_sources or found.outputs):
            return False
        changes = reads.parse_changes(Store(self._run.workdir).compare(theirs, ours))
        through_a_link = changes["links"] and (found.reads["files"] or found.reads["folders"])
        if reads.opened(found.reads, changes) or reads.listed(found.reads, changes) or through_a_link:
            return False
        if changes["added_or_removed"] and found.reads["files"]:
            return False
        watched = changes if by_sources else reads.parse_changes("")
        return self._dispelled(Doubt(changes=watched, outputs=found.outputs or found.artifacts, same_outputs=True))


def _names_in(object_name: str) -> set[str]:
    """embed.cu gives embed.o, embed.cu.o, embed.gfx1151.co or t3__embed.co."""
    stem = object_name.partition(".")[0]
    return {stem, re.sub(r"^t\d+__", "", stem)}
