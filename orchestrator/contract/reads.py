"""What a build or a job was seen to read in its checkout, and whether a change to the tree touches that."""

from __future__ import annotations

import posixpath
from pathlib import PurePosixPath
from typing import TypedDict

DIFF_COMMAND = ("diff-tree", "-r", "-t", "-z", "--no-renames")
"""Followed by two trees, this makes git print what `parse_changes` reads."""

_FOLDER, _LINK = "040000", "120000"


class Reads(TypedDict):
    """Paths from the checkout's root, which is itself the empty path."""

    files: list[str]
    """The tree's own files that were opened."""
    folders: list[str]
    """The folders that were listed."""


class Changes(TypedDict):
    edited: list[str]
    added_or_removed: list[str]
    """Folders too."""
    links: list[str]
    """Those that were changed or removed. Opening a link shows only as opening the file that it leads to."""


def parse_changes(output: str) -> Changes:
    changes = Changes(edited=[], added_or_removed=[], links=[])
    fields = output.split("\0")
    for facts, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, *_, status = facts.lstrip(":").split()
        if old_mode == _LINK:
            changes["links"].append(path)
        if status in "AD":
            changes["added_or_removed"].append(path)
        elif old_mode != _FOLDER:
            changes["edited"].append(path)
    return changes


def opened(reads: Reads, changes: Changes) -> list[str]:
    """The changed files that were opened, and the changed submodules in which one was."""
    files = set(reads["files"])
    folders = {posixpath.dirname(path) for path in files}
    holding = {str(parent) for folder in folders for parent in PurePosixPath(folder, "file").parents}
    inside = [path for path in changes["edited"] if path in holding]
    return [path for path in (*changes["edited"], *changes["added_or_removed"]) if path in files] + inside


def listed(reads: Reads, changes: Changes) -> list[str]:
    """The paths that came or went in a folder that was listed."""
    folders = set(reads["folders"])
    return [path for path in changes["added_or_removed"] if posixpath.dirname(path) in folders]
