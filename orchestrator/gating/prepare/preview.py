"""What a gate would do, without contacting a box."""

from functools import partial
from typing import TypedDict

from sqlalchemy.orm import Session

from orchestrator.evidence.columns import StoredFinding
from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step, soonest_failure_first
from orchestrator.gating.prepare.references import ReferenceChoice, References
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import TargetPlan
from orchestrator.plan.step_spec import StepSpec
from orchestrator.report.document import stack_document
from orchestrator.report.model import StackReport


class Reuse(TypedDict):
    gate: int | None
    spec: str
    fails: bool


class StepPreview(TypedDict):
    reuse: Reuse | None
    reuse_if_same_objects: bool
    seconds: float
    from_history: bool


class CheckPreview(StepPreview):
    job: str | None
    profile: str | None
    reference: str | None
    measures_reference: bool
    withheld: str | None
    cannot_be_judged: bool


class TargetPreview(TypedDict):
    name: str
    required: bool
    skipped: str | None
    reached: list[str]
    carried_by: dict[str, str]
    doubts: list[str]
    findings: list[StoredFinding]
    build: StepPreview | None
    gates: list[CheckPreview]
    hours: float


class Preview(TypedDict):
    stack: StackReport
    changed: int
    targets: list[TargetPreview]
    hours: float
    gpu_hours: float


def preview(request: GateRequest) -> Preview:
    project, stack = request.project, request.stack
    changed = project.mirror.repo.changed_paths(stack.base_tree, stack.tree)
    with project.workspace.db.read() as session:
        references = References(session, project.planner, stack, request.against, request.options.rerun)
        targets = [_target(session, request, references, plan, changed) for plan in request.targets]
    return {
        "stack": stack_document(stack),
        "changed": len(changed),
        "targets": targets,
        "hours": max(target["hours"] for target in targets),
        "gpu_hours": round(sum(target["hours"] for target in targets), 4),
    }


def _target(
    session: Session, request: GateRequest, references: References, plan: TargetPlan, changed: list[str]
) -> TargetPreview:
    planner, stack = request.project.planner, request.stack
    after, before = (planner.survey.view(tree, plan.name) for tree in (stack.tree, stack.base_tree))
    seen_in = {path: after if path in after.tree.entries else before for path in changed}
    reached = {path: view.carrier(path) for path, view in seen_in.items() if view.sees(path)}

    def planned(spec: StepSpec, reference: ReferenceChoice) -> PlannedStep:
        made = partial(planned_step, session, planner, plan, spec, stack, request.options, reference)
        # The second key is slow on a large tree, and tells something only where an earlier result might match it.
        quick = made(by_objects=False)
        return made() if quick.from_history and not quick.likely_reused else quick

    skipped = request.skip_reason(plan)
    build = planned(plan.build, ReferenceChoice())
    specs = [] if skipped else plan.checks
    checks = soonest_failure_first([planned(spec, references.choose(spec)) for spec in specs])
    seconds = sum(check.seconds for check in checks if not check.likely_reused)
    seconds += sum(check.seconds for check in checks if check.reference.measure)
    if not skipped and (seconds or not build.likely_reused):
        seconds += build.seconds
    return {
        "name": plan.name,
        "required": plan.required,
        "skipped": skipped,
        "reached": list(reached),
        "carried_by": {path: carrier for path, carrier in reached.items() if carrier},
        "doubts": after.doubts,
        "findings": [] if plan.missing_sources else request.findings(plan.name),
        "build": None if skipped else _step(build),
        "gates": [_check(check) for check in checks],
        "hours": round(seconds / 3600, 4),
    }


def _step(step: PlannedStep) -> StepPreview:
    known, reuse = step.likely_reused, None
    if known:
        reuse = Reuse(gate=known.run.gate_id if known.run else None, spec=known.spec, fails=step.fails(known))
    return {
        "reuse": reuse,
        "reuse_if_same_objects": not known and bool(step.known),
        "seconds": step.seconds,
        "from_history": step.from_history,
    }


def _check(step: PlannedStep) -> CheckPreview:
    return {
        **_step(step),
        "job": step.spec.job_name,
        "profile": step.spec.profile_name,
        "reference": step.reference.facts.get("spec"),
        "measures_reference": bool(step.reference.measure),
        "withheld": step.reference.facts.get("withheld"),
        "cannot_be_judged": step.cannot_be_judged,
    }
