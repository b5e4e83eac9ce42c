"""The repository, the boxes and the forge of one simulated team. It knows the truth; train sees only the files."""

import json
import shutil
from dataclasses import dataclass, field

from benchmarks.oracle import project
from benchmarks.oracle.project import Tree
from tests.rigs.boxes import PLAIN, stand_in_gpu
from tests.rigs.github import forge_for
from tests.rigs.lab import Lab, commit, git
from tests.rigs.pool import pool_of

_JOB = """
throttle=1
if [ -e "$LAB/hot" ] && [ "$TRAIN_TARGET" = cuda ]; then
    throttle=2; echo $(($(cat "$LAB/gpu/slowdown") + 9000000)) >"$LAB/gpu/slowdown"
fi
app=$PWD/build/app; cd "$TRAIN_OUT"; "$app" "$(cat "$LAB/checkpoint")" $throttle "$(cat "$LAB/unlucky")"
"""


@dataclass
class Pr:
    number: int
    head: str
    changes: Tree


@dataclass
class World:
    lab: Lab
    system: str
    takes_hours: bool
    pooled: bool
    main: Tree = field(default_factory=dict)
    open: dict[int, Pr] = field(default_factory=dict)
    landed: set[int] = field(default_factory=set)
    checkpoint: int = 0
    unlucky: bool = False
    trouble: str | None = None
    max_drop: int = 1
    serial: int = 0

    def __post_init__(self) -> None:
        lab = self.lab
        lab.engine = lab.folder / "tiny"
        git(lab.folder, "init", "-q", "--initial-branch=main", "tiny")
        git(lab.engine, "commit", "-q", "--allow-empty", "-m", "Begin")
        commit(lab.engine, "main", project.first_files(self.system), "refs/heads/main")
        git(lab.engine, "tag", "first", "main")
        lab.job("m", kind="command", run=_JOB, typical="4h" if self.takes_hours else "1m")
        targets = {name: self._target(name) for name in project.TARGETS}
        gpu = stand_in_gpu(lab.folder / "gpu")
        targets["cuda"] |= {"gpu": {}, "setup": f"{gpu['setup']}; {targets['cuda']['setup']}"}
        targets["hip"] |= {"vendor": "amd", "arch": "gfx1151"}
        lab.config = {"repo": "tiny", "ignore": ["/docs/", "/*.md"], "targets": targets, "on_verdict": "cat >>verdicts"}
        lab.config["profiles"] = {}
        self.servers = pool_of(lab, targets["hip"], "one", "two") if self.pooled else {}
        self.forge = forge_for(lab)
        for folder in ("include", "bin"):
            (lab.folder / folder).mkdir()
        (lab.folder / "verdicts").touch()
        self.apply()

    def _target(self, name: str) -> dict:
        return PLAIN | {
            "workdir": f"boxes/{name}",
            "lock": f"boxes/{name}/lock",
            "env": {"LAB": str(self.lab.folder)},
            "setup": 'PATH="$PATH:$LAB/bin"',
            "identify": 'echo checkpoint $(cat "$LAB/checkpoint")',
            "sources": [f"src/{name}"],
            "build": {"run": project.BUILDS[self.system], "artifacts": ["build/app"], "keep": ["build"]},
        }

    def apply(self) -> None:
        """Make the boxes and the limits as this object says."""
        folder = self.lab.folder
        for name in ("include/library.h", "bin/helper", "hot"):
            (folder / name).unlink(missing_ok=True)
        if self.trouble != "header":
            (folder / "include/library.h").touch()
        if self.trouble != "tool":
            (folder / "bin/helper").symlink_to(shutil.which("true"))
        if self.trouble == "throttling":
            (folder / "hot").touch()
        (folder / "checkpoint").write_text(str(self.checkpoint))
        (folder / "unlucky").write_text(str(int(self.unlucky)))
        expect = {
            "score": {"min": project.FLOOR, "max_drop": self.max_drop},
            "seconds": {"max_rise": "15%", "same_host": True},
        }
        for target in self.lab.config["targets"].values():
            target["gates"] = [{"job": "m", "expect": expect}]

    def files(self, changes: Tree) -> dict[str, str]:
        self.serial += 1
        written = (project.written(self.system, place, effect, self.serial) for place, effect in changes.items())
        return {name: text for files in written for name, text in files.items()}

    def propose(self, changes: Tree) -> Pr:
        files = self.files(changes)
        pr = self.open[self.serial] = Pr(self.serial, self.lab.pull_request(self.serial, files), changes)
        self.forge.add_pull(pr.number)
        return pr

    def push(self, changes: Tree) -> None:
        commit(self.lab.engine, "main", self.files(changes), "refs/heads/main")
        self.main |= changes

    def close(self, number: int) -> Pr:
        self.forge.pulls[number].open = False
        return self.open.pop(number)

    def land(self, number: int, squashed: bool) -> None:
        engine = self.lab.engine
        git(engine, "checkout", "-q", "--detach", "main")
        git(engine, "merge", "-q", "--no-commit", "--squash" if squashed else "--no-ff", f"refs/pull/{number}/head")
        git(engine, "commit", "-q", "-m", f"Landed (#{number})")
        git(engine, "update-ref", "refs/heads/main", "HEAD")
        self.main |= self.close(number).changes
        self.landed.add(number)

    def merged(self, numbers: list[int]) -> Tree:
        return self.main | {place: effect for number in numbers for place, effect in self.open[number].changes.items()}

    def new_reports(self) -> list[dict]:
        verdicts = self.lab.folder / "verdicts"
        reports = [json.loads(line) for line in verdicts.read_text().splitlines()]
        verdicts.write_text("")
        return reports
