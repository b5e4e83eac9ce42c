"""What a gate would do, without contacting a box."""

from functools import partial
from typing import TypedDict

from sqlalchemy.orm import Session

from orchestrator.evidence import queries
from orchestrator.evidence.columns import StoredFinding
from orchestrator.gating.prepare.planned_step import PlannedStep, planned_step, soonest_failure_first, staged
from orchestrator.gating.prepare.references import ReferenceChoice, References
from orchestrator.gating.prepare.stored_results import StoredResults
from orchestrator.gating.project import GateRequest
from orchestrator.plan.planner import TargetPlan
from orchestrator.plan.step_spec import StepSpec
from orchestrator.report.document import stack_document
from orchestrator.report.model import StackReport
from orchestrator.verdict.cells import missing_metrics, never_given


class Reuse(TypedDict):
    gate: int | None
    spec: str
    fails: bool


class StepPreview(TypedDict):
    reuse: Reuse | None
    reuse_if_same_objects: bool
    not_reused: str | None
    seconds: float
    from_history: bool


class CheckPreview(StepPreview):
    job: str | None
    profile: str | None
    reference: str | None
    measures_reference: bool
    held_back: bool
    withheld: str | None
    cannot_be_judged: bool
    warnings: list[str]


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
        results = StoredResults(session, project.planner)
        references = References(results, stack, request.against, request.options.rerun)
        targets = [_target(results, request, references, plan, changed) for plan in request.targets]
    return {
        "stack": stack_document(stack),
        "changed": len(changed),
        "targets": targets,
        "hours": max(target["hours"] for target in targets),
        "gpu_hours": round(sum(target["hours"] for target in targets), 4),
    }


def likely_findings(request: GateRequest, results: StoredResults, target: str) -> list[StoredFinding]:
    """Those in files that the target's latest build read, or that are new since."""
    findings = results.findings_cache.findings(request.stack, target)
    build = queries.newest_cell(results.session, target, None, None) if findings else None
    return results.compiled_only(findings, build, request.stack.tree)


def warnings_about(session: Session, step: PlannedStep) -> list[str]:
    """What is likely to keep a check from a verdict, said before its hours are spent."""
    warnings = ["will run, but cannot pass: it has no `min`, `max` or reference"] if step.cannot_be_judged else []
    last = queries.newest_whole(session, step.spec.series) if step.spec.expect else None
    if last and (missing := missing_metrics(last, step.spec.expect)):
        warnings.append(f"may get no verdict: last time {never_given(last, missing)}")
    return warnings


def _target(
    results: StoredResults, request: GateRequest, references: References, plan: TargetPlan, changed: list[str]
) -> TargetPreview:
    planner, stack = request.project.planner, request.stack
    after, before = (planner.survey.view(tree, plan.name) for tree in (stack.tree, stack.base_tree))
    seen_in = {path: after if path in after.tree.entries else before for path in changed}
    reached = {path: view.carrier(path) for path, view in seen_in.items() if view.sees(path)}

    def planned(spec: StepSpec, reference: ReferenceChoice) -> PlannedStep:
        made = partial(planned_step, results, spec, stack, request.options, reference)
        # The second key is slow on a large tree, and tells something only where an earlier result might match it.
        quick = made(by_objects=False)
        return made() if quick.from_history and not quick.likely_reused else quick

    skipped = request.skip_reason(plan)
    build = planned(plan.build, ReferenceChoice())
    specs = [] if skipped else plan.checks
    checks = soonest_failure_first(staged(request, [planned(spec, references.choose(spec)) for spec in specs]))
    sent = [check for check in checks if not check.held_back]
    seconds = sum(check.seconds for check in sent if not check.likely_reused)
    seconds += sum(check.seconds for check in sent if check.reference.measure)
    if not skipped and (seconds or not build.likely_reused):
        seconds += build.seconds
    return {
        "name": plan.name,
        "required": plan.required,
        "skipped": skipped,
        "reached": list(reached),
        "carried_by": {path: carrier for path, carrier in reached.items() if carrier},
        "doubts": after.doubts,
        "findings": [] if plan.missing_sources else likely_findings(request, results, plan.name),
        "build": None if skipped else _step(build),
        "gates": [_check(results.session, check) for check in checks],
        "hours": round(seconds / 3600, 4),
    }


def _step(step: PlannedStep) -> StepPreview:
    known, reuse = step.likely_reused, None
    if known:
        reuse = Reuse(gate=known.run.gate_id if known.run else None, spec=known.spec, fails=step.fails(known))
    return {
        "reuse": reuse,
        "reuse_if_same_objects": not known and bool(step.known),
        "not_reused": None if known else step.not_reused,
        "seconds": step.seconds,
        "from_history": step.from_history,
    }


def _check(session: Session, step: PlannedStep) -> CheckPreview:
    return {
        **_step(step),
        "job": step.spec.job_name,
        "profile": step.spec.profile_name,
        "reference": step.reference.facts.get("spec"),
        "measures_reference": bool(step.reference.measure),
        "held_back": step.held_back,
        "withheld": step.reference.facts.get("withheld"),
        "cannot_be_judged": step.cannot_be_judged,
        "warnings": warnings_about(session, step),
    }
