"""The files that a build made."""

from __future__ import annotations

import hashlib
import mmap
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.contract.files import file_hash
from orchestrator.contract.plan import Source
from orchestrator.contract.vendors import Vendor
from orchestrator.runner.box.observer import Seen

_MOST_BYTES_HASHED = 4_000_000_000
_BUILD_ID = rb"\x03\0\0\0GNU\0"
_TIME_OF_DAY = re.compile(rb":\d\d:\d\d(?<=\d\d:\d\d:\d\d)")
# CMake compiles these to learn about a compiler, whatever the project goes on to build.
_CMAKES_OWN = re.compile(r"CMakeFiles/\d")


def matches(checkout: Path, globs: Iterable[str]) -> list[Path]:
    found = {path for pattern in globs for path in checkout.glob(pattern)}
    return sorted({file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()})


def hashes(checkout: Path, globs: Iterable[str]) -> dict[str, str]:
    return {str(path.relative_to(checkout)): file_hash(path) for path in matches(checkout, globs)}


@dataclass
class Outputs:
    checkout: Path
    source: Source
    began: float
    tracked: dict[str, str]
    made: dict[str, tuple[int, int]]
    """The size and time of each."""
    seen_of_jobs: list[Seen | None] = field(default_factory=list)
    """What each job so far did with them; None where that could not be observed."""
    _unstamped: dict[str, str] = field(default_factory=dict)

    def unstamped(self, paths: Iterable[str]) -> dict[str, str] | None:
        """Hashes that are equal for files that differ only in commit, date and build id. None if that is too much."""
        files = [path for path in paths if (self.checkout / path).is_file()]
        if sum((self.checkout / path).stat().st_size for path in files) > _MOST_BYTES_HASHED:
            return None
        for path in set(files) - self._unstamped.keys():
            self._unstamped[path] = hashlib.sha256(self._without_stamps(self.checkout / path)).hexdigest()
        return {path: self._unstamped[path] for path in files}

    def hold_code_for(self, vendor: Vendor) -> bool:
        for path in self.made:
            file = self.checkout / path
            if _CMAKES_OWN.search(path) or not file.is_file() or not file.stat().st_size:
                continue
            with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
                is_compiled = content.find(b"\0", 0, 1 << 16) >= 0 or content[:2] == b"//"
                if is_compiled and any(content.find(sign) >= 0 for sign in vendor.code_signs):
                    return True
        return False

    def _without_stamps(self, path: Path) -> bytes:
        content = path.read_bytes()
        if content.startswith(b"\x7fELF"):
            content = re.sub(rb"(?s)\x14\0\0\0" + _BUILD_ID + rb".{20}", b"", content, count=1)
        for name in (self.source.commit, self.source.tree):
            content = re.sub(f"{name[:7]}[0-9a-f]{{0,33}}".encode(), b"", content)
        stamped = False
        for day in self._days():
            stamped = stamped or day in content
            content = content.replace(day, b"")
        if not stamped:
            return content
        *before, last = _TIME_OF_DAY.split(content)
        return b"".join([*(piece[:-2] for piece in before), last])

    def _days(self) -> set[bytes]:
        """The day of this build, as __DATE__ and as `date -I` write it."""
        moments = [clock(moment) for clock in (time.localtime, time.gmtime) for moment in (self.began, time.time())]
        return {time.strftime(form, moment).encode() for form in ("%b %e %Y", "%Y-%m-%d") for moment in moments}
