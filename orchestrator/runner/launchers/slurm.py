"""Submit the runner as a Slurm job. The job is found by its name, so a lost reply cannot submit it twice."""

from __future__ import annotations

import subprocess

from orchestrator.contract.result import Trouble
from orchestrator.runner.entry import runner_command
from orchestrator.runner.folder import RunFolder


def submit(run: RunFolder) -> None:
    script, submitted = run.path / "sbatch.sh", run.path / "submitted"
    if submitted.exists() and not run.admitted.exists():
        raise Trouble(
            "Slurm ended the job before the runner started: it was cancelled, or its node lacks `workdir` or `python`"
        )
    script.write_text(run.plan.sbatch_script)
    options = [f"--job-name={run.path.name}", f"--chdir={run.path}", f"--output={run.log.name}", "--open-mode=append"]
    job = _slurm(run, "sbatch", "--parsable", *options, str(script), *runner_command("keep", str(run.path)))
    submitted.touch()
    run.append("progress", step="", phase=f"waiting in Slurm's queue as job {job.strip()}")


def is_queued(run: RunFolder) -> bool:
    if not (run.path / "sbatch.sh").exists():
        return False
    try:
        # Without --all, a job in a hidden partition would seem to be gone.
        return bool(_slurm(run, "squeue", "--all", "--noheader", f"--name={run.path.name}", "--format=%i").strip())
    except Trouble:
        # Slurm's controller may be restarting; its jobs live on.
        return True


def withdraw(run: RunFolder) -> None:
    """A job that has started sees the cancel signal by itself."""
    if (run.path / "sbatch.sh").exists():
        _slurm(run, "scancel", "--state=PENDING", f"--name={run.path.name}")


def _slurm(run: RunFolder, *command: str) -> str:
    # `setup` may need the checkout, which does not exist yet; `env` is how SLURM_CONF or PATH gets here.
    env = [f"{name}={value}" for name, value in run.plan.target["env"].items() if value is not None]
    try:
        done = subprocess.run(
            ["env", *env, *command], capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL
        )
    except subprocess.TimeoutExpired:
        raise Trouble(f"{command[0]} gave no answer in 120 s; check Slurm") from None
    if done.returncode:
        raise Trouble(f"{command[0]} failed: {done.stderr.strip()[-300:]}; check `sbatch` in targets.yaml")
    return done.stdout
