"""Make a gate's report from its rows."""

import shlex
from dataclasses import asdict

from sqlalchemy.orm import Session

from orchestrator.contract.messages import Progress
from orchestrator.contract.paired import Flips, Samples
from orchestrator.contract.result import Result
from orchestrator.evidence import queries
from orchestrator.evidence.columns import GateState, RunState, TargetFacts
from orchestrator.evidence.models import Attempt, Cell, Gate, Run
from orchestrator.report import model, wording
from orchestrator.report.fast import fast_reports
from orchestrator.report.speeds import speeds_of
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.cells import Judgement, judge
from orchestrator.verdict.gate import decide

History = dict[str, list[Attempt]]
"""Every attempt at each source key."""

_WORST_FIRST = ("fail", "incomplete", "skipped", "pass")
_WHY_REUSE_IS_SOUND = {
    "sources": "the settings, the tools and every file that this target sees are the same",
    "objects": "the compiled kernels are byte-identical, and everything else that this target sees is the same",
}


def stack_document(stack: Stack) -> model.StackReport:
    merges = not stack.conflicts
    return model.StackReport(
        spec=stack.spec,
        base_name=stack.base_name,
        base=stack.base,
        commit=stack.commit if merges else None,
        tree=stack.tree if merges else None,
        prs=[model.PrReport(**asdict(pr), label=pr.label) for pr in stack.prs],
    )


def document(session: Session, gate: Gate) -> model.Report:
    verdict = decide(gate)
    keys = {cell.source_key for cell in gate.cells if cell.role == "candidate" and cell.source_key}
    history = {key: queries.attempts_at(session, key, gate.id) for key in keys}
    heads = gate.heads or {}
    notes = list(heads.get("notes", []))
    if "stale" in heads and verdict.word != "stale":
        notes.append(heads["stale"])
    return model.Report(
        id=gate.id,
        verdict=verdict.word,
        reason=verdict.reason,
        blame=verdict.blame,
        withdrawn=gate.withdrawn if verdict.word == "pass" else None,
        narrowed=gate.narrowed,
        running=gate.is_open,
        lost=any(run.state is RunState.LOST for run in gate.runs),
        origin=gate.origin,
        created=gate.created,
        finished=gate.finished,
        stack=stack_document(gate.stack),
        heads_hold=gate.state is not GateState.RUNNING and not (heads.get("stale") or heads.get("unknown")),
        notes=notes,
        targets=[_target(gate, target, verdict.cells, history) for target in gate.targets],
        fast=fast_reports(gate, verdict),
        findings=_findings(gate),
        repeat=_command(gate),
    )


def other_gates(session: Session, gate_id: int) -> list[model.OtherGate]:
    gates = {gate.id: gate for gate in (*queries.recent_gates(session), *queries.open_gates(session))}
    return [
        model.OtherGate(id=number, spec=gate.spec, state="running" if gate.is_open else gate.verdict)
        for number, gate in sorted(gates.items(), reverse=True)
        if number != gate_id
    ]


def flipped_by_subset(flips: Flips, samples: Samples) -> model.Flipped:
    subsets = sorted({samples[name]["subset"] for name in (*flips.lost, *flips.gained)})
    return {
        subset: {
            "lost": [name for name in flips.lost if samples[name]["subset"] == subset],
            "gained": [name for name in flips.gained if samples[name]["subset"] == subset],
        }
        for subset in subsets
    }


def _findings(gate: Gate) -> list[model.SharedFinding]:
    """Each finding once, with the targets that see it."""
    merged: dict[tuple[str, str, int | None], model.SharedFinding] = {}
    for target in gate.targets:
        for finding in target["findings"]:
            place = (finding["rule"], finding["file"], finding["line"])
            seen_by = merged.setdefault(place, {**finding, "targets": []})["targets"]
            if target["name"] not in seen_by:
                seen_by.append(target["name"])
    return list(merged.values())


def _target(gate: Gate, target: TargetFacts, judged: dict[int, Judgement], history: History) -> model.TargetReport:
    def worst(among: list[Cell]) -> Cell:
        among = [cell for cell in among if not judged[cell.id].spared]
        return min(among, key=lambda cell: (_WORST_FIRST.index(judged[cell.id].status), not cell.is_build))

    cells = [cell for cell in gate.cells if cell.role == "candidate" and cell.target == target["name"]]
    checks = [cell for cell in cells if not cell.is_build]
    checks.sort(key=lambda cell: target["gates"].index([cell.job, cell.profile]))
    build, overall = worst([cell for cell in cells if cell.is_build]), worst(cells)
    status, reason = judged[overall.id].status, judged[overall.id].reason
    if status == "pass":
        reason = "builds, and passes its gates" if checks else "builds"
    elif not overall.is_build:
        reason = f"{overall.label}: {reason}"
    elif status == "fail":
        reason = "does not build"
    runs = [run for run in gate.runs if run.target == target["name"]]
    diagnostics = build.diagnostics if judged[build.id].status == "fail" else []
    return model.TargetReport(
        name=target["name"],
        required=target["required"],
        vendor=target["vendor"],
        arch=target["arch"],
        findings=target["findings"],
        host=", ".join(dict.fromkeys(run.host for run in runs) or target["host"]),
        status=status,
        reason=reason,
        applies=bool(runs),
        hardware=next((model.HardwareReport(**cell.hardware) for cell in cells if cell.hardware), None),
        progress=[_progress(run) for run in runs if not run.is_over],
        build=model.BuildReport(**dict(_step(build, judged[build.id], history)), diagnostics=diagnostics),
        gates=[_check(cell, judged[cell.id], _step(cell, judged[cell.id], history)) for cell in checks],
    )


def _progress(run: Run) -> model.ProgressReport:
    progress = Progress(phase=run.trouble) if run.trouble else run.progress or Progress(phase="starting")
    text = f"{'control: ' if run.role == 'reference' else ''}{wording.progress(progress)}"
    return model.ProgressReport(host=run.host, role=run.role, text=text, **progress)


def _step(cell: Cell, judged: Judgement, history: History) -> model.StepReport:
    attempt = None if cell.skipped else cell.attempt
    result = attempt.result if attempt else Result(cell.step)
    reused_from = None
    if attempt and cell.reused_by:
        why = _WHY_REUSE_IS_SOUND[cell.reused_by]
        reused_from = model.ReuseReport(**dict(_attempt(attempt)), by=cell.reused_by, why=why)
    others = [other for other in history.get(cell.source_key, []) if other is not attempt]
    return model.StepReport(
        status=judged.status,
        reason=judged.reason,
        blame=judged.blame,
        notes=judged.notes + result.notes,
        excerpt=result.excerpt,
        host=attempt.host if attempt else None,
        attempt=attempt.id if attempt else None,
        reused=bool(cell.reused_by),
        reused_from=reused_from,
        not_reused=_why_not_reused(cell, attempt, others) if attempt and not cell.reused_by else None,
        seconds=result.seconds if attempt else None,
        uptime=result.uptime,
        identity=result.identity,
        artifacts=result.artifacts,
        binaries=sorted(result.artifacts, key=len),
        files=f"{attempt.run.folder}/attempts/{attempt.name}" if attempt and attempt.run else None,
        other_attempts=[_other_attempt(other, cell) for other in others],
    )


def _why_not_reused(cell: Cell, attempt: Attempt, others: list[Attempt]) -> str | None:
    earlier = [other for other in others if other.order < attempt.order and other.outcome == "measured"]
    if cell.not_reused or not earlier:
        return cell.not_reused
    if changes := attempt.box_changes_since(earlier[-1]):
        return "; ".join(changes[:3])
    return "the build read other files, or made other ones, than last time" if cell.job else None


def _check(cell: Cell, judged: Judgement, step: model.StepReport) -> model.CheckReport:
    attempt, reference = None if cell.skipped else cell.attempt, cell.reference
    result = attempt.result if attempt else Result(cell.step)
    flipped, dropped_tests, screen = None, [], None
    if attempt:
        comparison = attempt.compared_with(reference, cell.expect, cell.keeps_tests and attempt.whole)
        screen = comparison.screen
        if reference is not attempt:
            flipped = flipped_by_subset(comparison.flips, attempt.samples or {}) if comparison.flips else None
            dropped_tests = comparison.dropped_tests
    return model.CheckReport(
        **dict(step),
        job=str(cell.job),
        label=cell.label,
        profile=cell.profile,
        model=cell.rules["model"],
        order=cell.position,
        expect=cell.expect,
        metrics=result.metrics,
        score=wording.score(result.metrics, cell.expect),
        n=wording.count(result.metrics) or result.total or len(result.cases) or None,
        stopped=result.stopped,
        subsets=result.subsets,
        faults=result.faults,
        failed_tests=result.failed_tests,
        dropped_tests=dropped_tests,
        unjudged=judged.unjudged,
        cases=result.cases,
        run_id=result.run_id,
        reference=_reference(cell, reference, attempt) if reference else None,
        withheld=cell.reference_facts.get("withheld"),
        flipped=flipped,
        identical=screen.identical if screen else None,
        screen=model.ScreenReport.model_validate(asdict(screen)) if screen else None,
        drift=cell.drift,
        speeds=speeds_of(cell),
    )


def _reference(cell: Cell, reference: Attempt, attempt: Attempt | None) -> model.ReferenceReport:
    delta, delta_text = {}, ""
    if attempt and attempt.whole:
        comparison = attempt.compared_with(reference, cell.expect)
        delta, delta_text = comparison.deltas, wording.delta(attempt.result.metrics, comparison.before, cell.expect)
    return model.ReferenceReport(
        **dict(_attempt(reference)) | {"spec": cell.reference_facts.get("spec", reference.spec)},
        how=cell.reference_facts.get("how"),
        imported=bool(reference.imported),
        host=reference.host,
        metrics=reference.result.metrics,
        subsets=reference.result.subsets,
        score=wording.score(reference.result.metrics, cell.expect),
        delta=delta,
        delta_text=delta_text,
    )


def _attempt(attempt: Attempt) -> model.AttemptReport:
    gate = attempt.run.gate_id if attempt.run else None
    return model.AttemptReport(attempt=attempt.id, gate=gate, spec=attempt.spec, created=attempt.created)


def _other_attempt(attempt: Attempt, cell: Cell) -> model.OtherAttemptReport:
    judged = judge(attempt, cell.expect, cell.reference, cell.keeps_tests)
    score = wording.score(attempt.result.metrics)
    return model.OtherAttemptReport(**dict(_attempt(attempt)), status=judged.status, reason=judged.reason, score=score)


def _command(gate: Gate) -> str:
    options = gate.options
    words = ["train", "gate", gate.stack.pinned_spec]
    for name in options.targets:
        words += ["-t", name]
    for name in options.jobs:
        words += ["--job", name]
    if options.against:
        words += ["--against", options.against]
    flags = {"--build-only": options.build_only, "--fast": options.fast, "--keep-going": options.keep_going}
    return shlex.join(words + [flag for flag, given in flags.items() if given])
