"""Time train's commands as whole processes, on the example project, beside what a user would otherwise run.

Run from the repository's root: python -m benchmarks.commands [start] [small] [large] [reused] [boxes] [waiting]
`reused` also times pyinfra and ansible-playbook if they are on PATH.
"""

import copy
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.large_tree import generate
from orchestrator.runner.box import processes
from orchestrator.source.git import Repo
from tests.rigs.lab import GOOD, Lab, wait_for

CALLS = 20


def median_seconds(action: Callable[[], object], runs: int = 7) -> float:
    action()
    times = []
    for _ in range(runs):
        began = time.monotonic()
        action()
        times.append(time.monotonic() - began)
    return statistics.median(times)


def run(*command: str | Path, **env: str) -> None:
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=os.environ | env)
    assert done.returncode == 0, done


def start(lab: Lab) -> None:
    ours = median_seconds(lambda: run(sys.executable, "-m", "orchestrator", "--help"), 15)
    theirs = median_seconds(lambda: run(sys.executable, "-c", "import fabric, sqlalchemy.orm, pydantic, jinja2"), 15)
    print(f"train --help: {ours:.3f} s; importing the libraries: {theirs:.3f} s ({ours / theirs:.2f})")


def small(lab: Lab) -> None:
    lab.gate(GOOD)
    lab.gate(f"{GOOD}+215")
    commands = ["status", "report", "resume", "cancel", "logs", "history", f"compare {GOOD} {GOOD}+215", "schema"]
    for command in [*commands, f"plan {GOOD}", f"gate {GOOD}", f"pick {GOOD}+214", "doctor"]:
        seconds = median_seconds(lambda words=command: lab.train(*words.split(), expect=None), 5)
        print(f"train {command}: {seconds:.2f} s")


def large(lab: Lab) -> None:
    """`plan` on generated trees. The first fetch is left out, but not the first reading of the tree."""
    lab.config["ignore"] = ["docs/**", "*.md"]
    lab.config["targets"]["r9700"]["sources"] = ["kernels/strix-hip"]
    lab.job("nothing", kind="command", run="true")
    for target in lab.config["targets"].values():
        target |= {"build": {"run": "touch k.co", "objects": "*.co"}, "gates": [{"job": "nothing"}], "compat": []}
    for files in (20_000, 200_000):
        generate(origin := Repo(lab.folder / f"{files}.git"), files)
        lab.config |= {"repo": str(origin.path), "state": f"state{files}"}
        cache = lab.folder / f"state{files}/mirror.git/train-cache"
        later = median_seconds(lambda: lab.train("plan", "main+merged"), 5)
        first = median_seconds(lambda cache=cache: (shutil.rmtree(cache), lab.train("plan", "main+merged")), 3)
        print(f"train plan on {files:,} files and {files // 10:,} links: {first:.2f} s at first, then {later:.2f} s")
        if files == 20_000:
            lab.gate("main")
            print(f"  with stored results: {median_seconds(lambda: lab.train('plan', 'main+merged'), 5):.2f} s")


def reused(lab: Lab) -> None:
    hosts = [f"box-{name}" for name in lab.over_ssh()]
    ssh_config = lab.folder / "ssh_config"
    lab.gate(GOOD)
    ours = median_seconds(lambda: lab.gate(GOOD), 21)
    print(f"a fully reused gate on {len(hosts)} boxes: {ours:.2f} s")

    def plain() -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda host: [run("ssh", "-F", ssh_config, host, "true") for _ in range(CALLS)], hosts))

    (deploy := lab.folder / "deploy.py").write_text(
        f"from pyinfra.operations import server\nfor n in range({CALLS}): server.shell(name=str(n), commands='true')\n"
    )
    (playbook := lab.folder / "playbook.yaml").write_text(
        "- hosts: all\n  gather_facts: false\n  tasks:\n" + '    - command: "true"\n' * CALLS
    )
    pyinfra_data = [f"ssh_config_file={ssh_config}", f"ssh_known_hosts_file={ssh_config}.known_hosts"]
    rivals = {
        "ssh": plain,
        "pyinfra": lambda: run("pyinfra", "-y", ",".join(hosts), deploy, *(f"--data={d}" for d in pyinfra_data)),
        "ansible-playbook": lambda: run(
            *("ansible-playbook", "-i", ",".join(hosts), playbook, f"--ssh-common-args=-F {ssh_config}"),
            ANSIBLE_HOME=str(lab.folder / "ansible"),
            ANSIBLE_PIPELINING="1",
            ANSIBLE_PYTHON_INTERPRETER=sys.executable,
            ANSIBLE_SSH_ARGS="-o ControlMaster=auto -o ControlPersist=3s",
        ),
    }
    for name, rival in rivals.items():
        if shutil.which(name):
            theirs = median_seconds(rival, 5)
            print(f"{CALLS} calls per box with {name}: {theirs:.2f} s ({theirs / ours:.1f}x)")


def boxes(lab: Lab) -> None:
    strix = lab.only("strix", jobs=["agentic-webserver"])
    lab.config["targets"] = {f"strix{index}": copy.deepcopy(strix) for index in range(30)}
    lab.over_ssh()
    names = list(lab.config["targets"])
    lab.gate(GOOD, "--build-only")
    for count in (3, 30):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        lab.gate(GOOD, "--rerun", *(f"--target={name}" for name in names[:count]))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"{count} boxes: {cpu:.2f} s of controller CPU with its ssh and git, {cpu / count:.3f} s per box")


def waiting(lab: Lab, seconds: int = 60) -> None:
    lab.only("strix", jobs=["bfcl-st995"])
    lab.over_ssh()
    lab.knobs(strix={"sample_seconds": 10})
    controller = lab.spawn("gate", GOOD)
    wait_for(lambda: lab.ledger("benchmark-start"))
    time.sleep(3)
    everyone = processes.everyone()
    on_box = [proc.pid for proc in everyone if os.fsencode(lab.folder / "boxes/strix/runner") in _command_of(proc.pid)]
    here = [controller.pid, *(proc.pid for proc in everyone if proc.parent == controller.pid)]
    sides = {"controller": here, "box": [pid for pid in on_box if pid not in here]}
    before = {side: _cpu_seconds(pids) for side, pids in sides.items()}
    time.sleep(seconds)
    for side, pids in sides.items():
        share = (_cpu_seconds(pids) - before[side]) / seconds
        print(f"waiting, one sample every 10 s, {side} ({len(pids)} processes): {share:.2%} of a core")


def _command_of(pid: int) -> bytes:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def _cpu_seconds(pids: list[int]) -> float:
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


if __name__ == "__main__":
    for part in (start, small, large, reused, boxes, waiting):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder, Lab(Path(folder) / "lab") as made:
                part(made)
