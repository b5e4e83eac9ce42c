"""What a gate would do, without contacting a box."""

from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step, soonest_failure_first
from orchestrator.gating.prepare.references import ReferenceChoice, References
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import StepSpec, TargetPlan
from orchestrator.report.document import stack_document


def preview(request: GateRequest) -> dict[str, Any]:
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
) -> dict[str, Any]:
    planner, stack = request.project.planner, request.stack
    after, before = (planner.survey.view(tree, plan.name) for tree in (stack.tree, stack.base_tree))
    seen_in = {path: after if path in after.tree.entries else before for path in changed}
    reached = {path: view.carrier(path) for path, view in seen_in.items() if view.sees(path)}

    def task(subject: StepSpec, reference: ReferenceChoice) -> PlannedStep:
        made = partial(planned_step, session, planner, plan, subject, stack, request.options, reference)
        # The second key is slow on a large tree, and tells something only where an earlier result might match it.
        quick = made(by_objects=False)
        return made() if quick.from_history and not quick.likely_reused else quick

    skipped = request.skip_reason(plan)
    build = task(plan.build, ReferenceChoice())
    gates = (
        [] if skipped else soonest_failure_first([task(subject, references.choose(subject)) for subject in plan.gates])
    )
    seconds = sum(gate.seconds * ((not gate.likely_reused) + bool(gate.reference.measure)) for gate in gates)
    if not skipped and (seconds or not build.likely_reused):
        seconds += build.seconds
    return {
        "name": plan.name,
        "required": plan.required,
        "skipped": skipped,
        "reached": list(reached),
        "carried_by": {path: carrier for path, carrier in reached.items() if carrier},
        "doubts": after.doubts,
        "findings": [] if plan.missing_sources else planner.findings(stack, plan.name),
        "build": None if skipped else _step(build),
        "gates": [_step(gate) | _judging(gate) for gate in gates],
        "hours": round(seconds / 3600, 4),
    }


def _step(task: PlannedStep) -> dict[str, Any]:
    known = task.likely_reused
    return {
        "reuse": known and {"gate": known.run and known.run.gate_id, "spec": known.spec, "fails": task.fails(known)},
        "reuse_if_same_objects": not known and bool(task.known),
        "seconds": task.seconds,
        "from_history": task.from_history,
    }


def _judging(task: PlannedStep) -> dict[str, Any]:
    return {
        "job": task.subject.job_name,
        "profile": task.subject.profile_name,
        "reference": task.reference.facts.get("spec"),
        "measures_reference": bool(task.reference.measure),
        "withheld": task.reference.facts.get("withheld"),
        "cannot_be_judged": task.cannot_be_judged,
    }
