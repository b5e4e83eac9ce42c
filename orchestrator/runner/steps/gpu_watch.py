"""Watch the GPU during a check: the server must be on it, it must not hang, and throttling goes on record."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from functools import partial

from orchestrator.contract.settings import ProfileSettings
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box import gpu, processes
from orchestrator.runner.box.gpu import kernel_log, presence
from orchestrator.runner.box.gpu.hangs import HangWatch
from orchestrator.runner.box.gpu.throttling import ThrottleWatch
from orchestrator.runner.endings import Failed, Trouble

_OFF_THE_GPU = "the server cannot use the GPU; check `serve`, its `env`, the driver, and this user's groups"


def read(attempt: LiveAttempt) -> gpu.GpuReading | None:
    """A probe that fails now must not cost the hours already spent."""
    if not attempt.target["gpu"]["probe"]:
        return None
    try:
        return gpu.probe(attempt.target["vendor"], attempt.environment, attempt.target["arch"])
    except gpu.ProbeError:
        return None


def require_server_on_gpu(
    attempt: LiveAttempt,
    profile: ProfileSettings,
    before: gpu.GpuReading | None,
    now: gpu.GpuReading | None,
    by_its_log: bool,
) -> None:
    if not attempt.target["gpu"]["probe"]:
        return
    on_gpu = presence.is_on_gpu(attempt.target["vendor"], _our_pids(attempt), before, now)
    # A container's processes belong to its engine, which is why `stop` exists.
    if profile["stop"] and not on_gpu:
        on_gpu = presence.is_anything_on_gpu(before, now)
    if on_gpu is None and not by_its_log:
        raise Trouble(
            "neither the box nor the server's log shows that the server is on the GPU;"
            " put the line that does under `on_gpu` in servers/NAME.yaml"
        )
    if on_gpu is None:
        attempt.result.notes.append("only the server's log shows that it is on the GPU")
    elif not on_gpu:
        reason = f"the server is not on the GPU: it answers, but has no process on the {attempt.target['arch']} device"
        raise Failed(reason, sign=_OFF_THE_GPU)


@contextlib.contextmanager
def for_throttling(attempt: LiveAttempt, first: gpu.GpuReading | None) -> Iterator[None]:
    with ThrottleWatch(first, partial(read, attempt)) as watch:
        yield
    if last := read(attempt):
        attempt.result.hardware = last.hardware()
    attempt.result.throttled = watch.was_throttled(last)


@contextlib.contextmanager
def for_hangs(attempt: LiveAttempt, reading: gpu.GpuReading | None) -> Iterator[HangWatch]:
    addresses = reading.addresses if reading else ()
    with kernel_log.follow(attempt.environment) if addresses else contextlib.nullcontext() as log:
        watch = HangWatch(log, addresses, partial(_is_our_thread, attempt), served=bool(attempt.step.profile))
        with attempt.shell.guarded(watch.check):
            yield watch


def _our_pids(attempt: LiveAttempt) -> set[int]:
    return {proc.pid for proc in processes.started_by(attempt.run.path, attempt.supervisor)}


def _is_our_thread(attempt: LiveAttempt, thread: int) -> bool:
    return presence.has_host_pids() and any(os.path.exists(f"/proc/{pid}/task/{thread}") for pid in _our_pids(attempt))
