"""Add runs to a gate: its first ones, and the controls that it turns out to need."""

from dataclasses import replace
from typing import Any

from orchestrator.contract import limits
from orchestrator.contract.files import digest
from orchestrator.contract.plan import Source
from orchestrator.contract.result import RESULT_FORMAT
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Role, RunState
from orchestrator.evidence.models import Cell, Gate, Run
from orchestrator.gating.prepare.freeze import bare_plan, frozen_step, new_run_id, sources_for
from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step
from orchestrator.gating.prepare.references import ReferenceChoice
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.plan.step_spec import StepSpec, build_spec
from orchestrator.source.git import CommitId
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.fast import HELD_BACK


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


class NewRuns:
    """Plans them while only reading, since that can be slow and the database is shared."""

    def __init__(self, project: Project, results: StoredResults, gate: Gate) -> None:
        self._project, self._results, self._gate = project, results, gate
        self._sources: dict[CommitId, list[Source]] = {}
        self.runs: list[Run] = []
        self.cells: list[Cell] = []
        first = results.session.get(Gate, 1) or gate
        self._controller = digest(str(project.workspace.state), first.created, RESULT_FORMAT)

    def own_step(self, spec: StepSpec, reference: ReferenceChoice, rerun: bool = False) -> PlannedStep:
        options = replace(self._gate.options, rerun=rerun or self._gate.options.rerun)
        return planned_step(self._results, spec, self._gate.stack, options, reference)

    def control_step(self, spec: StepSpec, stack: Stack, host: str, fresh: bool) -> PlannedStep:
        step = planned_step(self._results, spec, stack, Options(rerun=fresh), ReferenceChoice())
        any_host = not limits.speed_metrics(spec.expect)
        known = {
            key: match
            for key, match in step.known.items()
            if match.attempt.whole and (any_host or match.attempt.host == host)
        }
        return replace(step, known=known)

    def add_own(self, target: str, host: str, checks: list[PlannedStep], afresh: bool = False) -> Run:
        build = self.own_step(self._build_spec(target), ReferenceChoice(), afresh)
        return self._add("candidate", host, self._gate.stack, [build, *checks], afresh)

    def add_control(
        self, target: str, host: str, stack: Stack, checks: list[PlannedStep], fresh: bool, after: Run | None = None
    ) -> Run:
        build = self.control_step(self._build_spec(target), stack, host, fresh)
        return self._add("reference", host, stack, [build, *checks], fresh, after)

    def keep_commits(self) -> None:
        self._project.mirror.keep([self._gate.stack.commit, *self._sources], "gated")

    def add_to(self, gate: Gate) -> None:
        """`gate` is in a write session, and has its number."""
        for run in self.runs:
            taken = sum(
                (other.target, other.host, other.role) == (run.target, run.host, run.role) for other in gate.runs
            )
            run.folder = f"runs/{gate.id}/{run.folder}{f'-{taken + 1}' if taken else ''}"
            gate.runs.append(run)
        gate.cells += self.cells

    def _build_spec(self, target: str) -> StepSpec:
        return build_spec(target, self._project.planner.target(target))

    def _has_built(self, target: str, host: str, stack: Stack) -> bool:
        builds = [
            cell for cell in self._gate.cells if cell.is_build and (cell.target, cell.tree) == (target, stack.tree)
        ]
        attempts = [cell.attempt for cell in builds if cell.attempt and not cell.reused_by]
        return any(attempt.whole and attempt.host == host for attempt in attempts)

    def _add(
        self, role: Role, host: str, stack: Stack, steps: list[PlannedStep], fresh: bool, after: Run | None = None
    ) -> Run:
        config, planner, options = self._project.config, self._project.planner, self._gate.options
        name, is_own = steps[0].spec.target, role == "candidate"
        target = planner.target(name)
        if stack.commit not in self._sources:
            self._sources[stack.commit] = sources_for(self._project.mirror, stack)
        sources = self._sources[stack.commit]
        build, *checks = (
            frozen_step(config, step.spec.step_name, step, host, options.fast) for step in steps if not step.held_back
        )
        collected = queries.recent_runs(self._results.session, host, target.workdir, RunState.DONE)
        plan = replace(
            bare_plan(config, name, target, f"train gate {stack.spec}", sources),
            build=build,
            checks=checks,
            kernel_units=planner.survey.view(stack.tree, name).kernel_units if checks and target.build.objects else {},
            retries=config.settings.retries,
            keep_going=options.keep_going or not is_own,
            after=after.uid if after and not target.launcher_traits.queues else None,
            controller=self._controller,
            rerun=options.rerun and is_own,
            share_results=not fresh,
            built_before=self._has_built(name, host, stack),
            collected=[done.uid for done in collected],
        )
        label = f"{name}-{host}" if len(target.host) > 1 else name
        run = Run(
            uid=new_run_id(),
            target=name,
            host=host,
            workdir=target.workdir,
            role=role,
            folder=label if is_own else f"{label}-reference",
            trees=[source.tree for source in sources],
            plan=plan,
        )
        self.runs.append(run)
        for position, step in enumerate(steps):
            cell = cell_for(step.spec, stack, step.source_key, role, run=run, step=step.spec.step_name)
            cell.position, cell.kernel_free_key = position, step.kernel_free_key
            cell.skipped = HELD_BACK if step.held_back else None
            if is_own:
                cell.base_key = planner.source_key(step.spec, stack.base_tree)
                cell.reference_id = step.reference.stored.id if step.reference.stored else None
                cell.reference_facts, cell.not_reused = step.reference.facts, step.not_reused
                cell.ruling = {"waiting": "not finished yet"}
            self.cells.append(cell)
        return run
