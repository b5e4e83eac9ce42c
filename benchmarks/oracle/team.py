"""What a team does, day after day, chosen by a seeded die."""

import random

from benchmarks.oracle.judge import Judge
from benchmarks.oracle.project import ADDED, EDITED, EFFECTS, Tree
from benchmarks.oracle.world import World

_HARMLESS = ("nothing", "raise")
_MOST_OPEN = 5


class Team:
    def __init__(self, world: World, judge: Judge, dice: random.Random) -> None:
        self._world, self._lab, self._judge, self._dice = world, world.lab, judge, dice
        self._deeds = {
            self.propose: 22,
            self.gate_a_stack: 30,
            self.gate_a_train: 8,
            self.gate_main: 7,
            self.land_what_passed: 9,
            self.land_without_a_gate: 4,
            self.push_to_main: 4,
            self.mend_main: 12,
            self.close_a_pr: 6,
            self.change_a_box: 4,
            self.edit_the_configuration: 2,
            self.tick: 14,
            self.pick: 2,
            self.post_on_an_old_tag: 1,
        }

    def act(self) -> None:
        world = self._world
        if world.trouble and self._dice.random() < 0.2:
            self._repair()
        world.unlucky = self._dice.random() < 0.5
        world.apply()
        self._dice.choices(list(self._deeds), list(self._deeds.values()))[0]()

    def propose(self) -> None:
        if len(self._world.open) >= _MOST_OPEN:
            self._world.close(min(self._world.open))
        self._world.propose(self._change(self._dice.choice(EFFECTS)))

    def gate_a_stack(self) -> None:
        if numbers := self._some_prs():
            options = [flag for flag, chance in {"--post": 0.8, "--rerun": 0.1}.items() if self._dice.random() < chance]
            self.gate("+".join(["main", *map(str, numbers)]), *options)

    def gate_a_train(self) -> None:
        """Of the PRs that are harmless, or have passed. Then one of them may be closed, just before a tick."""
        passed = {number for numbers in self._judge.passed for number in numbers}
        prs = self._world.open.values()
        numbers = [pr.number for pr in prs if pr.number in passed or set(pr.changes.values()) <= set(_HARMLESS)]
        if len(numbers) > 1:
            self.gate("+".join(["main", *map(str, numbers)]), "--post")
            if self._dice.random() < 0.5:
                self.close_a_pr()
                self.tick()

    def gate_main(self) -> None:
        report = self.gate("main")
        is_intended = "train accept" in report["reason"] and self._dice.random() < 0.5
        if is_intended and self._lab.train("accept", "--why", "intended", expect=None).code != 2:
            self._judge.accept()
            self._hear()

    def land_what_passed(self) -> None:
        ready = [numbers for numbers in self._judge.passed if numbers and numbers <= self._world.open.keys()]
        for number in sorted(ready[-1]) if ready else ():
            self._world.land(number, squashed=self._dice.random() < 0.5)

    def land_without_a_gate(self) -> None:
        for number in self._some_prs()[:1]:
            self._world.land(number, squashed=True)

    def push_to_main(self) -> None:
        self._world.push(self._change(self._dice.choice(EFFECTS)))

    def mend_main(self) -> None:
        world = self._world
        bad = [place for place, effect in world.main.items() if effect not in _HARMLESS and place not in self._claimed]
        if bad:
            fix = {self._dice.choice(bad): "nothing"}
            world.propose(fix) if self._dice.random() < 0.3 else world.push(fix)

    def close_a_pr(self) -> None:
        """Best of all, one that others have passed together with."""
        together = [
            numbers for numbers in self._judge.passed if len(numbers) > 1 and numbers <= self._world.open.keys()
        ]
        for number in (sorted(together[-1]) if together else self._some_prs())[:1]:
            self._world.close(number)

    def change_a_box(self) -> None:
        world = self._world
        change = self._dice.choice(["header", "tool", "throttling", "checkpoint", *["a box is down"] * world.pooled])
        if change == "checkpoint":
            world.checkpoint = self._dice.choice([-6, 0, 6])
            return
        self._repair()
        world.trouble = change
        if change == "a box is down":
            self._down = world.servers[self._dice.choice(["one", "two"])]
            self._down.stop()

    def edit_the_configuration(self) -> None:
        target = self._lab.config["targets"][self._dice.choice(["cuda", "hip"])]
        match self._dice.choice(["env", "keep", "limit"]):
            case "env":
                target["env"]["JOBS"] = str(self._dice.randint(1, 2))
            case "keep":
                target["build"]["keep"] = [] if target["build"]["keep"] else ["build"]
            case "limit":
                self._world.max_drop = self._dice.choice([1, 3])

    def tick(self) -> None:
        world = self._world
        for pull in world.forge.pulls.values():
            if self._dice.random() < 0.3:
                pull.labels = [] if pull.labels else ["train"]
        self._lab.config["cron"] = {"post": True} | (
            {"label": "train"} if self._dice.random() < 0.4 else {"stacks": []}
        )
        self._lab.train("cron", expect=None)
        self._hear()
        self._judge.statuses()

    def pick(self) -> None:
        if self._world.open:
            ran = self._lab.train("pick", "+".join(map(str, self._world.open)), "--json", expect=None)
            if ran.code != 3:
                self._judge.pick(ran.json)

    def post_on_an_old_tag(self) -> None:
        for number in self._some_prs()[:1]:
            self._lab.gate(f"first+{number}", "--post", expect=None)
            self._world.new_reports()

    def gate(self, *arguments: str) -> dict:
        report = self._lab.gate(*arguments, expect=None).json
        self._hear()
        return report

    def _hear(self) -> None:
        for report in self._world.new_reports():
            self._judge.gate(report)

    def _repair(self) -> None:
        if self._world.trouble == "a box is down":
            self._down.start()
        self._world.trouble = None

    def _some_prs(self) -> list[int]:
        numbers = list(self._world.open)
        return sorted(self._dice.sample(numbers, min(len(numbers), self._dice.choice([1, 1, 1, 2, 2, 3]))))

    @property
    def _claimed(self) -> set[str]:
        """No two changes touch one file, so everything merges."""
        return {place for pr in self._world.open.values() for place in pr.changes}

    def _change(self, effect: str) -> Tree:
        added = [f"{folder}/new{self._world.serial}.c" for folder in ADDED]
        return {self._dice.choice([place for place in (*EDITED, *added) if place not in self._claimed]): effect}
