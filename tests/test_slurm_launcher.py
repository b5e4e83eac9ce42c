"""What the launcher tells Slurm, seen by STAND-IN commands. tests/heavy/test_slurm.py uses a real Slurm."""

from types import SimpleNamespace

import pytest

from orchestrator.runner.endings import Trouble
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.launchers.slurm import Slurm

STAND_IN = '#!/bin/sh\nprintf "%s\\n" "$@" > "$0.arguments"\nenv > "$0.env"\ncat "$0.reply"\n'


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    for name, reply in {"sbatch": "12\n", "squeue": "12\n", "scancel": ""}.items():
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
        (tmp_path / f"{name}.reply").write_text(reply)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    run = RunFolder(tmp_path / "runs/train-1")
    run.path.mkdir(parents=True)
    run.plan = SimpleNamespace(launch_script="", target={"launcher": "slurm", "wrap": None, "env": {}, "sbatch": []})
    return Slurm(run)


def test_the_logins_filters_are_dropped_and_its_site_defaults_kept(slurm, tmp_path, monkeypatch):
    dropped = ["SQUEUE_PARTITION", "SQUEUE_STATES", "SCANCEL_INTERACTIVE", "SBATCH_WAIT", "SBATCH_QOS"]
    for name in (*dropped, "SBATCH_ACCOUNT"):
        monkeypatch.setenv(name, "1")
    slurm.run.plan.target |= {"env": {"SBATCH_QOS": None}, "sbatch": ["-p gpu", '--comment="a b"']}
    slurm.submit()
    assert slurm.is_waiting()
    slurm.withdraw()

    assert (tmp_path / "sbatch.arguments").read_text().splitlines()[:3] == ["-p", "gpu", "--comment=a b"]
    for command in ("sbatch", "squeue", "scancel"):
        names = {line.partition("=")[0] for line in (tmp_path / f"{command}.env").read_text().splitlines()}
        assert names & {*dropped, "SBATCH_ACCOUNT"} == {"SBATCH_ACCOUNT"}


def test_a_job_is_looked_for_on_the_cluster_that_took_it(slurm, tmp_path):
    (tmp_path / "sbatch.reply").write_text("12;west\n")
    (tmp_path / "squeue.reply").write_text("CLUSTER: west\n")
    slurm.submit()
    assert not slurm.is_waiting()
    slurm.withdraw()
    for command in ("squeue", "scancel"):
        assert "--clusters=west" in (tmp_path / f"{command}.arguments").read_text().split()


def test_an_option_with_an_open_quote_is_named(slurm):
    slurm.run.plan.target["sbatch"] = ["--comment=it's"]
    with pytest.raises(Trouble, match="check `sbatch`"):
        slurm.submit()
