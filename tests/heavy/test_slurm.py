"""`launcher: slurm` against a real single-node Slurm."""

import pytest

from tests.rigs.lab import GOOD, wait_for
from tests.rigs.slurm import PARTITION, real_slurm

pytestmark = pytest.mark.heavy

JOB = "agentic-webserver"


@pytest.fixture(scope="module")
def cluster():
    with real_slurm() as made:
        yield made


@pytest.fixture
def slurm(cluster, lab):
    target = lab.only("strix", jobs=[JOB])
    target |= {"launcher": "slurm", "sbatch": [f"--partition={PARTITION}"]}
    target["env"] |= cluster.env
    lab.over_ssh()
    yield cluster
    cluster.cancel_all()


def blocked_gate(lab):
    release = lab.folder / "release"
    lab.knobs(strix={"fault": "block", "at_iteration": 1, "until": str(release)})
    controller = lab.spawn("gate", GOOD, "--json")
    wait_for((lab.folder / "release.waiting").exists)
    return controller, release


def assert_each_run_waits_once(lab, slurm, other):
    """The stack's run, and its control's."""
    waiting = slurm.run("squeue", "--noheader", "--states=PENDING", "--format=%j").split()
    assert sorted(waiting) == sorted(run.name for run in lab.folder.glob("boxes/*/runs/train-*"))
    assert (len(waiting), slurm.jobs()[other]) == (2, "RUNNING")


def test_a_gate_queues_behind_another_job_and_passes(lab, slurm):
    other = slurm.submit("exec sleep 600")
    slurm.wait_for_state(other, "RUNNING")
    lab.gate(GOOD, "--detach")
    assert_each_run_waits_once(lab, slurm, other)
    assert f"Slurm's queue as job {other + 1}" in lab.train("status", expect=3).out
    assert not lab.ledger("build-start")

    slurm.run("scancel", other)
    assert lab.train("resume", "--json").gate(job=JOB)["status"] == "pass"
    wait_for(lambda: not slurm.jobs())
    assert lab.strays() == []


def test_cancel_withdraws_a_queued_gate_and_no_other_job(lab, slurm):
    other = slurm.submit("exec sleep 600")
    slurm.wait_for_state(other, "RUNNING")
    lab.gate(GOOD, "--detach")
    assert lab.train("cancel", "--json").json["reason"] == "cancelled"
    assert slurm.jobs() == {other: "RUNNING"}


def test_the_logins_defaults_neither_hide_nor_change_nor_keep_the_job(lab, slurm):
    lab.config["targets"]["strix"]["env"] |= {
        "SQUEUE_PARTITION": "other",
        "SQUEUE_STATES": "RUNNING",
        "SCANCEL_PARTITION": "other",
        "SCANCEL_INTERACTIVE": "true",
        "SBATCH_PARTITION": "other",
        "SBATCH_WAIT": "1",
        "SBATCH_ARRAY_INX": "1-2",
        "SBATCH_REQUEUE": "1",
        "SBATCH_TIMELIMIT": "77",
    }
    other = slurm.submit("exec sleep 600")
    slurm.wait_for_state(other, "RUNNING")
    lab.gate(GOOD, "--detach")
    assert f"Slurm's queue as job {other + 1}" in lab.train("status", expect=3).out
    assert_each_run_waits_once(lab, slurm, other)
    job = slurm.run("scontrol", "show", "job", other + 1).split()
    assert {f"Partition={PARTITION}", "Requeue=0", "TimeLimit=01:17:00"} <= set(job)
    assert lab.train("cancel", "--json").json["reason"] == "cancelled"
    assert slurm.jobs() == {other: "RUNNING"}


def test_cancel_ends_a_running_gate(lab, slurm):
    controller, _ = blocked_gate(lab)
    lab.train("cancel")
    assert lab.finish(controller, 3).json["reason"] == "cancelled"
    wait_for(lambda: not slurm.jobs())
    assert lab.strays() == []


def test_a_gate_survives_its_controller(lab, slurm):
    controller, release = blocked_gate(lab)
    controller.kill()
    release.touch()
    wait_for(lambda: not slurm.jobs())
    assert lab.train("resume", "--json").json["verdict"] == "pass"
    assert len(lab.ledger("benchmark-start")) == 1


def test_a_job_that_slurm_ends_blames_no_pr_and_is_not_resubmitted(lab, slurm):
    controller, _ = blocked_gate(lab)
    slurm.run("scancel", *slurm.jobs())
    assert "Slurm ended the job" in lab.finish(controller, 3).json["reason"]
    assert len(lab.ledger("benchmark-start")) == 1
    assert lab.strays() == []


def test_a_refused_submission_gives_slurms_reason(lab, slurm):
    lab.config["targets"]["strix"]["sbatch"] = ["--partition=none"]
    assert "invalid partition" in lab.gate(GOOD, expect=3).json["reason"].lower()


def test_a_queued_job_that_someone_cancels_is_not_resubmitted(lab, slurm):
    other = slurm.submit("exec sleep 600")
    slurm.wait_for_state(other, "RUNNING")
    lab.gate(GOOD, "--detach")
    slurm.run("scancel", *(job for job in slurm.jobs() if job != other))
    assert "before the runner started" in lab.train("resume", "--json", expect=3).json["reason"]
    assert slurm.jobs() == {other: "RUNNING"}
