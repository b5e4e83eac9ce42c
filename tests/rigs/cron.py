"""A real cron daemon in a mount namespace of its own, where the machine's crontabs are hidden. Needs root."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rigs.daemon import running, wait_for
from tests.rigs.tools import program

# /run holds the daemon's pid file. /run/lock stays the machine's, so that a box's lock is the same on both sides.
# cron notices a new crontab by the spool's time, in whole seconds, and would miss one from its own first second.
_ISOLATE = """
mkdir -p spool empty run/lock
chmod 1730 spool
chgrp crontab spool
touch --date=yesterday nothing spool
mount --bind spool /var/spool/cron/crontabs
mount --bind empty /etc/cron.d
mount --bind nothing /etc/crontab
mount --bind environment /etc/environment
mount --bind /run/lock run/lock
mount --rbind run /run
exec "$0" -f
"""


@dataclass(frozen=True)
class Cron:
    pid: int
    bin: Path  # holds a `crontab` that runs the real one inside the daemon's namespace
    log: Path

    @property
    def env(self) -> dict[str, str]:
        """Give this to whatever calls `crontab`, or it edits the machine's own."""
        return {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}"}

    def table(self) -> str:
        return subprocess.run([self.bin / "crontab", "-l"], capture_output=True, text=True).stdout

    def wait_for_tick(self, seconds: float = 300) -> None:
        """Return when a job that starts after this call has ended. cron starts jobs on the minute."""
        wait_for("cron's running job to end", self._is_idle, self.log, seconds)
        before = self._faults_of_ended_jobs()
        wait_for(
            "cron's next job", lambda: self._faults_of_ended_jobs() != before and self._is_idle(), self.log, seconds
        )

    def _is_idle(self) -> bool:
        return all(_stat(pid)[1:2] != [str(self.pid)] for pid in _all_processes())

    def _faults_of_ended_jobs(self) -> str:
        """The kernel adds a child's page faults to this count when it is reaped, so even a short job shows."""
        return _stat(self.pid)[8]


@contextmanager
def real_cron(folder: Path, env: Mapping[str, str] | None = None) -> Iterator[Cron]:
    """Jobs get cron's bare environment, plus `env` by way of /etc/environment. What they leave running is ended."""
    if os.geteuid() != 0:
        pytest.fail("A cron daemon needs root. Run the heavy tests as root.", pytrace=False)
    (folder / "bin").mkdir(parents=True)
    (folder / "environment").write_text("".join(f'{name}="{value}"\n' for name, value in (env or {}).items()))
    log, started = folder / "cron.log", folder / "run/crond.pid"
    command = [program("unshare"), "--mount", "--propagation", "private", "sh", "-ec", _ISOLATE, program("cron")]
    with running(command, log, cwd=folder, env={"PATH": "/usr/bin:/bin"}) as daemon:
        wait_for("cron to start", started.exists, log, 20)
        namespace, crontab = _mount_namespace(daemon.pid), folder / "bin/crontab"
        assert namespace not in (None, _mount_namespace(os.getpid()))
        crontab.write_text(f'#!/bin/sh\nexec {program("nsenter")} -m -t {daemon.pid} {program("crontab")} "$@"\n')
        crontab.chmod(0o755)
        try:
            yield Cron(daemon.pid, crontab.parent, log)
        finally:
            crontab.write_text("#!/bin/sh\necho 'The test cron has stopped.' >&2\nexit 1\n")
            # The daemon goes last: while it lives, no other namespace can be given this one's number.
            daemon.send_signal(signal.SIGSTOP)
            for pid in _all_processes():
                if pid != daemon.pid and _mount_namespace(pid) == namespace:
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            daemon.kill()


def _all_processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _mount_namespace(pid: int) -> str | None:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/mnt")
    return None


def _stat(pid: int) -> list[str]:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []
