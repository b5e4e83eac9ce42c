"""The example project in a folder of its own, driven through the real `train` command."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from orchestrator.commands.demo import project
from orchestrator.runner.box import processes
from tests.rigs.sshd import Sshd, write_ssh_config

GOOD = "main+197+204"
AUTHOR = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def git(folder, *args):
    env = {**os.environ, **AUTHOR, "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(["git", "-C", folder, *args], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, start, files, ref, message="A change"):
    """Commit on top of `start` and point `ref` at it. A value is text, None to delete, or a Path to link to."""
    git(folder, "checkout", "-q", "--detach", start)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, Path):
            path.unlink(missing_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_text(content)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    git(folder, "update-ref", ref, "HEAD")
    return git(folder, "rev-parse", "HEAD")


def squash(folder, *numbers):
    git(folder, "checkout", "-q", "--detach", "main")
    for number in numbers:
        git(folder, "merge", "-q", "--squash", f"refs/pull/{number}/head")
        git(folder, "commit", "-q", "-m", f"Squashed (#{number})")
    git(folder, "update-ref", "refs/heads/main", "HEAD")


def wait_for(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def target(self, name="strix"):
        return next(target for target in self.json["targets"] if target["name"] == name)

    def gate(self, name="strix", job="bfcl-st995"):
        return next(gate for gate in self.target(name)["gates"] if gate["job"] == job)


class Lab(contextlib.ExitStack):
    """Edit `config` freely: it is written to targets.yaml before each command, unless it is None.

    The demo's `screen` and `speed` jobs are left out, unless `screened`.
    """

    def __init__(self, folder, screened=False):
        super().__init__()
        self.folder = folder
        self.path = project.create(folder)
        if not screened:
            shutil.rmtree(folder / "jobs")
            self.path.write_text(re.sub(r" *- \{job: (screen|speed),.*\n", "", self.path.read_text()))
        self.engine = folder / "engine"
        self.config = YAML(typ="safe").load(self.path)
        self.env = {}
        self._controllers = []
        for target in self.config["targets"].values():
            target["env"] |= {"STANDIN_CONTROL": str(folder / "control"), "STANDIN_LEDGER": str(folder / "ledger")}
            target["needs"] = {"disk": "1MB"}
        self.callback(self._end_processes)

    def only(self, *names, jobs=None):
        """Keep these targets, and of their gates these jobs. Returns the first."""
        dropped = [target for name, target in self.config["targets"].items() if name not in names]
        self.config["ignore"] += [f"/{place}/" for target in dropped for place in target["sources"]]
        self.config["targets"] = {name: self.config["targets"][name] for name in names}
        for target in self.config["targets"].values() if jobs is not None else ():
            target["gates"] = [gate for gate in target["gates"] if gate["job"] in jobs]
        return self.config["targets"][names[0]]

    def job(self, name, **keys):
        (self.folder / "jobs").mkdir(exist_ok=True)
        (self.folder / f"jobs/{name}.yaml").write_text(json.dumps(keys, indent=1))

    def over_ssh(self):
        """Give each target a real sshd of its own. Returns them by name."""
        servers = {name: self.enter_context(Sshd(self.folder / f"sshd-{name}")) for name in self.config["targets"]}
        for name, target in self.config["targets"].items():
            box = self.folder / "boxes" / name
            target |= {"host": f"box-{name}", "workdir": str(box), "lock": str(box / "lock"), "python": sys.executable}
        write_ssh_config(self.folder / "ssh_config", {f"box-{name}": server for name, server in servers.items()})
        self.config["ssh_config"] = "ssh_config"
        return servers

    def knobs(self, **sections):
        """Set the stand-in's knobs per target; see examples/demo/README.md."""
        (self.folder / "control").write_text(json.dumps(sections))

    def ledger(self, event, target=None):
        path = self.folder / "ledger"
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else []
        return [line for line in lines if line["event"] == event and target in (None, line["target"])]

    def pull_request(self, number, files, start="main", message="A change"):
        return commit(self.engine, start, files, f"refs/pull/{number}/head", message)

    def save(self):
        if self.config is not None:
            draft = self.path.with_suffix(".draft")
            draft.write_text(json.dumps(self.config, indent=1))
            draft.replace(self.path)

    def spawn(self, *args, **options):
        self.save()
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "orchestrator", *map(str, args)]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | self.env, **pipes | options)
        self._controllers.append(process)
        return process

    def finish(self, process, expect=None):
        out, err = process.communicate(timeout=240)
        assert "Traceback" not in err, err
        assert expect in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return Ran(process.returncode, out, err)

    def train(self, *args, expect=0):
        return self.finish(self.spawn(*args), expect)

    def gate(self, *args, expect=0):
        return self.train("gate", *args, "--json", expect=expect)

    def strays(self):
        """Runners of this lab, and whatever they started."""
        found = []
        for run in self.folder.glob("**/runs/train-*"):
            found += [proc.pid for proc in processes.started_by(run.resolve())]
            for proc in processes.everyone():
                with contextlib.suppress(OSError):
                    if os.fsencode(run.resolve()) in Path(f"/proc/{proc.pid}/cmdline").read_bytes().split(b"\0"):
                        found.append(proc.pid)
        return found

    def _end_processes(self):
        for process in self._controllers:
            with process:
                process.kill()
        while strays := self.strays():
            for pid in strays:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
