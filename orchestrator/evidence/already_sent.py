"""What has been said already, in a small file that forgets. Losing it only makes train repeat itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orchestrator.contract.files import locked, read_json, write_json

_FORGET_AFTER = 90 * 86400


class Memo:
    def __init__(self, path: Path) -> None:
        self._path = path
        stored: dict[str, tuple[float, Any]] = read_json(path) or {}
        self._entries = {key: entry for key, entry in stored.items() if entry[0] > time.time() - _FORGET_AFTER}

    def get(self, key: str, default: Any = None) -> Any:
        return self._entries[key][1] if key in self._entries else default

    def set(self, key: str, value: Any) -> bool:
        """Returns whether that is news."""
        if news := bool(self.get(key) != value):
            self._entries[key] = (time.time(), value)
            write_json(self._path, self._entries)
        return news


@contextmanager
def remembering(path: Path) -> Iterator[Memo]:
    """One holder at a time."""
    with locked(path.with_suffix(".lock")):
        yield Memo(path)
