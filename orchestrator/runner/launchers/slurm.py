"""Submit the supervisor as a Slurm job. The job is found by its name, so a lost reply cannot submit it twice."""

from __future__ import annotations

import os
import shlex
import subprocess
from pathlib import Path

from orchestrator.runner.endings import Trouble
from orchestrator.runner.entry import supervisor_command
from orchestrator.runner.launchers.base import Launcher

# Defaults that people set for their own use of Slurm. These filter train's job out of sight, or ask before cancelling.
_IGNORED_PREFIXES = ("SQUEUE_", "SCANCEL_")
# And these would make sbatch block, run the job more than once, or send its errors elsewhere.
_IGNORED = ("SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_REQUEUE", "SBATCH_ERROR")


class Slurm(Launcher):
    poll_seconds = 5.0
    when_terminated = "Slurm ended the job: it was cancelled, preempted or over its time limit"

    def submit(self) -> None:
        run = self.run
        if self._submitted.exists() and not run.admitted.exists():
            raise Trouble(
                "Slurm ended the job before the runner started: "
                "it was cancelled, or its node lacks `workdir` or `python`"
            )
        self._script.write_text(run.plan.launch_script)
        # In the script alone, the target's options would lose to the login's SBATCH_* variables.
        options = _words(run.plan.target["sbatch"])
        options += [f"--job-name={run.path.name}", f"--chdir={run.path}", f"--output={run.log.name}"]
        options += ["--open-mode=append", "--parsable"]
        reply = self._slurm("sbatch", *options, str(self._script), *supervisor_command(run.path))
        job, _, cluster = reply.strip().partition(";")
        self._submitted.write_text(cluster)
        run.note({"step": "", "phase": f"waiting in Slurm's queue as job {job}"})

    def is_waiting(self) -> bool:
        if not self._script.exists():
            return False
        try:
            # Without --all, a job in a hidden partition would seem to be gone.
            jobs = self._slurm("squeue", "--all", "--noheader", "--format=%i", *self._our_job)
        except Trouble:
            # Slurm's controller may be restarting; its jobs live on.
            return True
        # A cluster's name may be printed above its jobs.
        return any(line.strip().isdigit() for line in jobs.splitlines())

    def withdraw(self) -> None:
        if self._script.exists():
            self._slurm("scancel", "--state=PENDING", *self._our_job)

    @property
    def _script(self) -> Path:
        return self.run.path / "sbatch.sh"

    @property
    def _submitted(self) -> Path:
        """Holds the cluster's name, if sbatch was told to use another."""
        return self.run.path / "submitted"

    @property
    def _our_job(self) -> list[str]:
        cluster = self._submitted.read_text() if self._submitted.exists() else ""
        return [f"--name={self.run.path.name}", *([f"--clusters={cluster}"] if cluster else [])]

    def _slurm(self, *command: str) -> str:
        # `setup` may need the checkout, which does not exist yet; `env` is how SLURM_CONF or PATH gets here.
        given = self.run.plan.target["env"]
        ignored = {name for name in (*os.environ, *given) if name in _IGNORED or name.startswith(_IGNORED_PREFIXES)}
        unset = ignored | {name for name, value in given.items() if value is None}
        env = [f"--unset={name}" for name in sorted(unset)]
        env += [f"{name}={value}" for name, value in given.items() if name not in unset]
        try:
            done = subprocess.run(
                ["env", *env, *command], capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL
            )
        except subprocess.TimeoutExpired:
            raise Trouble(f"{command[0]} gave no answer in 120 s; check Slurm") from None
        if done.returncode:
            raise Trouble(f"{command[0]} failed: {done.stderr.strip()[-300:]}; check `sbatch` in targets.yaml")
        return done.stdout


def _words(options: list[str]) -> list[str]:
    """Split as Slurm splits a script's #SBATCH lines."""
    try:
        return [word for option in options for word in shlex.split(option, comments=True)]
    except ValueError as error:
        raise Trouble(f"an option for sbatch cannot be read ({error}); check `sbatch` in targets.yaml") from None
