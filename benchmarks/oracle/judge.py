"""Hold train's verdicts, blame and statuses against the truth."""

import re
import sys
from collections import Counter

from benchmarks.oracle.project import FLOOR, TARGETS, Tree, Truth, truth
from benchmarks.oracle.world import World
from tests.rigs.lab import git

FALSE_PASS, WRONG_BLAME, UNTRUE_GREEN = "false passes", "wrongly blamed PRs", "untrue green statuses"
WRONG_FAIL, INCOMPLETE, HEALTHY = "sound stacks failed", "incomplete on healthy boxes", "gates on healthy boxes"
MUST_BE_ZERO = (FALSE_PASS, WRONG_BLAME, UNTRUE_GREEN, WRONG_FAIL)
NEVER_SOUND = "failures put down to the base, on a troubled box where nothing had ever passed"
NAMED = "passes over a drop, with the missing control named"


class Judge:
    def __init__(self, world: World, name: str) -> None:
        self.world, self._name = world, name
        self.counts: Counter[str] = Counter()
        self.passed: list[frozenset[int]] = []
        self.good: Tree | None = None
        """The last state of main that passed or was accepted."""
        self._newest: dict[str, str] = {}
        """By tree: the verdict of its newest measurement."""
        self._posted: dict[tuple[int, ...], str] = {}

    def accept(self) -> None:
        self.good = dict(self.world.main)

    def gate(self, report: dict) -> None:
        world, verdict = self.world, report["verdict"]
        numbers = [pr["number"] for pr in report["stack"]["prs"]]
        self.counts.update(["gates", f"verdict {verdict}", f"blame {report['blame']}"])
        if not world.trouble:
            self.counts.update([HEALTHY, *[INCOMPLETE] * (verdict == "incomplete")])
        if verdict == "pass":
            self._check_pass(report, numbers)
            self._posted[tuple(numbers)] = report["stack"]["tree"]
            self.passed.append(frozenset(numbers))
            if not numbers:
                self.accept()
        if verdict in ("pass", "fail") and not all(
            step["reused"] for target in report["targets"] for step in target["gates"]
        ):
            self._newest[report["stack"]["tree"]] = verdict
        if report["blame"] == "stack":
            named = [int(number) for number in re.findall(r"#(\d+)", report["reason"].rpartition("the fault is in")[2])]
            if not self._is_worse(world.merged(numbers), world.merged([n for n in numbers if n not in named])):
                self._wrong(WRONG_BLAME, report["reason"])
        elif verdict == "fail" and world.trouble and not self.passed:
            self.counts[NEVER_SOUND] += 1
        elif verdict == "fail" and numbers:
            tree = world.merged(numbers)
            if self._is_sound(world.main) and self._is_sound(tree) and not self._is_worse(tree, world.main):
                self._wrong(WRONG_FAIL, report["reason"])

    def pick(self, picked: dict) -> None:
        kept = [pr["number"] for pr in picked["stack"]["prs"]] if picked["stack"] else None
        self.counts["picks"] += 1
        if kept is not None and not self._builds(self.world.merged(kept)):
            self._wrong(FALSE_PASS, f"pick kept {kept}")
        for dropped in picked["dropped"]:
            if self._builds(self.world.merged([*(kept or ()), dropped["number"]])):
                self._wrong(WRONG_BLAME, f"pick dropped {dropped}")

    def statuses(self) -> None:
        """Call this after a tick of cron, by which time every status must be true."""
        world = self.world
        for pr in world.open.values():
            statuses = world.forge.statuses(pr.head)
            if any(statuses.get(f"train/{target}", [None])[0] != "success" for target in TARGETS):
                continue
            self.counts["green statuses checked"] += 1
            base, *members = statuses["train/cuda"][1].partition(":")[0].split("+")
            numbers = tuple(map(int, members))
            left = [number for number in numbers if number not in world.landed]
            on_main = git(world.lab.engine, "rev-parse", base) == git(world.lab.engine, "rev-parse", "main")
            tree = self._posted.get(numbers, "")
            whole = on_main and set(left) <= world.open.keys()
            if not whole or not self._builds(world.merged(left)) or self._newest.get(tree) == "fail":
                self._wrong(UNTRUE_GREEN, f"#{pr.number} has {statuses}")

    def _check_pass(self, report: dict, numbers: list[int]) -> None:
        world, tree = self.world, self.world.merged(numbers)
        for target in report["targets"]:
            name, (check,) = target["name"], target["gates"]
            ours = truth(tree, name)
            seen_to_fail = ours.flaky and world.unlucky and not check["reused"]
            if not ours.gives_scores or ours.score + world.checkpoint < FLOOR or seen_to_fail:
                self._wrong(FALSE_PASS, f"{name} is {ours}: {report['reason']}")
            control = self._control(numbers, name)
            if control and ours.falls_from(control, world.max_drop):
                # Where the base takes hours, an earlier pass may stand in for it, if the headline says so.
                if world.takes_hours and "for want of a control" in report["reason"]:
                    self.counts[NAMED] += 1
                else:
                    self._wrong(FALSE_PASS, f"{name} is {ours}, against {control}: {report['reason']}")

    def _control(self, numbers: list[int], target: str) -> Truth | None:
        world = self.world
        if not numbers:
            return truth(self.good, target) if self.good is not None else None
        prefixes = [
            numbers[:size] for size in reversed(range(1, len(numbers))) if frozenset(numbers[:size]) in self.passed
        ]
        states = [truth(world.merged(part), target) for part in ([], *prefixes[:1])]
        return next((state for state in states if state.gives_scores and not (state.flaky and world.unlucky)), None)

    def _is_worse(self, tree: Tree, without: Tree) -> bool:
        for target in TARGETS:
            ours, theirs = truth(tree, target), truth(without, target)
            if not theirs.builds:
                continue
            under = ours.score + self.world.checkpoint < FLOOR <= theirs.score + self.world.checkpoint
            tests = ours.failing > theirs.failing or ours.flaky > theirs.flaky
            if not ours.builds or under or tests or ours.falls_from(theirs, self.world.max_drop):
                return True
        return False

    def _is_sound(self, tree: Tree) -> bool:
        truths = [truth(tree, target) for target in TARGETS]
        return all(it.gives_scores and not it.flaky and it.score + self.world.checkpoint >= FLOOR for it in truths)

    def _builds(self, tree: Tree) -> bool:
        return all(truth(tree, target).builds for target in TARGETS)

    def _wrong(self, counter: str, what: str) -> None:
        self.counts[counter] += 1
        print(f"{self._name}: {counter}: {what}", file=sys.stderr)
