"""Record a new gate with its runs, or find the running one that asks the same."""

import getpass
import time
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from orchestrator.contract.files import locked
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Origin, TargetFacts
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating.frozen_config import store_jobs
from orchestrator.gating.prepare.placement import place
from orchestrator.gating.prepare.planned_step import PlannedStep, soonest_failure_first, staged
from orchestrator.gating.prepare.preview import likely_findings, warnings_about
from orchestrator.gating.prepare.references import References, takes_hours
from orchestrator.gating.prepare.runs import NewRuns, cell_for
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import TargetPlan


@dataclass(frozen=True)
class Started:
    gate_id: int
    attached: bool
    warnings: list[str]


def start(request: GateRequest, post: bool = False, origin: Origin = Origin.BY_HAND) -> Started:
    workspace = request.project.workspace
    with locked(workspace.state / "starting.lock"):
        with workspace.db.read() as session:
            same = queries.latest_gate(session, request.identity)
            running = same if same and same.is_open and not same.cancelled else None
            draft = None if running else _Draft(session, request, origin)
        with workspace.db.write() as session:
            if draft:
                draft.add_to(session)
            gate = draft.gate if draft else session.get_one(Gate, running and running.id)
            if origin is Origin.BY_HAND and not gate.origin.is_announced:
                gate.origin = origin
            if origin is Origin.BY_HAND and not draft:
                gate.user = getpass.getuser()
            gate.wants_post = post or bool(gate.wants_post)
            return Started(gate.id, not draft, draft.warnings if draft else [])


class _Draft:
    def __init__(self, session: Session, request: GateRequest, origin: Origin) -> None:
        self.session, self.request = session, request
        self.warnings: list[str] = []
        project, stack = request.project, request.stack
        self._results = StoredResults(session, project.planner)
        self.gate = Gate(
            created=time.time(),
            origin=origin,
            user=getpass.getuser(),
            identity=request.identity,
            spec=stack.spec,
            stack=stack,
            against=request.against,
            options=request.options,
            settings=project.config.settings,
            targets=[self._described(plan) for plan in request.targets],
            narrowed=request.narrowed,
        )
        self._references = References(self._results, stack, request.against, request.options.rerun)
        self._new = NewRuns(project, self._results, self.gate)
        for plan in request.targets:
            if reason := request.skip_reason(plan):
                for spec in (plan.build, *plan.checks):
                    self._new.cells.append(cell_for(spec, stack, "", "candidate", step="", skipped=reason))
            else:
                self._add_target(plan)
        self._introduce_neighbours()
        self._new.keep_commits()

    def add_to(self, session: Session) -> None:
        self.gate.jobs_digest = store_jobs(session, self.request.project.config)
        session.add(self.gate)
        session.flush()
        with session.no_autoflush:
            self._new.add_to(self.gate)

    def _introduce_neighbours(self) -> None:
        """Tell each run which others of this gate share its lock, so that all of them build first."""
        targets = self.request.project.config.settings.targets
        runs = [run for run in self._new.runs if run.role == "candidate"]
        runs = [run for run in runs if not targets[run.target].launcher_traits.queues]
        for run in runs:
            assert run.plan
            box = (run.host, targets[run.target].lock)
            others = [other for other in runs if other is not run and (other.host, targets[other.target].lock) == box]
            run.plan = replace(run.plan, neighbours=[f"{other.workdir}/runs/{other.uid}" for other in others])

    def _described(self, plan: TargetPlan) -> TargetFacts:
        return TargetFacts(
            name=plan.name,
            required=plan.required,
            vendor=plan.target.vendor,
            arch=plan.target.arch,
            host=plan.target.host,
            findings=[] if self.request.skip_reason(plan) else likely_findings(self.request, self._results, plan.name),
            gates=[[spec.job_name, spec.profile_name] for spec in (*plan.checks, *plan.replaced)],
        )

    def _add_target(self, plan: TargetPlan) -> None:
        checks = [self._new.own_step(spec, self._references.choose(spec)) for spec in plan.checks]
        checks = staged(self.request, checks) + self._known_failures(plan)
        for step in checks:
            self.warnings += [
                f"{plan.name} {step.spec.job_name} {text}." for text in warnings_about(self.session, step)
            ]
        for host, steps in place(self.session, self.request.project.config.settings, plan.name, checks).items():
            steps = soonest_failure_first(steps)
            self._add_control(plan, steps, self._new.add_own(plan.name, host, steps))

    def _known_failures(self, plan: TargetPlan) -> list[PlannedStep]:
        """`--fast` must not pass a tree on which a job that it replaces has failed. The stored result says so again."""
        steps = [self._new.own_step(spec, self._references.choose(spec)) for spec in plan.replaced]
        return [step for step in steps if step.likely_reused and step.fails(step.likely_reused)]

    def _add_control(self, plan: TargetPlan, steps: list[PlannedStep], serves: Run) -> None:
        """Send it with the stack's own run, so that a box whose controller is away loses no hours."""
        against = self.request.against
        stack, fresh = against or self.request.stack.base_alone, bool(against and self.request.options.rerun)
        controls = []
        for step in steps:
            standby = step.reference.standby and not step.likely_reused and not plan.target.launcher_traits.queues
            if (step.reference.measure or standby) and not step.held_back:
                control = self._new.control_step(step.spec, stack, serves.host, fresh)
                if control.source_key != step.source_key:
                    controls.append(replace(control, standby=bool(standby)))
        to_measure = [step for step in steps if not (step.is_early or step.held_back or step.likely_reused)]
        early = [control for control in controls if control.is_early and not control.standby]
        if (
            early
            and any(takes_hours(step.spec, step.seconds) for step in to_measure)
            and not plan.target.launcher_traits.queues
        ):
            assert serves.plan
            run = self._new.add_control(plan.name, serves.host, stack, early, fresh, after=serves)
            serves.plan = replace(serves.plan, early_control=run.uid)
            controls = [control for control in controls if control not in early]
        if controls:
            self._new.add_control(plan.name, serves.host, stack, controls, fresh, after=serves)
