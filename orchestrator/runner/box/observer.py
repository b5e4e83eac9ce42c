"""See which files and folders of a checkout are opened, by any process, with inotify."""

from __future__ import annotations

import ctypes
import os
import posixpath
import select
import struct
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

_CLOSE_WRITE, _CLOSE_NOWRITE, _OPEN, _MOVED_FROM, _MOVED_TO = 0x8, 0x10, 0x20, 0x40, 0x80
_OVERFLOW, _IS_FOLDER = 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")


@dataclass
class Seen:
    """Paths are from the checkout's root."""

    opens: Counter[str] = field(default_factory=Counter)
    listed: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    read_after_writing: set[str] = field(default_factory=set)


class Observer:
    """Watches the folders that exist when it is made."""

    def __init__(self, root: Path) -> None:
        self._seen = Seen()
        self._folders: dict[int, str] = {}
        self._done = threading.Event()
        folders = [*folders_under(root), ".git"]
        libc = ctypes.CDLL(None)
        self._inotify = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        wanted = _OPEN | _CLOSE_WRITE | _CLOSE_NOWRITE | _MOVED_FROM | _MOVED_TO
        for folder in folders:
            self._folders[libc.inotify_add_watch(self._inotify, os.fsencode(root / folder), wanted)] = folder
        self._complete = -1 not in self._folders
        self._thread = threading.Thread(target=self._listen, daemon=True)
        if self._inotify >= 0:
            self._thread.start()

    def finish(self) -> Seen | None:
        """None if the kernel refused a watch or dropped an event. Safe to call again."""
        if self._inotify >= 0 and not self._done.is_set():
            self._done.set()
            # One more event wakes the thread.
            ctypes.CDLL(None).inotify_rm_watch(self._inotify, next(iter(self._folders)))
            self._thread.join()
            os.close(self._inotify)
        return self._seen if self._complete else None

    def _listen(self) -> None:
        while True:
            last = self._done.is_set()
            if select.select([self._inotify], [], [], 0 if last else 1)[0]:
                self._note(os.read(self._inotify, 1 << 20))
            elif last:
                return

    def _note(self, events: bytes) -> None:
        seen, offset = self._seen, 0
        while offset < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            if mask & _OVERFLOW:
                self._complete = False
                continue
            folder, name = self._folders[watch], os.fsdecode(events[offset - length : offset].rstrip(b"\0"))
            path = f"{folder}/{name}" if folder else name
            if mask & _IS_FOLDER:
                if mask & _OPEN and not name:
                    seen.listed.add(folder)
            elif mask & (_OPEN | _MOVED_FROM):
                seen.opens[path] += 1
            elif mask & (_CLOSE_WRITE | _MOVED_TO):
                seen.written.add(path)
            elif mask & _CLOSE_NOWRITE and path in seen.written:
                seen.read_after_writing.add(path)


def listed_folders(seen: Seen, tracked: Iterable[str]) -> list[str]:
    """Whoever opens git's index, as `git ls-files` does, has listed them all."""
    from_index = {posixpath.dirname(path) for path in tracked} if ".git/index" in seen.opens else set()
    with_parents = {str(parent) for folder in from_index for parent in Path(folder).parents if parent.name}
    return sorted((seen.listed | from_index | with_parents) - {".git"})


def folders_under(root: Path) -> list[str]:
    """The root comes first, as the empty path. git's own are left out."""
    found = [""]
    for parent, folders, _ in os.walk(root):
        folders[:] = [name for name in folders if name != ".git" and not os.path.islink(f"{parent}/{name}")]
        found += [os.path.relpath(f"{parent}/{name}", root) for name in folders]
    return found
