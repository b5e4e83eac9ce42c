"""Let one thread end a call that another is making."""

import os


class Interrupted(Exception):
    """Another thread ended the call."""


class Wakeup:
    """Once rung, it ends every call until it is cleared."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self._reader, self._writer = os.fdopen(reading, "rb", 0), os.fdopen(writing, "wb", 0)
        os.set_blocking(self.fileno(), False)

    def fileno(self) -> int:
        return self._reader.fileno()

    def ring(self) -> None:
        self._writer.write(b"!")

    def clear(self) -> None:
        self._reader.read()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
