"""Search a real stack: git answers what merges, and build-only gates answer what builds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

from orchestrator.boxes.mode import Mode
from orchestrator.commands.pick.clues import Clues
from orchestrator.commands.pick.search import Search
from orchestrator.commands.pick.suspects import Error, Subset
from orchestrator.contract.result import BuildError
from orchestrator.errors import TrainError
from orchestrator.evidence.columns import Origin, TracedError, untraced
from orchestrator.evidence.models import Gate
from orchestrator.gating.attend import attend
from orchestrator.gating.prepare.start import start
from orchestrator.gating.project import GateRequest, Project
from orchestrator.gating.watcher import Watcher
from orchestrator.plan.options import Options
from orchestrator.report.document import stack_document
from orchestrator.report.model import StackReport
from orchestrator.source.stack.compose import restack
from orchestrator.source.stack.model import Pr, Stack
from orchestrator.verdict.gate import decide


class DroppedReport(TypedDict):
    number: int | None
    branch: str | None
    label: str
    head: str
    reason: str
    gate: int | None
    targets: list[str]
    diagnostics: list[TracedError]


class TryReport(TypedDict):
    gate: int
    spec: str
    fails_on: list[str]


class PickReport(TypedDict):
    asked: str
    stack: StackReport | None
    gate: int
    reason: str
    dropped: list[DroppedReport]
    tried: list[TryReport]


class NoAnswer(TrainError):
    def __init__(self, gate_id: int, spec: str, cause: str) -> None:
        super().__init__(f"No PR is blamed, because gate {gate_id} could not tell whether {spec} builds: {cause}.")
        self.gate_id = gate_id


@dataclass(frozen=True)
class Built:
    gate_id: int
    stack: Stack
    errors: dict[str, list[TracedError]]
    """The diagnostics of each target that does not build."""

    @property
    def cause(self) -> str:
        first = next(iter(self.errors.values()))[0]
        place = ":".join(str(part) for part in (first["file"], first["line"]) if part)
        verb = "does" if len(self.errors) == 1 else "do"
        return ": ".join(filter(None, [f"{' and '.join(self.errors)} {verb} not build", place, first["message"]]))


@dataclass(frozen=True)
class Dropped:
    pr: Pr
    reason: str
    built: Built | None = None
    """The failed build that shows it."""

    def document(self) -> DroppedReport:
        errors = self.built.errors if self.built else {}
        return {
            "number": self.pr.number,
            "branch": self.pr.branch,
            "label": self.pr.label,
            "head": self.pr.head,
            "reason": self.reason,
            "gate": self.built.gate_id if self.built else None,
            "targets": list(errors),
            "diagnostics": next(iter(errors.values()), []),
        }


@dataclass(frozen=True)
class Picked:
    asked: Stack
    targets: list[str]
    kept: Built | None
    dropped: list[Dropped]
    builds: list[Built]

    def document(self) -> PickReport:
        return {
            "asked": self.asked.spec,
            "stack": stack_document(self.kept.stack) if self.kept else None,
            "gate": (self.kept or self.builds[0]).gate_id,
            "reason": f"it builds on {' and '.join(self.targets)}" if self.kept else self.builds[0].cause,
            "dropped": [dropped.document() for dropped in self.dropped],
            "tried": [
                {"gate": built.gate_id, "spec": built.stack.spec, "fails_on": list(built.errors)}
                for built in self.builds
            ],
        }


def build_now(request: GateRequest, watcher: Watcher) -> int:
    gate_id = start(request, origin=Origin.PICK).gate_id
    watcher.notice(f"Building {request.stack.spec} as gate {gate_id}.")
    attend(request.project.workspace, gate_id, Mode.FOLLOW, watcher)
    return gate_id


def read_build(project: Project, gate_id: int) -> Built:
    with project.workspace.db.read() as session:
        gate = session.get_one(Gate, gate_id)
        judged, errors = decide(gate).cells, dict[str, list[TracedError]]()
        for cell in gate.own_cells:
            status, reason = judged[cell.id].status, judged[cell.id].reason
            # With no run, the target's sources are not in this tree, and that is up to the PRs.
            if status == "fail" or not cell.run:
                errors[cell.target] = cell.diagnostics or [
                    untraced(BuildError(file=None, line=None, message=reason, excerpt=""))
                ]
            elif status != "pass":
                raise NoAnswer(gate_id, gate.spec, f"{cell.target}: {reason}")
        return Built(gate_id, gate.stack, errors)


class Picker:
    """`answer` returns the id of an ended gate for the request."""

    def __init__(
        self,
        project: Project,
        stack: Stack,
        targets: list[str],
        answer: Callable[[GateRequest], int],
        rerun: bool = False,
    ) -> None:
        self._project, self._stack, self._answer = project, stack, answer
        self._rerun = rerun
        self._repo = project.mirror.repo
        plans = project.planner.targets(stack, Options(targets, build_only=True))
        self._targets = [plan.name for plan in plans if plan.required]
        self._prs = [pr for pr in stack.prs if pr.note != f"already in {stack.base_name}"]
        self._clues = Clues(self._repo, stack.base, self._prs)
        self._stacks: dict[Subset, Stack] = {}
        self._built: dict[Subset, Built] = {}
        self._under = [self._contained_in(pr) for pr in self._prs]

    def pick(self) -> Picked:
        kept = Search(self._under, self).run()
        builds = list(self._built.values())
        if kept is None:
            clashing = [pr for pr in self._stack.conflicts if pr.head not in {p.head for p in builds[0].stack.prs}]
            return Picked(self._stack, self._targets, None, [Dropped(pr, _clash(pr)) for pr in clashing], builds)
        dropped = [self._why_not(place, kept) for place in range(len(self._prs)) if place not in kept]
        return Picked(self._stack, self._targets, self._built[kept], dropped, builds)

    def clashes(self, subset: Subset) -> Iterator[Subset]:
        for pr in self._merged(subset).conflicts:
            place = self._place_of(pr)
            alone, before = frozenset([place]), frozenset(other for other in subset if other < place)
            if self._merged(alone).conflicts:
                yield alone
                continue
            named = [other for other in before if self._prs[other].label in pr.note.replace(",", "").split()]
            pairs = [alone | {other} for other in named if self._merged(alone | {other}).conflicts]
            yield from pairs or [alone | before]

    def build(self, subset: Subset) -> frozenset[Error]:
        request = self._project.ask(self._merged(subset), Options(self._targets, build_only=True, rerun=self._rerun))
        built = self._built[subset] = replace(read_build(self._project, self._answer(request)), stack=request.stack)
        return frozenset(self._clues.error(found) for errors in built.errors.values() for found in errors)

    def _contained_in(self, pr: Pr) -> Subset:
        commits = set(self._repo.text("rev-list", pr.head, f"^{self._stack.base}").split())
        return frozenset(place for place, other in enumerate(self._prs) if other.head in commits and other is not pr)

    def _place_of(self, pr: Pr) -> int:
        return [each.label for each in self._prs].index(pr.label)

    def _merged(self, subset: Subset) -> Stack:
        if subset not in self._stacks:
            out = [pr for place, pr in enumerate(self._prs) if place not in subset]
            self._stacks[subset] = restack(self._repo, self._stack, [pr for pr in self._stack.prs if pr not in out])
        return self._stacks[subset]

    def _why_not(self, place: int, kept: Subset) -> Dropped:
        pr = self._prs[place]
        if missing := [other for other in sorted(self._under[place] - kept) if place not in self._under[other]]:
            return Dropped(pr, f"it is stacked on {self._prs[missing[0]].label}, which is left out")
        joined = kept | self._under[place] | {place}
        if built := self._built.get(joined):
            return Dropped(pr, f"with it, {built.cause}", built)
        # In last place, so that the conflict is told from this PR's side.
        last = restack(self._repo, self._stack, [*self._merged(kept).prs, pr])
        return Dropped(pr, _clash(last.conflicts[0]) if last.conflicts else "it does not merge in this order")


def _clash(pr: Pr) -> str:
    return f"it {pr.note} in {', '.join(pr.conflicts[:3])}"
