"""Record a new gate with its runs, or find the running one that asks the same."""

import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from sqlalchemy.orm import Session

from orchestrator.contract.files import digest, locked
from orchestrator.contract.plan import BUILD, Source
from orchestrator.evidence import queries
from orchestrator.evidence.models import Cell, Gate, Role, Run
from orchestrator.gating.prepare.freeze import frozen_plan, frozen_step, new_run_id, sources_for
from orchestrator.gating.prepare.placement import place
from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step, rules_of, soonest_failure_first
from orchestrator.gating.prepare.references import ReferenceChoice, References
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import StepSpec, TargetPlan
from orchestrator.schema.settings import Target
from orchestrator.source.git import CommitId
from orchestrator.source.stack.model import Stack


@dataclass(frozen=True)
class Started:
    gate_id: int
    attached: bool
    warnings: list[str]


def start(request: GateRequest, post: bool = False, origin: str = "gate") -> Started:
    workspace = request.project.workspace
    with locked(workspace.state / "starting.lock"):
        with workspace.db.read() as session:
            same = queries.latest_gate(session, request.identity)
            running = same if same and same.finished is None and not same.cancelled else None
            draft = None if running else _Draft(session, request, origin)
        with workspace.db.write() as session:
            if draft:
                draft.add_to(session)
            gate = draft.gate if draft else session.get_one(Gate, running and running.id)
            if origin == "gate" and gate.origin in ("pick", "check"):
                gate.origin = origin
            gate.wants_post = post or bool(gate.wants_post)
            return Started(gate.id, not draft, draft.warnings if draft else [])


def cell_for(subject: StepSpec, stack: Stack, source_key: str, role: Role, **facts: Any) -> Cell:
    return Cell(
        role=role,
        target=subject.target,
        job=subject.job_name,
        profile=subject.profile_name,
        spec=stack.spec,
        base=stack.base,
        commit=stack.commit,
        tree=stack.tree,
        series=subject.series,
        conditions=subject.conditions,
        rules=rules_of(subject),
        source_key=source_key,
        **facts,
    )


def _is_queued(target: Target) -> bool:
    """In a queue, a run that waited for another would hold the very place that the other needs."""
    return bool(target.wrap) or target.launcher != "direct"


@dataclass
class _Draft:
    """Built while only reading, since planning can be slow and the database is shared."""

    session: Session
    request: GateRequest
    origin: str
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
            stack_json=stack.to_json(),
            options=asdict(request.options),
            settings=project.config.settings.model_dump(mode="json"),
            targets=[self._described(plan) for plan in request.targets],
            narrowed=request.narrowed,
        )
        first = self.session.get(Gate, 1) or self.gate
        self._controller = digest(str(project.workspace.state), first.created)
        self._references = References(self.session, project.planner, stack, request.against, request.options.rerun)
        for plan in request.targets:
            if reason := request.skip_reason(plan):
                for subject in (plan.build, *plan.gates):
                    self.gate.cells.append(cell_for(subject, stack, "", "candidate", step="", skipped=reason))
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
        targets = self.request.project.config.settings.targets
        runs = [run for run in self.gate.runs if run.role == "candidate" and not _is_queued(targets[run.target])]
        for run in runs:
            box = (run.host, targets[run.target].lock)
            others = [other for other in runs if other is not run and (other.host, targets[other.target].lock) == box]
            run.plan = (run.plan or {}) | {"neighbours": [f"{other.workdir}/runs/{other.uid}" for other in others]}

    def _described(self, plan: TargetPlan) -> dict[str, Any]:
        findings = (
            []
            if self.request.skip_reason(plan)
            else self.request.project.planner.findings(self.request.stack, plan.name)
        )
        facts = plan.target.model_dump(include={"vendor", "arch", "host"})
        order = [[subject.job_name, subject.profile_name] for subject in plan.gates]
        return {"name": plan.name, "required": plan.required, "findings": findings, "gates": order, **facts}

    def _add_target(self, plan: TargetPlan) -> None:
        stack = self.request.stack
        gates = [self._task(plan, subject, stack, self._references.choose(subject)) for subject in plan.gates]
        self.warnings += [
            f"{plan.name} {task.subject.job_name} will run, but cannot pass: it has no `min`, `max` or reference."
            for task in gates
            if task.cannot_be_judged
        ]
        for host, tasks in place(self.session, self.request.project.config.settings, plan.name, gates).items():
            tasks = soonest_failure_first(tasks)
            run, cells = self._add_run(plan, host, stack, tasks, None)
            wanting: list[tuple[Cell, PlannedStep]] = []
            for cell, task in zip(cells, tasks, strict=True):
                if other := task.reference.measure:
                    theirs = self._task(plan, task.subject, other, ReferenceChoice())
                    if theirs.source_key == task.source_key:
                        cell.reference_cell = cell
                    else:
                        wanting.append((cell, theirs))
                        reference_stack = other
            if wanting:
                _, measured = self._add_run(plan, host, reference_stack, [task for _, task in wanting], run)
                for (cell, _), reference in zip(wanting, measured, strict=True):
                    cell.reference_cell = reference

    def _task(self, plan: TargetPlan, subject: StepSpec, stack: Stack, reference: ReferenceChoice) -> PlannedStep:
        options = self.request.options
        # --rerun is about the stack and what it names, not a base that is measured only for want of a reference.
        if stack is not self.request.stack:
            options = replace(options, fast=False, rerun=options.rerun and stack is self.request.against)
        return planned_step(self.session, self.request.project.planner, plan, subject, stack, options, reference)

    def _add_run(
        self, plan: TargetPlan, host: str, stack: Stack, gates: list[PlannedStep], serves: Run | None
    ) -> tuple[Run, list[Cell]]:
        project, options, target = self.request.project, self.request.options, plan.target
        config = project.config
        if stack.commit not in self._sources:
            self._sources[stack.commit] = sources_for(project.mirror, stack)
        sources = self._sources[stack.commit]
        tasks = {BUILD: self._task(plan, plan.build, stack, ReferenceChoice())}
        tasks |= {
            "@".join(filter(None, [f"gate.{task.subject.job_name}", task.subject.profile_name])): task for task in gates
        }
        build, *steps = (frozen_step(config, name, task, host, options.fast) for name, task in tasks.items())
        role: Role = "reference" if serves else "candidate"
        run = Run(
            uid=new_run_id(),
            target=plan.name,
            host=host,
            workdir=target.workdir,
            role=role,
            folder="-".join([plan.name, *[host] * (len(target.host) > 1), *["reference"] * bool(serves)]),
            trees=[source.tree for source in sources],
            plan=frozen_plan(
                config,
                plan.name,
                target,
                f"train gate {stack.spec}",
                sources,
                build=build,
                gates=steps,
                kernel_units=project.planner.survey.view(stack.tree, plan.name).kernel_units
                if gates and target.build.objects
                else {},
                retries=config.settings.retries,
                keep_going=options.keep_going or bool(serves),
                after=serves.uid if serves and not _is_queued(target) else None,
                controller=self._controller,
                rerun=options.rerun,
                collected=[done.uid for done in queries.recent_runs(self.session, host, target.workdir, "done")],
            ),
        )
        cells = [
            cell_for(
                task.subject,
                stack,
                task.source_key,
                role,
                run=run,
                step=name,
                position=position,
                kernel_free_key=task.kernel_free_key,
                reference_id=task.reference.stored and task.reference.stored.id,
                reference_facts=task.reference.facts,
            )
            for position, (name, task) in enumerate(tasks.items())
        ]
        self.gate.runs.append(run)
        self.gate.cells += cells
        return run, cells[1:]
