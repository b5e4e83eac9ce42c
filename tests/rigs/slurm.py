"""A real single-node Slurm on loopback. It runs jobs as the current user."""

import getpass
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.rigs.daemon import output_of, running, wait_for
from tests.rigs.sshd import free_port
from tests.rigs.tools import program

PARTITION = "gpu"


@dataclass(frozen=True)
class Slurm:
    env: dict[str, str]  # what a client needs on top of its own environment
    log: Path

    def run(self, *command: object) -> str:
        return output_of(*command, env=os.environ | self.env, cwd=self.log.parent)

    def submit(self, script: str, *options: str) -> int:
        return int(self.run("sbatch", "--parsable", *options, "--wrap", script))

    def jobs(self) -> dict[int, str]:
        """The state of each job that has not ended, such as PENDING or RUNNING."""
        rows = self.run("squeue", "--noheader", "--format=%i %T").splitlines()
        return {int(job): state for job, state in map(str.split, rows)}

    def wait_for_state(self, job: int, state: str | None) -> None:
        """A state of None means ended."""
        wait_for(f"job {job} to be {state or 'over'}", lambda: self.jobs().get(job) == state, self.log)

    def cancel_all(self) -> None:
        if jobs := self.jobs():
            self.run("scancel", *jobs)
        wait_for("the jobs to end", lambda: not self.jobs(), self.log)


@contextmanager
def real_slurm(*settings: str) -> Iterator[Slurm]:
    """One node, which runs one job at a time. `settings` are more lines for slurm.conf."""
    with ExitStack() as stack:
        # Sockets live here, and pytest's folders are too long for a socket's name.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="train-slurm-")))
        (folder / "slurm.conf").write_text(_config(folder) + "".join(f"{line}\n" for line in settings))
        slurm = Slurm({"SLURM_CONF": str(folder / "slurm.conf")}, folder / "daemons.log")

        output_of(program("mungekey"), "--create", f"--keyfile={folder}/munge.key-file")
        files = [f"--{name}={folder}/munge.{name}" for name in ("key-file", "socket", "pid-file", "seed-file")]
        stack.enter_context(running([program("munged"), "--foreground", "--force", *files], slurm.log))
        wait_for("munged to start", (folder / "munge.socket").exists, slurm.log)
        for daemon in ("slurmctld", "slurmd"):
            stack.enter_context(running([program(daemon), "-D"], slurm.log, env=os.environ | slurm.env, cwd=folder))
        wait_for("an idle node", lambda: slurm.run("sinfo", "--noheader", "--format=%T") == "idle", slurm.log)
        stack.callback(slurm.cancel_all)
        yield slurm


def _config(folder: Path) -> str:
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    return f"""\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/linear
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=none
MailProg={program("true")}
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName={PARTITION} Nodes=ALL Default=YES State=UP
"""
