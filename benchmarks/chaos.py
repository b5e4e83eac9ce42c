"""Gate good and bad stacks over real sshd while things break at random: `python -m benchmarks.chaos`.

The engine is the example's stand-in. What ran is read from its ledger, and what is alive from /proc, never from train.
The seed fixes the stacks, the faults and the pauses between them; what a fault meets depends on the machine's speed.
"""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.runner.box import processes
from tests.rigs.lab import GOOD, Lab
from tests.rigs.relay import Relay
from tests.rigs.sshd import write_ssh_config

MUST_BE_ZERO = (
    *("false passes", "PRs blamed for a box", "finished results lost", "finished results repeated"),
    *("stray processes", "bystanders killed", "stacks left without a verdict", "controller crashes"),
)
TARGETS = ("sparky", "strix")
PACE = {"build_seconds": 0.3, "load_seconds": 0.3, "sample_seconds": 0.001, "iteration_seconds": 0.02}
# A kill this soon after a workload's last answer may come before train has checked the server and saved the result.
SETTLING_SECONDS = 5
Json = dict[str, Any]


@dataclass(frozen=True)
class Story:
    extra: str = ""
    failing: str | None = None
    """The step of strix that must fail."""
    knobs: Json = field(default_factory=dict)


GPU_FAULT = Story("", "bfcl-st995", {"fault": "illegal_address", "at_sample": 900})
BUILD_BREAK = Story("+214", "build")
STORIES = (Story(), Story(), Story("+215"), Story("+216", "bfcl-st995"), GPU_FAULT, BUILD_BREAK)


def working_in(folder: Path) -> dict[int, list[str]]:
    """The arguments of each process whose working directory or arguments are under the folder, but for sshd."""
    found = {}
    for proc in processes.everyone():
        with contextlib.suppress(OSError):
            words = Path(f"/proc/{proc.pid}/cmdline").read_text(errors="replace")
            if f"{folder}/" in f"{words}{os.readlink(f'/proc/{proc.pid}/cwd')}/" and not words.startswith("sshd"):
                found[proc.pid] = words.split("\0")
    return found


def kill(pids: list[int]) -> bool:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(pids)


class Chaos:
    def __init__(self, lab: Lab, seed: int) -> None:
        self.lab, self.seed = lab, seed
        self.counts: Counter[str] = Counter(dict.fromkeys(MUST_BE_ZERO, 0))
        self.injected: Counter[str] = Counter()
        self.kills: list[tuple[str, float]] = []
        self.timers: list[threading.Timer] = []
        self.dice = random.Random(seed)
        lab.only(*TARGETS)
        del lab.config["targets"]["sparky"]["gates"][1:]
        servers = {f"box-{name}": server for name, server in lab.over_ssh().items()}
        self.links = {name: lab.enter_context(Relay(servers[f"box-{name}"].port)) for name in TARGETS}
        write_ssh_config(lab.folder / "ssh_config", servers, {f"box-{n}": link.port for n, link in self.links.items()})
        self.faults: dict[str, Callable[[str], bool]] = {
            "kill -9 controller": lambda _: kill([self.controller.pid]),
            "kill -9 ssh": lambda name: kill(self.find(self.lab.folder, "ssh", f"box-{name}")),
            "kill -9 supervisor": lambda name: self.kill_on(name, self.runners(name, workers=False)),
            "kill -9 worker": lambda name: self.kill_on(name, self.runners(name, workers=True)),
            "kill -9 supervisor and worker": lambda name: self.kill_on(name, self.find(self.box(name), "supervise")),
            "kill -9 server": lambda name: self.kill_on(name, self.find(self.box(name), "serve", "--port")),
            "frozen link": self.freeze,
            "torn journal": self.tear_journal,
        }
        if all(self.mount_small_disk(self.box(name)) for name in TARGETS):
            self.faults["full disk"] = self.fill_disk
        else:
            print("No full disks: mounting a tmpfs needs root.", file=sys.stderr)

    def box(self, name: str) -> Path:
        return self.lab.folder / "boxes" / name

    def mount_small_disk(self, folder: Path) -> bool:
        folder.mkdir(parents=True)
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True).returncode:
            return False
        self.lab.callback(subprocess.run, ["umount", "--lazy", folder])
        self.lab.callback(lambda: kill(list(working_in(folder))))
        return True

    def find(self, folder: Path, *words: str) -> list[int]:
        return [pid for pid, arguments in working_in(folder).items() if set(words) <= set(arguments)]

    def runners(self, name: str, workers: bool) -> list[int]:
        pids = self.find(self.box(name), "supervise")
        return [pid for pid in pids if (proc := processes.read(pid)) and (proc.parent in pids) == workers]

    def kill_on(self, name: str, pids: list[int]) -> bool:
        self.kills += [(name, time.time())] * bool(pids)
        return kill(pids)

    def later(self, seconds: float, action: Callable[[], object]) -> bool:
        self.timers.append(threading.Timer(seconds, action))
        self.timers[-1].start()
        return True

    def freeze(self, name: str) -> bool:
        if not self.find(self.lab.folder, "ssh", f"box-{name}"):
            return False
        self.links[name].freeze()
        # ssh gives up on a link after 15 to 20 s of silence.
        return self.later(22 if self.dice.random() < 0.15 else self.dice.uniform(0.5, 3), self.links[name].thaw)

    def tear_journal(self, name: str) -> bool:
        journals = sorted(self.box(name).glob("runs/*/journal.jsonl"))
        if not journals or not self.find(self.box(name), "supervise"):
            return False
        os.truncate(journals[-1], self.dice.randint(0, journals[-1].stat().st_size))
        return True

    def fill_disk(self, name: str) -> bool:
        filler = self.box(name) / "filler"
        if filler.exists() or not self.find(self.box(name), "supervise"):
            return False
        with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        return self.later(self.dice.uniform(0.3, 2.5), filler.unlink)

    def start_controller(self, *args: str) -> None:
        with (self.lab.folder / "out").open("w") as out, (self.lab.folder / "err").open("a") as err:
            self.controller = self.lab.spawn(*args, "--json", stdout=out, stderr=err)

    def is_following(self, stack: str) -> bool:
        """A controller that was killed is started again, as its operator would."""
        if self.controller.poll() == -signal.SIGKILL:
            gates = re.findall(r"gate (\d+)\.", (self.lab.folder / "err").read_text())
            self.start_controller(*(("resume", gates[-1]) if gates and self.dice.random() < 0.5 else ("gate", stack)))
        return self.controller.poll() is None

    def play(self, number: int, most_faults: int) -> None:
        self.dice = dice = random.Random(f"{self.seed}/{number}")
        story = STORIES[(self.seed + number) % len(STORIES)]
        plan = [(dice.choice(list(self.faults)), dice.expovariate(1 / 0.9)) for _ in range(dice.randint(5, 14))]
        self.lab.pull_request(1000 + number, {"round.txt": f"{number}\n"})
        self.lab.knobs(**{"*": PACE, "strix": story.knobs})
        for name in ("ledger", "err"):
            (self.lab.folder / name).write_text("")
        stack = f"{GOOD}{story.extra}+{1000 + number}"
        self.start_controller("gate", stack)
        for kind, pause in plan[:most_faults]:
            time.sleep(pause)
            while self.is_following(stack):
                if any(self.faults[kind](name) for name in dice.sample(TARGETS, len(TARGETS))):
                    self.injected[kind] += 1
                    break
                time.sleep(0.1)
        while self.timers:
            self.timers.pop().join()
        while self.is_following(stack):
            time.sleep(0.1)
        if self.controller.returncode == 3:
            self.counts["incomplete, and gated again"] += 1
            self.start_controller("gate", stack)
            self.controller.wait()
        self.count(stack, story)

    def count(self, stack: str, story: Story) -> None:
        said, code = (self.lab.folder / "err").read_text(), self.controller.returncode
        report = json.loads((self.lab.folder / "out").read_text() or '{"targets": []}')
        steps = {(t["name"], s.get("job") or "build"): s for t in report["targets"] for s in (t["build"], *t["gates"])}
        reported = {step.get("run_id") for step in steps.values()}
        completed = [line for line in self.lab.ledger("benchmark-finish") if line.get("run_id")]
        # train itself voids the workload with a GPU fault, and cancels all of them when a build breaks.
        void = ("strix", "bfcl-subset") if story is GPU_FAULT else None
        standing = [line for line in completed if (line["target"], line["benchmark"]) != void]
        finished = [line for line in standing if self.was_left_to_finish(line)]
        measured = len(reported & {line["run_id"] for line in completed})
        found = {
            "false passes": code == 0 and (bool(story.failing) or measured != 3),
            "PRs blamed for a box": any(
                step["status"] == "fail" and place != ("strix", story.failing) for place, step in steps.items()
            ),
            "finished results lost": sum(line["run_id"] not in reported for line in finished if story != BUILD_BREAK),
            "finished results repeated": sum(map(self.was_repeated, finished)),
            "stray processes": len(self.strays()),
            "stacks left without a verdict": code not in (0, 1),
            "controller crashes": said.count("Traceback"),
        }
        self.counts.update({name: int(value) for name, value in found.items()})
        self.counts.update({"bad stacks" if story.failing else "good stacks": 1, "finished results": len(finished)})
        self.counts["workloads hit by a kill as they ended"] += len(standing) - len(finished)
        print(f"{stack}: exit {code}, {self.injected.total()} faults so far", file=sys.stderr)
        if wrong := [name for name, value in found.items() if value]:
            print(f"WRONG: {wrong}: {report.get('reason')}\n{said}", file=sys.stderr)

    def was_left_to_finish(self, workload: Json) -> bool:
        """Its server was shut down in good order, or no kill came near it."""
        target, end = workload["target"], workload["time"]
        server = [line for line in self.lab.ledger("serve-start", target) if line["time"] < end][-1]
        if any(line["pid"] == server["pid"] for line in self.lab.ledger("serve-finish", target)):
            return True
        return not any(name == target and server["time"] < at < end + SETTLING_SECONDS for name, at in self.kills)

    def was_repeated(self, workload: Json) -> bool:
        starts = self.lab.ledger("benchmark-start", workload["target"])
        return any(line["benchmark"] == workload["benchmark"] and line["time"] > workload["time"] for line in starts)

    def strays(self) -> dict[int, list[str]]:
        """The two ends of a dead controller's call need a heartbeat to notice; all else must be gone at once."""
        deadline = time.monotonic() + 60
        while left := working_in(self.lab.folder):
            calls = all(re.search(r"\bcall\b", " ".join(words)) for words in left.values())
            if not calls or time.monotonic() > deadline:
                print(f"Strays: {left}", file=sys.stderr)
                break
            time.sleep(0.2)
        return left


def run(folder: Path, faults: int, seed: int) -> tuple[Counter[str], Counter[str]]:
    """Returns the faults that found something to hit, and the outcomes."""
    lookalike = ["target/release/spark serve"]
    with (
        subprocess.Popen(lookalike, executable="cat", stdin=subprocess.PIPE) as bystander,
        Lab(folder / "lab") as lab,
    ):
        chaos, number = Chaos(lab, seed), 0
        while (left := faults - chaos.injected.total()) > 0:
            chaos.play(number := number + 1, left)
        chaos.counts["bystanders killed"] = int(bystander.poll() is not None)
    return chaos.injected, chaos.counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        injected, counts = run(Path(folder).resolve(), options.faults, options.seed)
    for name, count in [("faults", injected.total()), *sorted(injected.items()), *counts.items()]:
        print(f"{count:5} {name}")
    sys.exit(any(counts[name] for name in MUST_BE_ZERO))


if __name__ == "__main__":
    main()
