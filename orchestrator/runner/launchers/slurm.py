"""Submit the supervisor as a Slurm job. The job is found by its name, so a lost reply cannot submit it twice."""

from __future__ import annotations

import subprocess
from pathlib import Path

from orchestrator.runner.endings import Trouble
from orchestrator.runner.entry import supervisor_command
from orchestrator.runner.launchers.base import Launcher


class Slurm(Launcher):
    poll_seconds = 5.0
    when_terminated = "Slurm ended the job: it was cancelled, preempted or over its time limit"

    def submit(self) -> None:
        run = self.run
        submitted = run.path / "submitted"
        if submitted.exists() and not run.admitted.exists():
            raise Trouble(
                "Slurm ended the job before the runner started: "
                "it was cancelled, or its node lacks `workdir` or `python`"
            )
        self._script.write_text(run.plan.launch_script)
        options = [f"--job-name={run.path.name}", f"--chdir={run.path}", f"--output={run.log.name}"]
        options += ["--open-mode=append", "--parsable"]
        job = self._slurm("sbatch", *options, str(self._script), *supervisor_command(run.path))
        submitted.touch()
        run.note({"step": "", "phase": f"waiting in Slurm's queue as job {job.strip()}"})

    def is_waiting(self) -> bool:
        if not self._script.exists():
            return False
        try:
            # Without --all, a job in a hidden partition would seem to be gone.
            jobs = self._slurm("squeue", "--all", "--noheader", f"--name={self.run.path.name}", "--format=%i")
        except Trouble:
            # Slurm's controller may be restarting; its jobs live on.
            return True
        return bool(jobs.strip())

    def withdraw(self) -> None:
        if self._script.exists():
            self._slurm("scancel", "--state=PENDING", f"--name={self.run.path.name}")

    @property
    def _script(self) -> Path:
        return self.run.path / "sbatch.sh"

    def _slurm(self, *command: str) -> str:
        # `setup` may need the checkout, which does not exist yet; `env` is how SLURM_CONF or PATH gets here.
        env = [f"{name}={value}" for name, value in self.run.plan.target["env"].items() if value is not None]
        try:
            done = subprocess.run(
                ["env", *env, *command], capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL
            )
        except subprocess.TimeoutExpired:
            raise Trouble(f"{command[0]} gave no answer in 120 s; check Slurm") from None
        if done.returncode:
            raise Trouble(f"{command[0]} failed: {done.stderr.strip()[-300:]}; check `sbatch` in targets.yaml")
        return done.stdout
