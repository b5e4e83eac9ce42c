"""Log lines in the format of Rust's `tracing`."""

import os
import sys
import time

COLOURS = {"INFO": 32, "WARN": 33, "ERROR": 31}


def log(level: str, module: str, text: str) -> None:
    now = time.time()
    stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(now))}.{int(now % 1 * 1e6):06}Z"
    word = f"{level:>5}" if os.environ.get("NO_COLOR") else f"\x1b[{COLOURS[level]}m{level:>5}\x1b[0m"
    sys.stdout.write(f"{stamp} {word} spark::{module}: {text}\n")
    sys.stdout.flush()
