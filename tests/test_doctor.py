"""`train doctor` names each fault with its fix. One call examines many boxes, each with a fault of its own."""

import contextlib
import copy
import os
import signal
import subprocess
from pathlib import Path

from orchestrator.commands.setup.examine_project import check_files, check_forge
from orchestrator.config.load import load
from orchestrator.runner.box import processes
from tests.rigs.github import StandInGitHub
from tests.rigs.lab import wait_for
from tests.test_gpu_probe import GB10, H100, Box


def said(ran, part, name, status="fail"):
    found = [c["detail"] for c in ran.json["checks"] if (c["part"], c["name"], c["status"]) == (part, name, status)]
    assert found, ran.out
    return " ".join(found)


def sparkies(lab, *names):
    """Replace the targets by copies of sparky, each on a box of its own."""
    sparky = lab.only("sparky", jobs=["bfcl-st995"])
    lab.config["targets"] = {
        name: copy.deepcopy(sparky) | {"workdir": f"boxes/{name}", "lock": f"boxes/{name}/lock"} for name in names
    }
    return lab.config["targets"].values()


def with_gpu(lab, target, card):
    tools = lab.folder / card["name"]
    tools.mkdir()
    Box(tools).nvidia_smi(card)
    Box(tools).install("journalctl", "echo a stand-in for the kernel log")
    target |= {"gpu": {"probe": True}, "setup": f'export PATH="{tools}:$PATH"'}


def supervisor_of(run):
    for process in processes.everyone():
        with contextlib.suppress(OSError):
            if b"supervise\0" + bytes(run) in Path(f"/proc/{process.pid}/cmdline").read_bytes():
                return process.group
    return None


def test_a_healthy_box_passes_and_keeps_one_run(lab):
    sparky = lab.only("sparky")
    lab.over_ssh()
    with_gpu(lab, sparky, GB10)
    sparky["needs"]["files"] = ["build.py"]
    text = lab.train("doctor").out
    assert "ok    gpu: NVIDIA GB10" in text and text.endswith("Ready to gate.\n")
    ran = lab.train("doctor", "--json")
    assert "outlived the connection" in said(ran, "sparky on box-sparky", "detaching", "pass")
    assert said(ran, "cron", "sparky on box-sparky", "pass")
    assert len(list((lab.folder / "boxes/sparky/runs").iterdir())) == 1
    assert lab.ledger("build-start") == []


def test_faults_of_a_box(lab):
    down, key, profile, model, arch, setup = sparkies(lab, "down", "key", "profile", "model", "arch", "setup")
    servers = lab.over_ssh()
    servers["down"].stop()
    servers["key"].swap_host_key()
    tools = servers["profile"].home / "tools"
    tools.mkdir()
    Box(tools).install("my-cargo", ":")
    (servers["profile"].home / ".bashrc").write_text(f'case $- in *i*) PATH="$PATH:{tools}";; esac\n')
    profile["needs"]["tools"] = ["my-cargo"]
    profile["env"]["SHELL"] = "bash"
    model["needs"]["files"] = ["~/models/27b"]
    with_gpu(lab, arch, H100)
    arch["env"] = arch.get("env", {}) | {"CUDA_VISIBLE_DEVICES": "0"}
    setup["setup"] = ". ~/no-such-env"
    down["required"] = key["required"] = False

    ran = lab.train("doctor", "--json", expect=3)
    assert ran.json["failures"] == 4
    assert "Connection refused" in said(ran, "down on box-down", "connection")
    assert "`ssh box-down`" in said(ran, "down on box-down", "connection")
    assert "host key" in said(ran, "key on box-key", "connection")
    assert not (lab.folder / "boxes/key").exists()
    assert f"Only an interactive shell finds it, in {tools}" in said(ran, "profile on box-profile", "needs")
    assert "~/models/27b is missing" in said(ran, "model on box-model", "needs")
    assert "NVIDIA H100 (sm_90), not sm_121" in said(ran, "arch on box-arch", "gpu")
    assert "or CUDA_VISIBLE_DEVICES=0" in said(ran, "arch on box-arch", "gpu")
    assert "no-such-env: No such file" in said(ran, "setup on box-setup", "setup")


def test_what_works_only_in_a_login_fails_once_cron_is_configured(lab, tmp_path_factory):
    _, here = sparkies(lab, "remote", "here")
    server = lab.over_ssh()["remote"]
    here["host"], here["needs"]["tools"] = "local", ["my-cargo"]
    Box(lab.folder).install("my-cargo", ":")
    config = lab.folder / "ssh_config"
    text = config.read_text().replace("  IdentityAgent none\n", "").replace("IdentitiesOnly yes", "IdentitiesOnly no")
    config.write_text(text.replace(str(server.identity), str(lab.folder / "no-key")))
    socket = tmp_path_factory.mktemp("agent") / "s"
    agent = lab.enter_context(subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL))
    lab.callback(agent.terminate)
    wait_for(socket.exists)
    lab.env = {"SSH_AUTH_SOCK": str(socket), "PATH": f"{os.environ['PATH']}:{lab.folder}"}
    subprocess.run(["ssh-add", "-q", server.identity], env=os.environ | lab.env, check=True)

    ran = lab.train("doctor", "--json", "-t", "remote")
    assert "Permission denied (publickey)" in said(ran, "cron", "remote on box-remote", "warn")
    lab.config["cron"] = {"stacks": ["main"]}
    ran = lab.train("doctor", "--json", expect=3)
    assert ran.json["failures"] == 2
    assert "IdentityFile" in said(ran, "cron", "remote on box-remote")
    assert "`my-cargo` is not on the PATH" in said(ran, "cron", "here on local")


def test_settings_that_could_never_give_a_verdict_and_a_busy_queue(lab):
    (sparky,) = sparkies(lab, "sparky")
    lab.over_ssh()
    lab.job("unlimited", kind="atlas", benchmark="bfcl-subset")
    lab.job("lonely", kind="parity", run="echo a 1")
    sparky["gates"] = [{"job": job, "profile": "r1short"} for job in ("unlimited", "bfcl-st995", "lonely")]
    sparky["sources"] = ["kernels/gb10", "kernels/gb11", "docs"]
    sparky["wrap"] = "sleep 600;"

    ran = lab.train("doctor", "--json", "--wait", "0", expect=3)
    assert "never pass" in said(ran, "repository", "sparky unlimited")
    assert "only relative limits" in said(ran, "repository", "sparky bfcl-st995", "warn")
    assert "nothing to agree with" in said(ran, "repository", "sparky lonely")
    assert "kernels/gb11 is not in main" in said(ran, "repository", "sparky sources")
    assert "`ignore` covers all of docs" in said(ran, "repository", "sparky sources")
    assert "outside its queue" in said(ran, "sparky on box-sparky", "queue", "warn")
    assert said(ran, "sparky on box-sparky", "identify", "pass")
    assert len(list((lab.folder / "boxes/sparky/runs").iterdir())) == 1


def test_boxes_are_examined_without_a_base_and_a_killed_job_is_noticed(lab):
    queued, killed = sparkies(lab, "queued", "killed")
    home = lab.over_ssh()["killed"].home
    lab.config["base"] = "trunk"
    queued |= {"wrap": "env IN_QUEUE=yes", "identify": "echo queue: $IN_QUEUE"}
    killed["setup"] = "touch ~/began; sleep 600"

    doctor = lab.spawn("doctor", "--json")
    wait_for((home / "began").exists)
    (run,) = (lab.folder / "boxes/killed/runs").iterdir()
    os.killpg(wait_for(lambda: supervisor_of(run)), signal.SIGKILL)  # as a logout would
    ran = lab.finish(doctor, expect=3)
    assert "no branch, tag or commit `trunk`" in said(ran, "repository", "base")
    assert said(ran, "queued on box-queued", "identify", "pass") == "queue: yes"
    assert "enable-linger" in said(ran, "killed on box-killed", "run")


def test_a_mistake_in_the_configuration_is_json_too(lab):
    lab.config["bsae"] = "main"
    assert "Did you mean `base`?" in said(lab.train("doctor", "--json", expect=2), "configuration", "targets.yaml")


def test_templates_rules_and_schedule_are_parsed(lab):
    for name, text in {"templates/report.md.j2": "ok\n{% if %}", "rules/mine.toml": "[[rule]]\nid = 'x'"}.items():
        (lab.folder / name).parent.mkdir()
        (lab.folder / name).write_text(text)
    lab.path.write_text(lab.path.read_text() + "cron: {stacks: [main], schedule: '61 * * * *'}\n")
    template, rules, cron = [check.detail for check in check_files(load(lab.path)) if check.status == "fail"]
    assert "report.md.j2:2" in template and "vendor: it is missing" in rules and "minute" in cron


def test_the_forge_is_asked_only_when_it_is_configured(lab, monkeypatch):
    assert check_forge(load(lab.path).settings) == []
    for name in ("TRAIN_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with StandInGitHub(lab.engine) as github:
        lab.path.write_text(f"{lab.path.read_text()}forge: {github.config}\n")
        settings = load(lab.path).settings
        for token, status, words in [
            ("", "fail", "needs a token"),
            ("expired-0123456789", "fail", "wrong or has expired"),
            (github.token, "pass", "token from $TRAIN_TOKEN"),
        ]:
            monkeypatch.setenv("TRAIN_TOKEN", token)
            (check,) = check_forge(settings)
            assert check.status == status and words in check.detail
        assert github.writes == []
