"""One lock per box, across users. The file says who holds it; the kernel frees it when the holder dies."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from orchestrator.contract.files import is_locked, try_lock
from orchestrator.runner.endings import Trouble


def path_of(setting: str) -> Path:
    return Path.home() / Path(setting).expanduser()


def open_shared(path: Path) -> IO[bytes]:
    try:
        # Linux refuses O_CREAT on another user's file in a sticky folder, so create only what is absent.
        with contextlib.suppress(FileExistsError):
            path.parent.mkdir(parents=True, exist_ok=True)
            created = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY)
            os.fchmod(created, 0o666)
            os.close(created)
        mode = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
        return os.fdopen(os.open(path, mode | os.O_NOFOLLOW), "rb")
    except OSError as error:
        raise Trouble(
            f"cannot open the lock {path}: {error.strerror}; set `lock` to a path all users can write"
        ) from None


def holder(path: Path) -> str | None:
    if not is_locked(path):
        return None
    with path.open(errors="replace") as file:
        return file.readline(300).strip() or "a process that gives no name"


def acquire(lock: IO[bytes], path: Path, purpose: str, short: bool, waiting: Callable[[str], None]) -> None:
    """Short jobs go before long ones. `waiting` is called with the holder, and may raise to give up."""
    short_queue = path.with_name(f"{path.name}.short")
    with open_shared(short_queue) as queue:
        if short:
            fcntl.flock(queue, fcntl.LOCK_SH)
        pause = 0.02
        while not ((short or _is_empty(queue)) and try_lock(lock)):
            waiting(holder(path) or "a build that goes first")
            time.sleep(pause := min(pause * 1.5, 0.5))
    _write(lock, f"{purpose}, since {time.strftime('%a %H:%M %Z')}\n")


def release(lock: IO[bytes]) -> None:
    _write(lock, "")
    fcntl.flock(lock, fcntl.LOCK_UN)


def _is_empty(queue: IO[bytes]) -> bool:
    empty = try_lock(queue)
    fcntl.flock(queue, fcntl.LOCK_UN)
    return empty


def _write(lock: IO[bytes], text: str) -> None:
    with contextlib.suppress(OSError):
        os.ftruncate(lock.fileno(), 0)
        os.pwrite(lock.fileno(), text.encode(), 0)
