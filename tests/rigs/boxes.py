"""Small boxes: targets whose commands are a line of shell, and the worker without a controller."""

import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryFile

from orchestrator.boxes.shipment import sources_of, write_pack
from orchestrator.contract.plan import BUILD, Plan, Step
from orchestrator.gating.prepare.freeze import new_run_id
from orchestrator.runner.box import processes
from orchestrator.runner.box.store import Store
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.worker import Worker
from orchestrator.schema.settings import Target
from orchestrator.source.git import Repo
from tests.rigs.lab import commit, git

PLAIN = {"host": "local", "vendor": "nvidia", "arch": "sm_121", "gpu": {"probe": False}, "needs": {"disk": "1MB"}}
PLAIN |= {"identify": "echo cc 1", "build": {"run": "true"}}

STAND_IN_SMI = """#!/bin/sh
# A stand-in for a GB10's nvidia-smi. The files beside it say who is on the GPU and how long it has been throttled.
cd "$(dirname "$0")"
case $1 in
--query-compute-apps*) cat apps ;;
*) slow=$(cat slowdown); idle="Not Active"; bus=0000000F:01:00.0
   echo "GPU-1, NVIDIA GB10, 580.95, [N/A], [N/A], [N/A], 41, $slow, 0, 0, $idle, $idle, $idle, 12.1, $bus" ;;
esac
"""


def plain_targets(lab, **targets):
    """Replace the example's targets. A `run` key becomes the target's one gate, and `job` holds more of its keys."""
    lab.config["targets"], lab.config["retries"] = {}, 0
    for name, keys in targets.items():
        target = PLAIN | {"workdir": f"boxes/{name}", "lock": f"boxes/{name}/lock"} | keys
        target["env"] = {"LAB": str(lab.folder)} | target.get("env", {})
        if "run" in target:
            lab.job(name, kind="command", run=target.pop("run"), **target.pop("job", {}))
            target["gates"] = [{"job": name, "profile": target.pop("profile", None)}]
        lab.config["targets"][name] = target


def stand_in_gpu(folder, apps=""):
    """Returns the target's keys that make it find this GPU."""
    folder.mkdir()
    for name, text in {"nvidia-smi": STAND_IN_SMI, "apps": apps, "slowdown": "0"}.items():
        (folder / name).write_text(text)
    (folder / "nvidia-smi").chmod(0o755)
    return {"gpu": {}, "setup": f'PATH="{folder}:$PATH"'}


def gated(name):
    """A command that notes its start in the lab's file `name`, and then waits for `name.go`."""
    return f'echo $$ >>"$LAB/{name}"; echo "{name} is working"; until [ -e "$LAB/{name}.go" ]; do sleep 0.05; done'


def starts(lab, name):
    path = lab.folder / name
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def runners(lab):
    """The supervisor and then the worker, of a lab that has one run beside its controls."""
    own = os.fsencode(run_folder(lab).path.name)
    found = [processes.read(pid) for pid in set(lab.strays())]
    found = [
        proc for proc in found if proc and b"\0supervise\0" in _arguments(proc.pid) and own in _arguments(proc.pid)
    ]
    return [proc.pid for proc in sorted(found, key=lambda proc: proc.parent in {each.pid for each in found})]


def _arguments(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def kill(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


def run_folder(lab):
    [run] = [run for run in map(RunFolder, lab.folder.glob("boxes/*/runs/train-*")) if not run.plan.after]
    return run


class Bench:
    """A repository and a box's folder. `build` runs the box's worker in this process."""

    def __init__(self, folder):
        self.origin, self.workdir = folder / "origin", folder / "box"
        self.checkout = self.workdir / "checkouts/project-box-build"
        self.runs = []
        self.origin.mkdir(parents=True)
        git(self.origin, "init", "-q", "--initial-branch=main")
        git(self.origin, "commit", "-q", "--allow-empty", "-m", "Begin")

    def commit(self, files):
        return commit(self.origin, "main", files, "refs/heads/main")

    def plan(self, submodules=(), checks=(), **keys):
        repo = Repo(self.origin / ".git")
        sources = sources_of(repo, git(self.origin, "rev-parse", "main"), submodules)
        target = Target.model_validate(PLAIN | {"python": sys.executable} | keys).model_dump(mode="json")
        run = RunFolder(self.workdir / "runs" / new_run_id())
        step, collected = Step(BUILD, source_key=sources[0].tree), [earlier.path.name for earlier in self.runs]
        run.create(Plan("a test", "project", "box", target, sources, step, list(checks), collected=collected))
        trees = [source.tree for source in sources]
        with TemporaryFile() as pack:
            write_pack(repo, trees, [], pack)
            pack.seek(0)
            assert Store(self.workdir).receive(run.path.name, trees, pack) is None
        self.runs.append(run)
        return run

    def build(self, submodules=(), identify="echo cc 1", **build):
        run = self.plan(submodules, identify=identify, build=build)
        Worker(run, None, None).work()
        [result] = run.saved().values()
        return result
