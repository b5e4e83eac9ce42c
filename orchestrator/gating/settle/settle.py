"""Rule on each of a gate's results, and add the runs that the open ones need. Safe to repeat."""

import logging
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from orchestrator.contract.files import locked
from orchestrator.errors import TrainError
from orchestrator.evidence.columns import ReferenceFacts, Ruling
from orchestrator.evidence.models import Attempt, Cell, Gate
from orchestrator.gating import lifecycle
from orchestrator.gating.frozen_config import config_of
from orchestrator.gating.prepare.earlier import Earlier
from orchestrator.gating.prepare.planned_step import PlannedStep
from orchestrator.gating.prepare.references import ReferenceChoice
from orchestrator.gating.prepare.runs import NewRuns
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.project import Project
from orchestrator.gating.settle.failures import refuse_a_lucky_pass, rule_on_failure
from orchestrator.gating.settle.inquiry import AskAgain, ControlWanted, Inquiry, Open, Unanswered, Waiting
from orchestrator.gating.settle.parity import rule_on_parity
from orchestrator.gating.settle.scores import rule_on_scores
from orchestrator.gating.workspace import Workspace
from orchestrator.kinds import kind_of
from orchestrator.plan.step_spec import stored_check_spec
from orchestrator.source.stack.model import Stack
from orchestrator.verdict import fast
from orchestrator.verdict.cells import judge

log = logging.getLogger(__name__)


class Settler:
    def __init__(self, workspace: Workspace, gate_id: int, project: Project | None = None) -> None:
        """`project` saves reading the trees again, if the gate was started from it."""
        self._workspace, self._gate_id, self._project = workspace, gate_id, project

    def settle(self) -> None:
        workspace = self._workspace
        with locked(workspace.state / "settling.lock"):
            with workspace.db.read() as session:
                gate = session.get_one(Gate, self._gate_id)
                if not any(_is_open(cell) for cell in gate.own_cells):
                    return
                self._project = self._project or Project(config_of(session, workspace, gate))
                round_ = _Round(session, self._project, gate)
            with workspace.db.write() as session:
                round_.store(session)


def _is_open(cell: Cell) -> bool:
    """A parity job stays so, since a later target may disagree."""
    if cell.ruling is None:
        return False
    return "waiting" in cell.ruling or "unanswered" in cell.ruling or kind_of(cell.rules).compared_across_targets


@dataclass
class _Case:
    inquiry: Inquiry
    outcome: Ruling | Open

    @property
    def has_failed(self) -> bool:
        return isinstance(self.outcome, dict) and _is_failure(self.outcome)


def _is_failure(ruling: Ruling) -> bool:
    return ruling.get("blame") in ("stack", "base")


def _rule(inquiry: Inquiry) -> Ruling:
    cell, ours = inquiry.cell, inquiry.ours
    if ours.outcome == "failed":
        return rule_on_failure(inquiry)
    refuse_a_lucky_pass(inquiry)
    if cell.is_build:
        return Ruling()
    if kind_of(cell.rules).compared_across_targets and not inquiry.suspect:
        return rule_on_parity(inquiry)
    ruling = rule_on_scores(inquiry)
    if ours.result.stopped and judge(ours, cell.expect, inquiry.reference).status == "incomplete":
        raise AskAgain(afresh=True)
    return ruling


class _Round:
    """One look at the gate, made while only reading."""

    def __init__(self, session: Session, project: Project, gate: Gate) -> None:
        self._gate, self._project = gate, project
        self._results = StoredResults(session, project.planner)
        self._new = NewRuns(project, self._results, gate)
        self._controls: dict[tuple[str, str, str], list[ControlWanted]] = {}
        self._again: dict[int, tuple[Cell, PlannedStep | None, bool]] = {}
        earlier = Earlier(session, project.workspace.repo, gate.stack)
        answered = [cell for cell in gate.own_cells if cell.attempt and cell.attempt.outcome != "trouble"]
        self._cases = [_heard(Inquiry(self._results, earlier, gate, cell)) for cell in answered if _is_open(cell)]
        self._rulings = {case.inquiry.cell.id: self._ruling(case) for case in self._cases}
        self._findings = {
            target["name"]: self._results.compiled_only(target["findings"], cell, gate.stack.tree)
            for target in gate.targets
            for cell in answered
            if cell.target == target["name"]
            and cell.is_build
            and cell.attempt
            and cell.attempt.whole
            and _is_open(cell)
        }
        self._unsent: dict[int, str] = {}
        self._take_up_skipped_steps()
        try:
            self._plan_runs()
        except TrainError as error:
            self._unsent = {
                cell.id: f"it cannot be sent: {error}" for cell, _, _ in self._again.values() if cell.skipped
            }
            self._new, self._again = NewRuns(project, self._results, gate), {}
            for case in self._cases:
                if isinstance(case.outcome, ControlWanted | AskAgain):
                    self._rulings[case.inquiry.cell.id] = Ruling(unanswered=f"its control cannot be sent: {error}")

    def store(self, session: Session) -> None:
        gate = session.get_one(Gate, self._gate.id)
        for case in self._cases:
            inquiry = case.inquiry
            cell = session.get_one(Cell, inquiry.cell.id)
            if cell.attempt_id != inquiry.ours.id:
                continue
            lifecycle.ruled(cell, self._rulings[cell.id])
            if not cell.is_build and (inquiry.reference or isinstance(case.outcome, dict)):
                cell.reference_id = inquiry.reference.id if inquiry.reference else None
                cell.reference_facts = inquiry.facts
        for cell_id, reason in self._unsent.items():
            session.get_one(Cell, cell_id).skipped = reason
        gate.targets = [
            target | {"findings": self._findings.get(target["name"], target["findings"])} for target in gate.targets
        ]
        if self._new.runs:
            with session.no_autoflush:
                lifecycle.extended(gate, [session.get_one(Cell, cell_id) for cell_id in self._again])
                self._new.add_to(gate)

    def _ruling(self, case: _Case) -> Ruling:
        inquiry, outcome = case.inquiry, case.outcome
        if isinstance(outcome, dict):
            return outcome
        if isinstance(outcome, Unanswered):
            return Ruling(unanswered=outcome.reason, void=outcome.void) | (
                Ruling(blame=outcome.blame) if outcome.blame else Ruling()
            )
        if reason := self._reason_to_leave(inquiry):
            return Ruling(unanswered=reason)
        if isinstance(outcome, Waiting):
            return Ruling(waiting=outcome.what, suspect=inquiry.suspect)
        if isinstance(outcome, AskAgain) and inquiry.times_asked >= outcome.most:
            return Ruling(unanswered="its results do not repeat; gate it again", blame="box")
        if not inquiry.run.is_over and inquiry.run.trouble:
            return Ruling(unanswered=inquiry.run.trouble, blame="box")
        # A run's wishes go to its box together, and a suspect's first, since it may spare all the others.
        if inquiry.run.is_over and (inquiry.suspect or not self._has_suspect):
            self._order(inquiry, outcome)
        return Ruling(waiting="waiting for its control", suspect=inquiry.suspect)

    def _reason_to_leave(self, inquiry: Inquiry) -> str | None:
        if self._gate.cancelled:
            return "it was cancelled before its control had answered"
        if self._has_failed and (inquiry.takes_hours or not inquiry.suspect):
            return "its control was not measured, since the gate had failed already"
        return None

    @property
    def _has_failed(self) -> bool:
        required = self._gate.required_targets
        earlier = any(_is_failure(cell.ruling or {}) for cell in self._gate.required_cells)
        now = any(case.has_failed and case.inquiry.cell.target in required for case in self._cases)
        return (earlier or now) and not self._gate.options.keep_going

    @property
    def _has_suspect(self) -> bool:
        pending = [case.inquiry for case in self._cases if isinstance(case.outcome, Waiting | ControlWanted | AskAgain)]
        suspects = [inquiry for inquiry in pending if inquiry.suspect and not inquiry.run.trouble]
        return any(inquiry.cell.target in self._gate.required_targets for inquiry in suspects)

    def _order(self, inquiry: Inquiry, wish: Open) -> None:
        cell = inquiry.cell
        if isinstance(wish, ControlWanted):
            place = (wish.inquiry.cell.target, wish.inquiry.host, wish.stack.tree)
            if all(other.inquiry.cell is not wish.inquiry.cell for other in self._controls.get(place, [])):
                self._controls.setdefault(place, []).append(wish)
        elif isinstance(wish, AskAgain) and cell.is_build:
            self._again[cell.id] = cell, None, wish.afresh
            for check in self._gate.own_cells:
                if check.run is cell.run and check.job:
                    self._ask_again(check)
        elif isinstance(wish, AskAgain):
            choice = ReferenceChoice(inquiry.reference, facts=inquiry.facts)
            self._again[cell.id] = cell, self._new.own_step(inquiry.spec, choice, wish.afresh), wish.afresh

    def _ask_again(self, cell: Cell) -> None:
        spec = stored_check_spec(self._project.config, cell.target, str(cell.job), cell.profile, cell.expect)
        choice = ReferenceChoice(cell.stored_reference, facts=cell.reference_facts)
        self._again[cell.id] = cell, self._new.own_step(spec, choice), False

    def _take_up_skipped_steps(self) -> None:
        """A box skips steps after a failure, which its control may then excuse. `--fast` holds some back itself."""
        gate = self._gate
        skipped = [cell for cell in gate.own_cells if cell.job and cell.run and cell.run.is_over and cell.skipped]
        if not skipped or gate.cancelled:
            return
        stands = {cell.target for cell in gate.own_cells if self._stands_in_the_way(cell)}
        for cell in skipped:
            asked = [other for other in gate.cells if (other.target, other.step) == (cell.target, cell.step)]
            # Each of the gate's other steps may raise a false alarm.
            again = sum(not other.attempt and other.role == "superseded" for other in asked) <= len(gate.own_cells)
            is_free = stands.isdisjoint({cell.target, *gate.required_targets})
            if again and is_free and cell.build and cell.build.attempt and self._is_wanted(cell):
                self._ask_again(cell)

    def _is_wanted(self, cell: Cell) -> bool:
        screens = fast.screens_before(cell)
        if any("waiting" in self._ruling_on(screen) for screen in screens):
            return False
        return not (screens and all(fast.spares(cell, screen, *self._control_of(screen)) for screen in screens))

    def _stands_in_the_way(self, cell: Cell) -> bool:
        """Whether it has failed, is likely to, or is being tried again."""
        ruling, step = self._ruling_on(cell), ("superseded", cell.target, cell.step)
        is_repeated = any(old.attempt and (old.role, old.target, old.step) == step for old in self._gate.cells)
        if is_repeated and "waiting" in ruling and not cell.skipped:
            return True
        if not cell.attempt:
            return False
        if cell.attempt.outcome != "measured" or ruling.keys() & {"blame", "unanswered"} or ruling.get("suspect"):
            return True
        reference, facts = self._control_of(cell)
        judged = judge(cell.attempt, cell.expect, reference, cell.keeps_tests, facts.get("speeds", []))
        return "waiting" not in ruling and judged.status != "pass"

    def _ruling_on(self, cell: Cell) -> Ruling:
        return self._rulings.get(cell.id, cell.ruling or {})

    def _control_of(self, cell: Cell) -> tuple[Attempt | None, ReferenceFacts]:
        inquiry = next((case.inquiry for case in self._cases if case.inquiry.cell is cell), None)
        return (inquiry.reference, inquiry.facts) if inquiry else (cell.reference, cell.reference_facts)

    def _plan_runs(self) -> None:
        for (target, host, _), wishes in self._controls.items():
            stack, fresh = wishes[0].stack, any(wish.fresh for wish in wishes)
            checks = [self._control_step(wish, stack, host) for wish in wishes if wish.inquiry.cell.job]
            log.debug("gate %s: measuring %s on %s as a control", self._gate.id, stack.spec, host)
            self._new.add_control(target, host, stack, checks, fresh)
        for run in dict.fromkeys(cell.run for cell, _, _ in self._again.values() if cell.run):
            own = [(step, afresh) for cell, step, afresh in self._again.values() if cell.run is run]
            log.debug("gate %s: asking %s again", self._gate.id, run.label)
            self._new.add_own(run.target, run.host, [step for step, _ in own if step], any(afresh for _, afresh in own))
        if self._new.runs:
            self._new.keep_commits()

    def _control_step(self, wish: ControlWanted, stack: Stack, host: str) -> PlannedStep:
        step = self._new.control_step(wish.inquiry.spec, stack, host, wish.fresh)
        return replace(step, outlast=wish.inquiry.outlast, to_outdo=wish.inquiry.to_outdo)


def _heard(inquiry: Inquiry) -> _Case:
    try:
        return _Case(inquiry, _rule(inquiry))
    except Open as wish:
        return _Case(inquiry, wish)
    except TrainError as error:
        return _Case(inquiry, Unanswered(f"its control cannot be found: {error}"))
