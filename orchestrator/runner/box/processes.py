"""Find and end the processes that a run started, and no others."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

MARKER = "TRAIN_RUN"
_PR_SET_CHILD_SUBREAPER = 36
_WAIT_FOR_DEATH = 30


@dataclass(frozen=True)
class Proc:
    pid: int
    parent: int
    group: int
    start_time: int
    name: str


def adopt_orphans() -> None:
    """Make daemons that our children leave behind ours, and not init's."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def read(pid: int) -> Proc | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            head, _, rest = file.read().rpartition(b")")
    except OSError:
        return None
    fields, name = rest.split(), head.partition(b"(")[2].decode(errors="replace")
    # A zombie that still has threads is dying, and may yet hold its port and its GPU memory.
    gone = not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1)
    return None if gone else Proc(pid, int(fields[1]), int(fields[2]), int(fields[19]), name)


def everyone() -> list[Proc]:
    return [proc for name in os.listdir("/proc") if name.isdigit() and (proc := read(int(name)))]


def started_by(run: Path, supervisor: Proc | None = None) -> list[Proc]:
    """Processes that carry the run's marker, and all that descend from them or from the run's supervisor."""
    procs = everyone()
    mark = os.fsencode(f"{MARKER}={run}")
    # Only the supervisor and its worker name a supervisor, and the worker may have outlived it.
    roots = (supervisor, supervisor and read(os.getpid()))
    waiting = [proc for proc in procs if mark in _environment(proc.pid) or any(_same(proc, root) for root in roots)]
    children: dict[int, list[Proc]] = {}
    for proc in procs:
        children.setdefault(proc.parent, []).append(proc)
    found: dict[int, Proc] = {}
    while waiting:
        if (proc := waiting.pop()).pid not in found:
            found[proc.pid] = proc
            waiting += children.get(proc.pid, [])
    spared = _other_peoples(found, run.parent.parent)
    return [proc for proc in found.values() if proc.pid not in (os.getpid(), *spared) and not _same(proc, supervisor)]


def _other_peoples(procs: dict[int, Proc], workdir: Path) -> set[int]:
    """A tmux server that a job started serves the whole login, and its every pane inherits the job's marker.

    A pane is the job's own if it began in train's folder. The server leaves by itself once it has no pane.
    """
    servers = {pid for pid, proc in procs.items() if proc.name.startswith("tmux: server")}

    def is_spared(proc: Proc) -> bool:
        while proc.parent in procs and proc.parent not in servers and _variable(proc.parent, "TMUX_PANE"):
            proc = procs[proc.parent]
        began_in = _variable(proc.pid, "PWD")
        in_a_pane = proc.parent in servers or _variable(proc.pid, "TMUX_PANE")
        return bool(in_a_pane) and not (began_in and Path(began_in).resolve().is_relative_to(workdir.resolve()))

    spared = servers | {pid for pid, proc in procs.items() if is_spared(proc)}
    while children := {pid for pid, proc in procs.items() if proc.parent in spared - servers} - spared:
        spared |= children
    return spared


def _variable(pid: int, name: str) -> str | None:
    prefix = f"{name}=".encode()
    return next((os.fsdecode(entry[len(prefix) :]) for entry in _environment(pid) if entry.startswith(prefix)), None)


def sweep(run: Path, supervisor: Proc | None = None) -> None:
    deadline = time.monotonic() + _WAIT_FOR_DEATH
    while sum(_kill(proc) for proc in started_by(run, supervisor)) and time.monotonic() < deadline:
        time.sleep(0.02)


def listens_on(port: int, procs: list[Proc]) -> bool | None:
    """Whether these processes own every listener on the port; None when the system does not tell."""
    sockets = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            rows = map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
            sockets |= {f"socket:[{row[9]}]" for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")}
    owned = set()
    for proc in procs:
        try:
            for descriptor in os.scandir(f"/proc/{proc.pid}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    owned.add(os.readlink(descriptor))
        except PermissionError:
            return None
        except OSError:
            continue
    return sockets <= owned if sockets else None


def _same(one: Proc | None, other: Proc | None) -> bool:
    return bool(one and other and (one.pid, one.start_time) == (other.pid, other.start_time))


def _kill(proc: Proc) -> bool:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if _same(proc, read(proc.pid)):
            os.kill(proc.pid, signal.SIGKILL)
            return True
    return False


def _environment(pid: int) -> list[bytes]:
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            return file.read().split(b"\0")
    except OSError:
        return []
