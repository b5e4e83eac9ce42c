"""Misbehaviour on request (STANDIN_CONTROL) and a record of what ran (STANDIN_LEDGER). Both are off by default."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from spark.log import log

TARGET = os.environ.get("TRAIN_TARGET")
FOREVER = 3600  # so that a process which nobody cleans up still goes away

HEALTHY = {
    "build_seconds": 0,
    "load_seconds": 0,
    "sample_seconds": 0,
    "iteration_seconds": 0,
    "shutdown_seconds": 0,
    "build_fault": None,
    "fault": None,
    "at_sample": None,
    "at_iteration": None,
    "until": None,
    "never_ready": False,
    "completions_500": False,
    "mute": False,
    "kv_tokens": 65536,
    "log_megabytes": 0,
    "no_record": False,
    "samples": None,
    "dataset": None,
    "agentic_ok": None,
    "s_per_turn": None,
}
CHOICES = {
    "build_fault": (None, "block", "sigkill", "no_space"),
    "fault": (None, "block", "illegal_address", "http_503", "crash", "hang", "gpu_hang", "memory_dip", "no_memory"),
}


def _read_knobs() -> SimpleNamespace:
    path = os.environ.get("STANDIN_CONTROL", "")
    sections = {}
    if os.path.exists(path):
        with open(path) as file:
            sections = json.load(file)
    chosen = HEALTHY | sections.get("*", {}) | sections.get(TARGET, {})
    wrong = [name for name in chosen if name not in HEALTHY or chosen[name] not in CHOICES.get(name, [chosen[name]])]
    if wrong:
        sys.exit(f"Error: {path}: unknown knob or value: {', '.join(wrong)}. See HEALTHY and CHOICES in faults.py.")
    return SimpleNamespace(**chosen)


knobs = _read_knobs()


@contextmanager
def ledger(what: str, benchmark: str | None = None) -> Iterator[dict]:
    """What the caller adds to the entry goes into the finish line."""
    path = os.environ.get("STANDIN_LEDGER")
    entry = {"target": TARGET, "benchmark": benchmark}
    if not path:
        yield entry
        return
    with os.popen("git rev-parse HEAD 2>/dev/null") as git:
        commit = git.read().strip() or None

    def append(moment: str) -> None:
        facts = {"event": f"{what}-{moment}", "pid": os.getpid(), "time": time.time(), "commit": commit}
        with open(path, "a") as file:
            file.write(json.dumps(facts | entry) + "\n")

    append("start")
    try:
        yield entry
    finally:
        append("finish")


def _block() -> None:
    with open(f"{knobs.until}.waiting", "a") as file:
        file.write(f"{TARGET}\n")
    deadline = time.monotonic() + FOREVER
    while not os.path.exists(knobs.until) and time.monotonic() < deadline:
        time.sleep(0.01)


def during_build() -> None:
    time.sleep(knobs.build_seconds)
    if knobs.build_fault == "block":
        _block()
    elif knobs.build_fault == "sigkill":
        os.kill(os.getpid(), signal.SIGKILL)
    elif knobs.build_fault == "no_space":
        sys.exit("cc1: fatal error: error writing to target/host/embed.s: No space left on device")


def during_load() -> None:
    time.sleep(knobs.load_seconds)
    padding = "2026-01-01T00:00:00.000000Z  INFO spark::loader: shard mapped".ljust(127, ".") + "\n"
    for _ in range(round(knobs.log_megabytes * 16)):
        sys.stdout.write(padding * 512)
    sys.stdout.flush()
    if knobs.never_ready:
        if os.fork() == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            with ledger("child"):
                time.sleep(FOREVER)
            os._exit(0)
        time.sleep(FOREVER)


def status_for(unit: str | None, number: int) -> int:
    """The HTTP status of a completion. `unit` is "sample", "iteration", or None for plain chat."""
    if knobs.completions_500:
        log("ERROR", "api", "request failed: Module 'gemm' not loaded")
        return 500
    if unit is None:
        return 200
    if seconds := getattr(knobs, f"{unit}_seconds"):
        time.sleep(seconds)
    start = getattr(knobs, f"at_{unit}")
    if start is None or number < start:
        return 200
    if knobs.fault == "http_503":
        return 503
    if number == start:
        _strike()
    return 200


def _strike() -> None:
    if knobs.fault == "block":
        _block()
    elif knobs.fault == "illegal_address":
        log("ERROR", "scheduler", "decode step failed: CUDA_ERROR_ILLEGAL_ADDRESS (700)")
    elif knobs.fault == "crash":
        print("thread 'scheduler' panicked at src/scheduler.rs:88:9:\nfatal GPU fault", file=sys.stderr, flush=True)
        os._exit(70)
    elif knobs.fault == "hang":
        time.sleep(FOREVER)
    elif knobs.fault == "gpu_hang":
        print("HW Exception by GPU node-1 (Agent handle: 0x1000) reason :GPU Hang", file=sys.stderr, flush=True)
        time.sleep(FOREVER)
    elif knobs.fault == "memory_dip":
        _low_readings(2)
    elif knobs.fault == "no_memory":
        _low_readings(3)
        os._exit(1)


def _low_readings(count: int) -> None:
    for reading in range(1, count + 1):
        log("ERROR", "memory", f"OOM watchdog: GPU free memory critically low: 1900 MB [{reading}/3]")
