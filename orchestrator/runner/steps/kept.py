"""Use `build.keep` only where the outcome is that of a clean build.

A build tool may miss a change: make knows nothing of headers, and CMake keeps an option's old value. So kept folders
serve only edits to source files, and the build must then open each edited file as often as a clean build did.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TypedDict

from orchestrator.contract.files import digest, read_json, write_json
from orchestrator.runner.box.checkout import other_files
from orchestrator.runner.box.observer import Seen, listed_folders

_SOURCE = re.compile(r"(?:\.(?:c|cc|cpp|cxx|cu|hip|h|hh|hpp|hxx|cuh|hiph|inc|inl)|(?<!\bbuild)\.rs)$")
_INCLUDE = re.compile(rb"^[ \t]*(?:#[ \t]*include|(?:pub )?mod \w+;).*", re.MULTILINE)


class LastBuild(TypedDict):
    conditions: str
    tracked: dict[str, str]
    opens: dict[str, int]
    """How often a clean build opens each of the tree's files."""
    listed: list[str]
    includes: dict[str, str]
    """A digest of each opened source's #include lines. While those stand, so do the counts."""
    made: dict[str, list[int]]
    """The size and time of each file that the build left."""


class KeptFolders:
    """Made for each build, once the checkout is ready. Until `remember` is called, the next build is clean."""

    def __init__(self, checkout: Path, conditions: str, tracked: dict[str, str]) -> None:
        self._checkout, self._conditions, self._tracked = checkout, conditions, tracked
        self._stamp = checkout / ".git/last-build.json"
        self._last: LastBuild | None = read_json(self._stamp)
        self._stamp.unlink(missing_ok=True)

    def make_ready(self) -> bool:
        """Remove what has been added since the last build. Returns whether the rest may be built upon."""
        last = self._last
        if not last or last.get("conditions") != self._conditions or last["tracked"].keys() != self._tracked.keys():
            return False
        for path in self._tracked:
            if self._tracked[path] != last["tracked"][path] and not self._is_plain_edit(path, last):
                return False
        present = other_files(self._checkout, self._tracked)
        if any(path in last["made"] and list(facts) != last["made"][path] for path, facts in present.items()):
            return False
        for path in present.keys() - last["made"].keys():
            (self._checkout / path).unlink()
        return True

    def fault_of(self, seen: Seen | None) -> str | None:
        """Why an incremental build that passed cannot stand for a clean one."""
        assert self._last
        if seen is None:
            return "it could not be observed"
        for path, opens in self._last["opens"].items():
            if self._tracked[path] != self._last["tracked"][path] and seen.opens[path] < opens:
                return f"it did not compile everything that uses {path}"
        if generated := next((path for path in seen.written if _SOURCE.search(path)), None):
            return f"it wrote {generated}, and may not have compiled everything that uses it"
        if any(path.endswith(".a") for path in seen.written):
            programs = [path for path in self._last["made"] if self._is_program(path)]
            if stale := next((path for path in programs if path not in seen.written), None):
                return f"it changed a static library, and did not link {stale} again"
        # A generator may no longer make a file that is still lying there.
        for path in seen.read_after_writing:
            if ".so" not in Path(path).suffixes and os.access(self._checkout / path, os.X_OK):
                return f"it may have run {path}, which it had just built"
        return None

    def with_earlier_reads(self, seen: Seen) -> Seen:
        """An incremental build rests on all that the builds before it read."""
        assert self._last
        opens = seen.opens.copy()
        for path, count in self._last["opens"].items():
            opens[path] = max(opens[path], count)
        return Seen(opens, seen.listed | set(self._last["listed"]))

    def remember(self, seen: Seen, made: dict[str, tuple[int, int]]) -> None:
        opens = {path: count for path, count in seen.opens.items() if path in self._tracked}
        last = LastBuild(
            conditions=self._conditions,
            tracked=self._tracked,
            opens=opens,
            listed=listed_folders(seen, self._tracked),
            includes={path: self._includes_of(path) for path in opens if _SOURCE.search(path)},
            made={path: list(facts) for path, facts in made.items()},
        )
        write_json(self._stamp, last)

    def _is_program(self, path: str) -> bool:
        file = self._checkout / path
        if "CMakeFiles/" in path or file.is_symlink() or not os.access(file, os.X_OK):
            return False
        with file.open("rb") as opened:
            return opened.read(4) == b"\x7fELF"

    def _is_plain_edit(self, path: str, last: LastBuild) -> bool:
        """A regular file with the same mode, which is either a source or was never opened."""
        mode = self._tracked[path].partition(" ")[0]
        if not mode.startswith("100") or not last["tracked"][path].startswith(mode):
            return False
        return path not in last["opens"] or last["includes"].get(path) == self._includes_of(path)

    def _includes_of(self, path: str) -> str:
        file = self._checkout / path
        lines = _INCLUDE.findall(file.read_bytes()) if file.is_file() else []
        return digest(repr(lines))
