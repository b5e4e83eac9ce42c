"""What the rules may ask about one result of a stack.

The rules read as if every answer were at hand. Asking for one that is not raises an `Open`, and the rules are run again
from the top once more is known.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from orchestrator.contract import limits, paired
from orchestrator.contract.paired import Samples
from orchestrator.contract.plan import long_enough
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Blame, ReferenceFacts, RunState
from orchestrator.evidence.models import Attempt, Cell, Gate
from orchestrator.gating.prepare.earlier import Earlier
from orchestrator.gating.prepare.references import is_valid_control, takes_hours
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.plan.step_spec import StepSpec, build_spec, stored_check_spec
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.cells import judge

MOST_TRIES = 3


class Open(Exception):
    """The ruling cannot be made yet."""


@dataclass
class Waiting(Open):
    what: str


@dataclass
class ControlWanted(Open):
    inquiry: "Inquiry"
    stack: Stack
    fresh: bool


@dataclass
class AskAgain(Open):
    """The stack's own step must be run again."""

    afresh: bool
    """If not, a stored result will do, should the box's identity still match it."""
    most: int = MOST_TRIES


@dataclass
class Unanswered(Open):
    reason: str
    blame: Blame | None = None
    void: bool = False


class Inquiry:
    def __init__(self, results: StoredResults, earlier: Earlier, gate: Gate, cell: Cell) -> None:
        assert cell.attempt and cell.run
        self.results, self.earlier, self.gate, self.cell = results, earlier, gate, cell
        self.ours, self.run, self.base = cell.attempt, cell.run, gate.stack.base_alone
        self.reference: Attempt | None = None
        self.facts = ReferenceFacts()
        self.suspect = self.falls(None)
        """Whether the step fails, unless a control excuses it."""

    @cached_property
    def spec(self) -> StepSpec:
        cell, planner = self.cell, self.results.planner
        if not cell.job:
            return self._build_spec
        return stored_check_spec(planner.config, cell.target, cell.job, cell.profile, cell.expect)

    @property
    def takes_hours(self) -> bool:
        usual = queries.usual_seconds(self.results.session, self.cell.series) or 0
        return takes_hours(self.spec, max(usual, self.ours.result.seconds))

    @property
    def host(self) -> str:
        """Where a control is measured."""
        return self.ours.host if self.suspect or limits.speed_metrics(self.cell.expect) else self.run.host

    @property
    def outlast(self) -> float | None:
        return long_enough(self.ours.result.seconds) if self.ours.outcome == "failed" and self.takes_hours else None

    @property
    def was_reused(self) -> bool:
        return not self.ours.run or self.ours.run.gate_id != self.gate.id

    @property
    def was_settled(self) -> bool:
        """Whether an earlier gate ruled on this result. One that was cancelled has left it in doubt."""
        matches = self.results.by_sources(self.cell.source_key, self.gate.stack.tree)
        cells = [cell for match in matches if match.attempt is self.ours for cell in match.cells]
        rulings = [cell.ruling or {} for cell in cells if cell.gate is not self.gate]
        return any(ruling.keys().isdisjoint({"waiting", "unanswered"}) for ruling in rulings)

    @cached_property
    def earlier_tries(self) -> list[Attempt]:
        """What this same step gave before, in this gate and on this box."""
        step = ("superseded", self.cell.target, self.cell.step)
        cells = [cell for cell in self.gate.cells if (cell.role, cell.target, cell.step) == step]
        return [cell.attempt for cell in cells if cell.attempt and cell.run and cell.run.host == self.run.host]

    @property
    def times_asked(self) -> int:
        return len(self.earlier_tries) + 1

    @property
    def earlier_failures(self) -> list[Attempt]:
        """Those of the earlier tries that were run for this gate, and failed."""
        failed = [attempt for attempt in self.earlier_tries if attempt.outcome == "failed"]
        return [attempt for attempt in failed if attempt.run and attempt.run.gate is self.gate]

    @property
    def to_outdo(self) -> Samples | None:
        """A stored control needs only to be borne out, which takes a part of the draw."""
        is_stored = self.reference and self.reference.samples and not self.facts.get("only_supports")
        return self.ours.samples if is_stored and self.takes_hours and self.suspect else None

    def falls(self, control: Attempt | None) -> bool:
        ratios = self.facts.get("speeds", []) if control and control is self.reference else []
        return judge(self.ours, self.cell.expect, control, self.cell.keeps_tests, ratios).status == "fail"

    def falls_apart_from(self, metrics: list[str], control: Attempt) -> bool:
        others = {name: own for name, own in self.cell.expect.items() if name not in metrics}
        return judge(self.ours, others, control, self.cell.keeps_tests).status == "fail"

    def hold_against(self, control: Attempt, spec: str, how: str, only_supports: bool = False) -> bool:
        """Make it the reference. Returns whether the result holds."""
        self.reference, self.facts = control, ReferenceFacts(spec=spec, how=how, only_supports=only_supports)
        falls = self.falls(control)
        self.suspect = self.suspect or falls
        return not falls

    def sees_only(self, stack: Stack) -> bool:
        """Whether this very result is that stack's too."""
        same_key = self._key(stack) == self.cell.source_key
        return same_key and self.results.fitter.by_sources(self.cell, stack.tree).is_sure

    def attempts_on(self, stack: Stack) -> list[Attempt]:
        """Under any identity, newest first."""
        return self.results.sure(self._key(stack), stack.tree)

    def is_valid(self, attempt: Attempt) -> bool:
        """Whether it is a sound control under today's conditions."""
        like_for_like = attempt.series == self.ours.series and not self.ours.box_changes_since(attempt)
        return like_for_like and self.can_compare(attempt)

    def can_compare(self, attempt: Attempt) -> bool:
        same_host = self.ours.shares_host_with(attempt) or not limits.speed_metrics(self.cell.expect)
        return same_host and is_valid_control(attempt, self.spec)

    def valid_results(self, stack: Stack) -> list[Attempt]:
        return [attempt for attempt in self.attempts_on(stack) if self.is_valid(attempt)]

    def passed_before(self, stack: Stack, failing: Attempt) -> Attempt | None:
        """An earlier attempt on the same content that got through the step at which `failing` did not."""
        attempts = self.attempts_on(stack) if failing.job else self.builds_of(stack)
        return next((each for each in attempts if each.outcome == "measured" and each is not failing), None)

    def result_of(self, stack: Stack, fresh: bool) -> Attempt:
        """This step on that stack, or its failed build. A fresh one shows the box as it is now."""
        stored = [*self.attempts_on(stack)[:1], *self.builds_of(stack)[:1]]
        for attempt in stored:
            if self._failed_by_chance_before(stack, attempt):
                continue
            if self._answers(attempt, fresh) and not self._differs_in_identity(attempt):
                return attempt
        return self._measured(stack, fresh)

    def _failed_by_chance_before(self, stack: Stack, control: Attempt) -> bool:
        in_this_gate = control.run and control.run.gate is self.gate
        failed_alone = control.outcome == "failed" and self.ours.outcome == "measured"
        return failed_alone and not in_this_gate and bool(self.passed_before(stack, control))

    def start_again(self, stack: Stack, most: int) -> NoReturn:
        """Ask for one more result of a control that has given some."""
        visits = self._visits(stack)
        for cell in visits[-1:]:
            assert cell.run and cell.build
            attempt = cell.attempt or cell.build.attempt
            if not cell.run.is_over and not cell.run.trouble:
                raise Waiting(f"waiting for its control, {stack.spec}")
            failure = attempt.result.reason if attempt and attempt.outcome == "failed" else None
            if trouble := cell.run.trouble or _trouble_of(attempt, self.spec) or failure:
                raise Unanswered(f"its control, {stack.spec}, gave no answer: {trouble}", "box")
        if len(visits) >= most:
            raise Unanswered(f"its control, {stack.spec}, was not measured; gate it again")
        raise ControlWanted(self, stack, fresh=True)

    def try_once_more(self, stack: Stack, failure: Attempt) -> None:
        """Returns if this failure of a control is not its first, or cannot be tried again."""
        attempts = self.attempts_on(stack) if failure.job else self.builds_of(stack)
        visits = self._visits(stack)
        if sum(attempt.outcome == "failed" for attempt in attempts) != 1 or any(
            cell.run and cell.run.trouble for cell in visits
        ):
            return
        if any(cell.run and not cell.run.is_over for cell in visits):
            raise Waiting(f"waiting for its control, {stack.spec}")
        if len(visits) < MOST_TRIES:
            raise ControlWanted(self, stack, fresh=True)

    def _visits(self, stack: Stack) -> list[Cell]:
        wanted = ("reference", self.cell.target, self.cell.step, stack.tree)
        return [cell for cell in self.gate.cells if (cell.role, cell.target, cell.step, cell.tree) == wanted]

    def _measured(self, stack: Stack, fresh: bool) -> Attempt:
        visits = self._visits(stack)
        for cell in reversed(visits):
            assert cell.run and cell.build
            run, attempt = cell.run, cell.attempt or cell.build.attempt
            if attempt and self._answers(attempt, fresh):
                # Either the box has changed in between, or `identify` reads the tree. Asking again tells which.
                if self._differs_in_identity(attempt) and self.times_asked == 1:
                    raise AskAgain(afresh=False)
                if attempt.job and attempt.result.identity.get("gpu") != self.ours.result.identity.get("gpu"):
                    raise Unanswered(f"its control, {stack.spec}, ran on another GPU or driver; gate it again", "box")
                return attempt
            if not run.is_over and not run.trouble:
                raise Waiting(f"waiting for its control, {stack.spec}")
            if run.state is RunState.UNREACHED and run.host != self.run.host and self.times_asked == 1:
                raise AskAgain(afresh=True)
            if trouble := run.trouble or _trouble_of(attempt, self.spec):
                raise Unanswered(f"its control, {stack.spec}, gave no answer: {trouble}", "box")
        if len(visits) >= MOST_TRIES:
            raise Unanswered(f"its control, {stack.spec}, was not measured; gate it again")
        raise ControlWanted(self, stack, fresh or any(cell.attempt for cell in visits))

    def _answers(self, attempt: Attempt, fresh: bool) -> bool:
        if attempt.outcome == "failed":
            return self._is_fresh(attempt)
        if attempt.outcome != "measured" or attempt.job != self.cell.job:
            return False
        if self.ours.outcome == "failed":
            got_past = attempt.whole or attempt.result.seconds > 2 * self.ours.result.seconds
            return got_past and (not fresh or self._is_fresh(attempt))
        if attempt.result.stopped == "outlasted" and self.to_outdo:
            return self._is_fresh(attempt) and paired.certainly_worse(self.to_outdo, than=attempt.samples or {})
        # A wrong count is an answer, though no control.
        usable = self.can_compare(attempt) or (attempt.whole and not attempt.is_reference_for(self.cell.expect))
        return usable and (not fresh or self._is_fresh(attempt))

    def _is_fresh(self, attempt: Attempt) -> bool:
        if not attempt.run or attempt.host not in (self.ours.host, self.host):
            return False
        is_later = attempt.order > self.ours.order and attempt.created >= self.ours.created
        return is_later or attempt.run.gate_id == self.gate.id

    def _differs_in_identity(self, attempt: Attempt) -> bool:
        if attempt.job == self.cell.job:
            return bool(self.ours.box_changes_since(attempt))
        return not attempt.result.identity.items() <= self.ours.result.identity.items()

    def builds_of(self, stack: Stack) -> list[Attempt]:
        return self.results.sure(self.results.planner.source_key(self._build_spec, stack.tree), stack.tree)

    @cached_property
    def _build_spec(self) -> StepSpec:
        return build_spec(self.cell.target, self.results.planner.target(self.cell.target))

    def _key(self, stack: Stack) -> str:
        if stack.tree == self.base.tree and self.cell.base_key:
            return self.cell.base_key
        return self.results.planner.source_key(self.spec, stack.tree)


def _trouble_of(attempt: Attempt | None, spec: StepSpec) -> str | None:
    if attempt and attempt.outcome == "trouble":
        return attempt.result.reason
    throttled = attempt and attempt.result.throttled and limits.speed_metrics(spec.expect)
    return "the GPU was throttled" if throttled else None
