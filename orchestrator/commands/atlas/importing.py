"""Store Atlas's records as results that can be a reference, and never a pass."""

from pathlib import Path
from typing import TypedDict

from sqlalchemy import select
from sqlalchemy.orm import Session

from orchestrator.commands.atlas.records import ParsedRecord, asking_the_same, read
from orchestrator.contract import limits
from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.models import UNKNOWN_HOST, Attempt, Cell
from orchestrator.gating.prepare.runs import cell_for
from orchestrator.gating.project import Project
from orchestrator.plan.planner import chosen_targets
from orchestrator.plan.step_spec import StepSpec
from orchestrator.report import wording
from orchestrator.schema.settings import Target
from orchestrator.schema.yamlfile import nearest
from orchestrator.source.git import CommitId, TreeId
from orchestrator.source.stack.model import Stack


class ImportedRecord(TypedDict):
    file: str
    name: str
    attempt: int
    job: str | None
    model: str
    host: str
    created: float
    metrics: dict[str, float]
    score: str
    n: int | None
    reference: bool
    unlike: list[str]
    reason: str
    action: str
    notes: list[str]


class Imported(TypedDict):
    target: str
    profile: str
    stack: str | None
    records: list[ImportedRecord]


def import_records(
    project: Project, paths: list[Path], target: str, profile: str, stack_name: str | None, host: str | None
) -> Imported:
    """Store all of the files, or none. Only `stack_name` needs the origin."""
    settings = project.config.settings
    chosen_targets(settings, [target])
    if profile not in settings.profiles:
        raise UsageError(f"There is no profile `{profile}`. {nearest(profile, settings.profiles)}")
    parsed_records = [read(project.config, path, target, profile) for path in paths]
    parsed_records.sort(key=lambda parsed: parsed.record.recorded_at)
    stack = _composed(project, stack_name) if stack_name else None
    cells = [
        [_cell(project, parsed, spec, stack) for spec in (parsed.spec, *asking_the_same(project.config, parsed))]
        for parsed in parsed_records
    ]
    records = []
    with project.workspace.db.write() as session:
        for parsed, (cell, *other_clients) in zip(parsed_records, cells, strict=True):
            attempt, action = _store(session, parsed, cell, host)
            for other in other_clients:
                _link(session, attempt, other)
            notes = _notes(parsed, attempt, settings.targets[target], stack)
            records.append(_described(parsed, attempt, action, notes))
    return {"target": target, "profile": profile, "stack": stack.spec if stack else None, "records": records}


def _composed(project: Project, name: str) -> Stack:
    stack = project.compose(name)
    if stack.conflicts:
        clash = stack.conflicts[0]
        raise UsageError(f"--stack {stack.spec} does not merge: {clash.label} {clash.note}. Name another stack.")
    project.mirror.keep([stack.commit], "gated")
    return stack


def _cell(project: Project, parsed: ParsedRecord, spec: StepSpec, stack: Stack | None) -> Cell:
    key = project.planner.source_key(spec, stack.tree) if stack else ""
    name = (parsed.record.commit or parsed.record.run_id or f"record-{parsed.digest[:8]}")[:64]
    stack = stack or Stack(name, name, CommitId(""), TreeId(""), [], CommitId(""), TreeId(""))
    return cell_for(spec, stack, key, "imported", step="", status="imported")


def _store(session: Session, parsed: ParsedRecord, cell: Cell, host: str | None) -> tuple[Attempt, str]:
    """A stored result never changes, so naming another host for it stores it anew."""
    on_any_host = Attempt.imported.between(f"{parsed.digest}@", f"{parsed.digest}A")
    same = select(Attempt).where(Attempt.imported == f"{parsed.digest}@{host}" if host else on_any_host)
    attempt = session.scalar(same.order_by(Attempt.id.desc()).limit(1))
    if attempt:
        return attempt, "linked" if _link(session, attempt, cell) else "already stored"
    host = host or parsed.record.hostname or UNKNOWN_HOST
    attempt = queries.new_attempt(cell, parsed.result, parsed.result.step, host, f"{parsed.digest}@{host}")
    _add(session, attempt, cell)
    return attempt, "imported"


def _link(session: Session, attempt: Attempt, cell: Cell) -> bool:
    """False if the attempt answers such a cell already."""
    same = select(Cell.id).where(Cell.attempt_id == attempt.id, Cell.series == cell.series)
    if cell.tree:
        same = same.where(Cell.tree == cell.tree, Cell.spec == cell.spec, Cell.source_key == cell.source_key)
    if session.scalar(same.limit(1)):
        return False
    _add(session, attempt, cell)
    return True


def _add(session: Session, attempt: Attempt, cell: Cell) -> None:
    cell.attempt = attempt
    session.add(cell)
    session.flush()


def _described(parsed: ParsedRecord, attempt: Attempt, action: str, notes: list[str]) -> ImportedRecord:
    result = attempt.result
    return {
        "file": str(parsed.path),
        "name": parsed.path.name,
        "attempt": attempt.id,
        "job": attempt.job,
        "model": parsed.record.model,
        "host": attempt.host,
        "created": attempt.created,
        "metrics": result.metrics,
        "score": wording.score(result.metrics, parsed.spec.expect),
        "n": wording.count(result.metrics),
        "reference": attempt.whole and not parsed.unlike,
        "unlike": parsed.unlike,
        "reason": result.reason,
        "action": action,
        "notes": notes,
    }


def _notes(parsed: ParsedRecord, attempt: Attempt, target: Target, stack: Stack | None) -> list[str]:
    record, spec = parsed.record, parsed.spec
    notes = ["it was measured on a tree with uncommitted changes"] if record.dirty else []
    heads = [stack.commit, stack.prs[-1].head if stack.prs else ""] if stack else []
    if stack and record.commit and not any(head.startswith(record.commit.lower()) for head in heads):
        notes.append(f"it names the commit {record.commit}, which is not {stack.spec}; it is linked on your word")
    if not attempt.whole or parsed.unlike:
        return notes
    if not any((check.job, check.profile) == (spec.job_name, spec.profile_name) for check in target.checks):
        notes.append(f"no gate of {spec.target} runs {spec.job_name} with {spec.profile_name} yet")
    if attempt.host not in target.host and (speeds := ", ".join(limits.speed_metrics(spec.expect))):
        notes.append(
            f"{speeds} will not be compared, since its host is {attempt.host};"
            f" if it ran on {target.host[0]}, import it with `--host {target.host[0]}`"
        )
    return notes
