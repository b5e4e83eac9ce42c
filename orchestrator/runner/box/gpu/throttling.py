"""Did heat slow the GPU for enough of a workload to change its speed?"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from orchestrator.runner.box.gpu.reading import GpuReading

# A healthy GB10 is slowed for 0.05% of its time, and one with poor cooling for 5%.
_SHARE = 0.01
_AT_LEAST_S = 1.0
SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 5.0, 60.0


class ThrottleWatch:
    """Goes by the tool's counter. Where there is none, it takes readings throughout, beside the workload."""

    def __init__(self, first: GpuReading | None, read: Callable[[], GpuReading | None]) -> None:
        self._first, self._read = first, read
        self._began = self._last_sample = time.monotonic()
        self._sampled_s = 0.0
        self._ended = threading.Event()

    def __enter__(self) -> ThrottleWatch:
        if self._first and self._first.throttle_us is None and self._first.throttled is not None:
            threading.Thread(target=self._keep_sampling, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def was_throttled(self, last: GpuReading | None) -> bool:
        if self._first and last and self._first.throttle_us is not None and last.throttle_us is not None:
            slowed_s = (last.throttle_us - self._first.throttle_us) / 1e6
            return slowed_s > max(_AT_LEAST_S, _SHARE * self._elapsed())
        self._count(last)
        return self._sampled_s > _SHARE * self._elapsed()

    def _keep_sampling(self) -> None:
        while not self._ended.wait(min(max(self._elapsed() / 10, SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)):
            self._count(self._read())

    def _count(self, reading: GpuReading | None) -> None:
        """A reading stands for the time since the one before."""
        now = time.monotonic()
        if reading and reading.throttled:
            self._sampled_s += now - self._last_sample
        self._last_sample = now

    def _elapsed(self) -> float:
        return time.monotonic() - self._began
