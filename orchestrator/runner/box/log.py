"""A command's output on disk: redacted, and bounded however much is printed."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.secrets import redact

MAX_LOG_BYTES = 64_000_000
_KEPT_AT_EACH_END = 16_000_000
_BLOCK = 1_000_000


class Log:
    def __init__(self, path: Path, secrets: Mapping[str, str]) -> None:
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._size = os.fstat(self._descriptor).st_size
        self._secrets = secrets
        self._recent = b""
        self.lost_output = False

    def write(self, data: bytes) -> bytes:
        """Returns the data as it was stored."""
        data = redact(data, self._secrets)
        self._recent = (self._recent + data[-8000:])[-8000:]
        try:
            if self._size + len(data) > MAX_LOG_BYTES:
                self._drop_the_middle()
            written = os.pwrite(self._descriptor, data, self._size)
        except OSError:
            written = 0
        self._size += written
        self.lost_output |= written < len(data)
        return data

    def tail(self, lines: int = 15) -> str:
        text = uncoloured(self._recent).decode(errors="replace")
        return "\n".join(line[:300] for line in text.strip().splitlines()[-lines:])

    def close(self) -> None:
        os.close(self._descriptor)

    def _drop_the_middle(self) -> None:
        end = _KEPT_AT_EACH_END
        end += os.pwrite(self._descriptor, b"\n[train: the middle of this log was scanned but not kept]\n", end)
        for offset in range(self._size - _KEPT_AT_EACH_END, self._size, _BLOCK):
            end += os.pwrite(self._descriptor, os.pread(self._descriptor, _BLOCK, offset), end)
        os.ftruncate(self._descriptor, end)
        self._size = end
