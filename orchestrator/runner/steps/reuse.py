"""Finish a step's keys with what only the box knows: its tools' identity, and the objects that it compiled."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from orchestrator.contract.files import digest
from orchestrator.contract.plan import Step
from orchestrator.contract.result import Result
from orchestrator.runner.folder import RunFolder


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


def copy_from_sibling(run: RunFolder, wanted: Result) -> None:
    """Take over a result with the same key from a run that had the box while this one waited."""
    for sibling in run.siblings():
        if sibling.path.name in run.plan.collected or sibling.controller != run.plan.controller:
            continue
        for name, found in reversed(sibling.saved().items()):
            by_sources = found.key == wanted.key
            same = by_sources or (wanted.objects_key and found.objects_key == wanted.objects_key)
            sound = found.outcome in ("measured", "failed") and not (
                found.stopped or found.throttled or found.copied_from
            )
            if same and sound:
                folder = run.new_attempt(wanted.step)
                shutil.copytree(sibling.attempts / name / "out", folder / "out", symlinks=True)
                copy = replace(found, step=wanted.step, key=wanted.key, copied_from=[sibling.path.name, name])
                run.save(folder.name, replace(copy, reused_by="sources" if by_sources else "objects"))
                return


def _names_in(object_name: str) -> set[str]:
    """embed.cu gives embed.o, embed.cu.o, embed.gfx1151.co or t3__embed.co."""
    stem = object_name.partition(".")[0]
    return {stem, re.sub(r"^t\d+__", "", stem)}
