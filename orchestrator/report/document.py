"""A gate as JSON. The comment's template gets the same values."""

import shlex
from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from orchestrator.contract import limits
from orchestrator.contract.paired import Flips
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt, Cell, Gate, Run
from orchestrator.report import figures
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.cells import Judgement, flips_between, judge
from orchestrator.verdict.gate import decide

Json = dict[str, Any]
History = dict[str, list[Attempt]]

_WORST_FIRST = ("fail", "incomplete", "skipped", "pass")
_WHY_REUSE_IS_SOUND = {
    "sources": "the settings, the tools and every file that this target sees are the same",
    "objects": "the compiled kernels are byte-identical, and everything else that this target sees is the same",
}


def stack_document(stack: Stack) -> Json:
    merges = not stack.conflicts
    return {
        "spec": stack.spec,
        "base_name": stack.base_name,
        "base": stack.base,
        "commit": stack.commit if merges else None,
        "tree": stack.tree if merges else None,
        "prs": [asdict(pr) | {"label": pr.label} for pr in stack.prs],
    }


def document(session: Session, gate: Gate) -> Json:
    verdict = decide(gate)
    cells = [cell for cell in gate.cells if cell.role == "candidate"]
    history = {key: queries.attempts_at(session, key, gate.id) for key in {cell.source_key for cell in cells} if key}
    heads = gate.heads or {}
    return {
        "id": gate.id,
        "verdict": verdict.word,
        "reason": verdict.reason,
        "narrowed": gate.narrowed,
        "running": gate.finished is None,
        "lost": any((run.progress or {}).get("lost") for run in gate.runs),
        "origin": gate.origin,
        "created": gate.created,
        "finished": gate.finished,
        "stack": stack_document(gate.stack),
        "heads_hold": gate.heads is not None and not (heads.get("stale") or heads.get("unknown")),
        "notes": [*heads.get("notes", []), *([heads["stale"]] if "stale" in heads and verdict.word != "stale" else [])],
        "targets": [
            _target(gate, target, [c for c in cells if c.target == target["name"]], verdict.cells, history)
            for target in gate.targets
        ],
        "findings": _findings(gate),
        "repeat": _command(gate),
    }


def _findings(gate: Gate) -> list[Json]:
    """Each once, however many targets see it."""
    merged: dict[tuple[Any, ...], Json] = {}
    for target in gate.targets:
        for finding in target["findings"]:
            place = (finding["rule"], finding["file"], finding["line"])
            seen_by = merged.setdefault(place, finding | {"targets": []})["targets"]
            seen_by += [target["name"]] * (target["name"] not in seen_by)
    return list(merged.values())


def _target(gate: Gate, target: Json, cells: list[Cell], judged: dict[int, Judgement], history: History) -> Json:
    def worst(among: list[Cell]) -> Cell:
        return min(among, key=lambda cell: (_WORST_FIRST.index(judged[cell.id].status), bool(cell.job)))

    build, overall = worst([cell for cell in cells if not cell.job]), worst(cells)
    gates = sorted(
        (cell for cell in cells if cell.job), key=lambda cell: target["gates"].index([cell.job, cell.profile])
    )
    status, reason = judged[overall.id].status, judged[overall.id].reason
    if status == "pass":
        reason = "builds, and passes its gates" if gates else "builds"
    elif overall.job or status == "fail":
        reason = f"{overall.label}: {reason}" if overall.job else "does not build"
    runs = [run for run in gate.runs if run.target == target["name"]]
    return {
        **{name: target[name] for name in ("name", "required", "vendor", "arch", "findings")},
        "host": ", ".join(dict.fromkeys(run.host for run in runs) or target["host"]),
        "status": status,
        "reason": reason,
        "applies": bool(runs),
        "hardware": next((cell.hardware for cell in cells if cell.hardware), None),
        "progress": [_progress(run) for run in runs if run.state != "done"],
        "build": _step(build, judged[build.id], history) | {"diagnostics": build.diagnostics},
        "gates": [_step(cell, judged[cell.id], history) | _measures(cell) for cell in gates],
    }


def _progress(run: Run) -> Json:
    progress = {"phase": run.trouble} if run.trouble else run.progress or {"phase": "starting"}
    return {"host": run.host, "role": run.role, **progress, "text": figures.progress(progress)}


def _step(cell: Cell, judged: Judgement, history: History) -> Json:
    attempt = None if cell.skipped else cell.attempt
    result = attempt.result if attempt else None
    others = [other for other in history.get(cell.source_key, []) if other is not attempt]
    return {
        "status": judged.status,
        "reason": judged.reason,
        "notes": judged.notes + (result.notes if result else []),
        "excerpt": result.excerpt if result else "",
        "host": attempt and attempt.host,
        "attempt": attempt and attempt.id,
        "reused": bool(cell.reused_by),
        "reused_from": attempt
        and cell.reused_by
        and _origin(attempt) | {"by": cell.reused_by, "why": _WHY_REUSE_IS_SOUND[cell.reused_by]},
        "seconds": result and result.seconds,
        "uptime": result and result.uptime,
        "identity": result.identity if result else {},
        "artifacts": result.artifacts if result else {},
        "binaries": sorted(result.artifacts, key=len) if result else [],
        "files": attempt and attempt.run and f"{attempt.run.folder}/attempts/{attempt.name}",
        "other_attempts": [_other_attempt(other, cell) for other in others],
    }


def _measures(cell: Cell) -> Json:
    attempt, expect = None if cell.skipped else cell.attempt, cell.rules["expect"]
    result, reference = attempt and attempt.result, cell.reference
    metrics = result.metrics if result else {}
    flips = flips_between(attempt, reference) if attempt and reference is not attempt else None
    samples = attempt.samples if attempt and flips else None
    return {
        "job": cell.job,
        "label": cell.label,
        "profile": cell.profile,
        "model": cell.rules["model"],
        "order": cell.position,
        "expect": expect,
        "metrics": metrics,
        "score": figures.score(metrics, expect),
        "n": figures.count(metrics) or (result and (result.total or len(result.cases))) or None,
        "stopped": result and result.stopped,
        "subsets": result.subsets if result else {},
        "faults": result.faults if result else {},
        "failed_tests": result.failed_tests if result else [],
        "cases": result.cases if result else {},
        "run_id": result and result.run_id,
        "reference": reference and _reference(cell, reference, attempt),
        "withheld": cell.reference_facts.get("withheld"),
        "flipped": flips and samples and flipped_by_subset(flips, samples),
        "drift": cell.drift,
    }


def flipped_by_subset(flips: Flips, samples: Json) -> dict[str, dict[str, list[str]]]:
    subsets: dict[str, dict[str, list[str]]] = {}
    for side, names in (("lost", flips.lost), ("gained", flips.gained)):
        for name in names:
            subsets.setdefault(samples[name]["subset"], {"lost": [], "gained": []})[side].append(name)
    return dict(sorted(subsets.items()))


def _reference(cell: Cell, reference: Attempt, attempt: Attempt | None) -> Json:
    expect, theirs = cell.rules["expect"], reference.result
    ours = attempt.result.metrics if attempt and attempt.whole else {}
    comparable = limits.comparable(theirs.metrics, expect, bool(attempt and attempt.host == reference.host))
    return _origin(reference) | {
        "spec": cell.reference_facts.get("spec", reference.spec),
        "how": cell.reference_facts.get("how"),
        "imported": bool(reference.imported),
        "host": reference.host,
        "metrics": theirs.metrics,
        "subsets": theirs.subsets,
        "score": figures.score(theirs.metrics, expect),
        "delta": {name: round(ours[name] - value, 6) for name, value in comparable.items() if name in ours},
        "delta_text": figures.delta(ours, comparable, expect),
    }


def _origin(attempt: Attempt) -> Json:
    return {
        "attempt": attempt.id,
        "gate": attempt.run and attempt.run.gate_id,
        "spec": attempt.spec,
        "created": attempt.created,
    }


def _other_attempt(attempt: Attempt, cell: Cell) -> Json:
    judged = judge(attempt, cell.rules, cell.reference)
    return _origin(attempt) | {
        "status": judged.status,
        "reason": judged.reason,
        "score": figures.score(attempt.result.metrics),
    }


def _command(gate: Gate) -> str:
    options = gate.options
    words = ["train", "gate", gate.stack.pinned_spec, *(word for name in options["targets"] for word in ("-t", name))]
    words += ["--against", options["against"]] if options["against"] else []
    return shlex.join(
        words + [f"--{flag.replace('_', '-')}" for flag in ("build_only", "fast", "keep_going") if options[flag]]
    )
