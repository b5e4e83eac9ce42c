"""Record a new gate with its runs, or find the running one that asks the same."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy.orm import Session

from orchestrator.contract.files import digest, locked
from orchestrator.contract.plan import BUILD, Source
from orchestrator.contract.result import RESULT_FORMAT
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Origin, Role, RunState, TargetFacts
from orchestrator.evidence.models import Cell, Gate, Run
from orchestrator.gating.prepare.freeze import bare_plan, frozen_step, new_run_id, sources_for
from orchestrator.gating.prepare.placement import place
from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step, soonest_failure_first
from orchestrator.gating.prepare.references import ReferenceChoice, References
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import TargetPlan
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.git import CommitId
from orchestrator.source.stack.model import Stack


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
            gate.wants_post = post or bool(gate.wants_post)
            return Started(gate.id, not draft, draft.warnings if draft else [])


def cell_for(spec: StepSpec, stack: Stack, source_key: str, role: Role, **facts: Any) -> Cell:
    return Cell(
        role=role,
        target=spec.target,
        job=spec.job_name,
        profile=spec.profile_name,
        spec=stack.spec,
        base=stack.base,
        commit=stack.commit,
        tree=stack.tree,
        series=spec.series,
        conditions=spec.conditions,
        rules=spec.rules,
        source_key=source_key,
        **facts,
    )


@dataclass
class _Draft:
    """Built while only reading, since planning can be slow and the database is shared."""

    session: Session
    request: GateRequest
    origin: Origin
    warnings: list[str] = field(default_factory=list)
    _sources: dict[CommitId, list[Source]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        request, project = self.request, self.request.project
        stack = request.stack
        self.gate = Gate(
            created=time.time(),
            origin=self.origin,
            identity=request.identity,
            spec=stack.spec,
            stack=stack,
            options=request.options,
            settings=project.config.settings,
            targets=[self._described(plan) for plan in request.targets],
            narrowed=request.narrowed,
        )
        first = self.session.get(Gate, 1) or self.gate
        self._controller = digest(str(project.workspace.state), first.created, RESULT_FORMAT)
        self._references = References(self.session, project.planner, stack, request.against, request.options.rerun)
        for plan in request.targets:
            if reason := request.skip_reason(plan):
                for spec in (plan.build, *plan.checks):
                    self.gate.cells.append(cell_for(spec, stack, "", "candidate", step="", skipped=reason))
            else:
                self._add_target(plan)
        self._introduce_neighbours()
        project.mirror.keep([stack.commit, *self._sources], "gated")

    def add_to(self, session: Session) -> None:
        session.add(self.gate)
        session.flush()
        for run in self.gate.runs:
            run.folder = f"runs/{self.gate.id}/{run.folder}"

    def _introduce_neighbours(self) -> None:
        """Tell each run which others of this gate share its lock, so that all of them build first."""
        targets = self.request.project.config.settings.targets
        runs = [run for run in self.gate.runs if run.role == "candidate"]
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
            findings=[] if self.request.skip_reason(plan) else self.request.findings(plan.name),
            gates=[[spec.job_name, spec.profile_name] for spec in plan.checks],
        )

    def _add_target(self, plan: TargetPlan) -> None:
        stack = self.request.stack
        checks = [self._planned(plan, spec, stack, self._references.choose(spec)) for spec in plan.checks]
        self.warnings += [
            f"{plan.name} {step.spec.job_name} will run, but cannot pass: it has no `min`, `max` or reference."
            for step in checks
            if step.cannot_be_judged
        ]
        for host, steps in place(self.session, self.request.project.config.settings, plan.name, checks).items():
            steps = soonest_failure_first(steps)
            run, cells = self._add_run(plan, host, stack, steps, None)
            wanting: list[tuple[Cell, PlannedStep]] = []
            for cell, step in zip(cells, steps, strict=True):
                if other := step.reference.measure:
                    theirs = self._planned(plan, step.spec, other, ReferenceChoice())
                    if theirs.source_key == step.source_key:
                        cell.reference_cell = cell
                    else:
                        wanting.append((cell, theirs))
                        reference_stack = other
            if wanting:
                _, measured = self._add_run(plan, host, reference_stack, [step for _, step in wanting], run)
                for (cell, _), reference in zip(wanting, measured, strict=True):
                    cell.reference_cell = reference

    def _planned(self, plan: TargetPlan, spec: StepSpec, stack: Stack, reference: ReferenceChoice) -> PlannedStep:
        options = self.request.options
        # --rerun is about the stack and what it names, not a base that is measured only for want of a reference.
        if stack is not self.request.stack:
            options = replace(options, fast=False, rerun=options.rerun and stack is self.request.against)
        return planned_step(self.session, self.request.project.planner, plan, spec, stack, options, reference)

    def _add_run(
        self, plan: TargetPlan, host: str, stack: Stack, checks: list[PlannedStep], serves: Run | None
    ) -> tuple[Run, list[Cell]]:
        project, options, target = self.request.project, self.request.options, plan.target
        config = project.config
        if stack.commit not in self._sources:
            self._sources[stack.commit] = sources_for(project.mirror, stack)
        sources = self._sources[stack.commit]
        steps = {BUILD: self._planned(plan, plan.build, stack, ReferenceChoice())}
        steps |= {step.spec.step_name: step for step in checks}
        build, *frozen_checks = (frozen_step(config, name, step, host, options.fast) for name, step in steps.items())
        role: Role = "reference" if serves else "candidate"
        by_objects = checks and target.build.objects
        collected = queries.recent_runs(self.session, host, target.workdir, RunState.DONE)
        frozen = replace(
            bare_plan(config, plan.name, target, f"train gate {stack.spec}", sources),
            build=build,
            checks=frozen_checks,
            kernel_units=project.planner.survey.view(stack.tree, plan.name).kernel_units if by_objects else {},
            retries=config.settings.retries,
            keep_going=options.keep_going or bool(serves),
            after=serves.uid if serves and not target.launcher_traits.queues else None,
            controller=self._controller,
            rerun=options.rerun,
            collected=[done.uid for done in collected],
        )
        label = f"{plan.name}-{host}" if len(target.host) > 1 else plan.name
        run = Run(
            uid=new_run_id(),
            target=plan.name,
            host=host,
            workdir=target.workdir,
            role=role,
            folder=f"{label}-reference" if serves else label,
            trees=[source.tree for source in sources],
            plan=frozen,
        )
        cells = [
            cell_for(
                step.spec,
                stack,
                step.source_key,
                role,
                run=run,
                step=name,
                position=position,
                kernel_free_key=step.kernel_free_key,
                reference_id=step.reference.stored.id if step.reference.stored else None,
                reference_facts=step.reference.facts,
            )
            for position, (name, step) in enumerate(steps.items())
        ]
        self.gate.runs.append(run)
        self.gate.cells += cells
        return run, cells[1:]
