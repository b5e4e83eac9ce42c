"""Judge a whole gate: may this stack land?"""

from dataclasses import dataclass, replace

from orchestrator.evidence.columns import Blame, GateState, Word
from orchestrator.evidence.models import Cell, Gate
from orchestrator.figures import some
from orchestrator.kinds import kind_of
from orchestrator.verdict import fast, start_errors
from orchestrator.verdict.cells import Judgement, judge_cell, with_ruling
from orchestrator.verdict.parity import judge_parity, peers_of, printed_by

_MOST_METRICS_NAMED = 6
EXIT_CODES: dict[str, int] = {"pass": 0, "fail": 1, "incomplete": 3, "stale": 4}


@dataclass(frozen=True)
class Verdict:
    word: Word
    reason: str
    cells: dict[int, Judgement]
    broken_build: str | None = None
    """Why, if a required build has failed."""
    blame: Blame | None = None


def decide(gate: Gate) -> Verdict:
    judged = _judge_cells(gate)
    cells = gate.required_cells
    if conflicts := gate.stack.conflicts:
        reason = "; ".join(f"{pr.label} {pr.note} in {some(pr.conflicts)}" for pr in conflicts[:3])
        return Verdict("fail", reason, judged, blame="stack")
    if failed := [cell for cell in cells if judged[cell.id].status == "fail"]:
        return _failure(failed, judged)
    if gate.state is GateState.RUNNING and not gate.cancelled:
        return Verdict("incomplete", "still running", judged)
    unanswered = [cell for cell in cells if judged[cell.id].status != "pass" and not judged[cell.id].spared]
    if gate.cancelled and (unanswered or gate.state is GateState.RUNNING):
        return Verdict("incomplete", "cancelled", judged)
    if unanswered or not cells:
        return _first_gap(unanswered, judged)
    heads = gate.heads or {}
    if heads.get("stale"):
        return Verdict("stale", f"it passed, but {heads['stale']}; gate it again", judged)
    if heads.get("building"):
        return Verdict("incomplete", f"it passed, and {heads['unknown']}; run `train resume {gate.id}`", judged)
    if heads.get("unknown"):
        reason = (
            f"it passed, but its heads could not be checked again; run `train resume {gate.id}`. {heads['unknown']}"
        )
        return Verdict("incomplete", reason, judged)
    return Verdict("pass", _why_it_passes(gate, cells, judged), judged)


def _judge_cells(gate: Gate) -> dict[int, Judgement]:
    judged = {cell.id: judge_cell(cell) for cell in gate.cells}
    builds = {cell.run_id: judged[cell.id] for cell in gate.cells if cell.is_build and cell.run_id}
    for cell in gate.own_cells:
        if kind_of(cell.rules).compared_across_targets and judged[cell.id].status == "pass":
            parity = judge_parity(cell, printed_by(peers_of(cell)), set(gate.required_targets))
            judged[cell.id] = with_ruling(parity, cell.ruling or {})
    for cell in gate.own_cells:
        screens = fast.screens_before(cell) if cell.skipped else []
        spare = [fast.spares(cell, each, each.reference, each.reference_facts) for each in screens]
        if screens and all(spare) and all(judged[each.id].status == "pass" for each in screens):
            judged[cell.id] = Judgement("skipped", f"not needed, since {screens[0].label} is identical", spared=True)
    for cell in gate.cells:
        if cell.job and not cell.attempt and cell.run_id and builds[cell.run_id].status == "fail":
            judged[cell.id] = Judgement("skipped", f"{cell.target} does not build")
        elif gate.cancelled and not cell.attempt and judged[cell.id].status == "incomplete":
            judged[cell.id] = replace(judged[cell.id], status="skipped", reason="cancelled")
    return judged


def _failure(failed: list[Cell], judged: dict[int, Judgement]) -> Verdict:
    """The headline tells of the stack's own fault, if it has one beside the base's."""
    first = min(failed, key=lambda cell: (judged[cell.id].blame != "stack", not cell.is_build))
    judgement, broken = judged[first.id], [cell for cell in failed if cell.is_build]
    if first.is_build:
        what = _do_not_build([cell for cell in broken if judged[cell.id].blame == judgement.blame])
    else:
        what = f"{first.target} fails {first.label}: {judgement.reason.partition('; ')[0]}"
    reason = "; ".join(filter(None, [what, judgement.because]))
    return Verdict("fail", reason, judged, _do_not_build(broken) if broken else None, judgement.blame)


def _do_not_build(builds: list[Cell]) -> str:
    names = list(dict.fromkeys(cell.target for cell in builds))
    return f"{some(names)} {'does' if len(names) == 1 else 'do'} not build"


def _first_gap(unanswered: list[Cell], judged: dict[int, Judgement]) -> Verdict:
    if not unanswered:
        return Verdict("incomplete", "no required target was checked", judged)

    def rank(cell: Cell) -> tuple[bool, ...]:
        judgement = judged[cell.id]
        return bool(cell.job), not cell.attempt, judgement.status == "skipped", judgement.blame is None

    cell = min(unanswered, key=rank)
    reason = f"{cell.target}{f' {cell.label}' if cell.job else ''}: {judged[cell.id].reason}"
    return Verdict("incomplete", reason, judged, blame=judged[cell.id].blame)


def _why_it_passes(gate: Gate, cells: list[Cell], judged: dict[int, Judgement]) -> str:
    names = some(list(dict.fromkeys(cell.target for cell in cells)))
    checks = [cell for cell in cells if cell.job and not judged[cell.id].spared]
    count = {1: "its gate passes", 2: "both required gates pass"}.get(
        len(checks), f"all {len(checks)} required gates pass"
    )
    parts = [f"it builds on {names}" + (f", and {count}" if checks else "; no workload was run")]
    parts += dict.fromkeys(judged[cell.id].reason for cell in checks if judged[cell.id].reason)
    if spared := [f"{cell.target} {cell.label}" for cell in cells if judged[cell.id].spared]:
        parts.append(f"the screen's outputs are identical to the control's, so {some(spared)} did not run")
    if gate.against and checks:
        parts[0] += f" against {gate.against.spec}"
    parts += {f"accepted by {cell.acceptance.who}: {cell.acceptance.why}": None for cell in checks if cell.acceptance}
    parts += _weaker_evidence(checks, judged)
    optional = [cell for cell in gate.own_cells if cell.target not in gate.required_targets]
    for status, verb in (("fail", "failed"), ("incomplete", "gave no answer")):
        if others := list(dict.fromkeys(cell.target for cell in optional if judged[cell.id].status == status)):
            parts.append(f"optional {some(others)} {verb}")
    return "; ".join(parts)


def _weaker_evidence(checks: list[Cell], judged: dict[int, Judgement]) -> list[str]:
    """Name each limit that had no control, and each result that stood in for one."""
    unjudged: dict[tuple[str, str], list[str]] = {}
    stood_in: dict[str, list[str]] = {}
    for cell in checks:
        judgement, facts, step = judged[cell.id], cell.reference_facts, f"{cell.target} {cell.label}"
        if cell.attempt and start_errors.unexplained(cell.attempt, cell.reference):
            unjudged.setdefault((cell.target, judgement.because), []).append(
                "the errors that the server logs as it starts"
            )
        if kind_of(cell.rules).screens and not cell.reference:
            unjudged.setdefault((cell.target, judgement.because), []).insert(0, "the screen's replies")
        if judgement.unjudged:
            unjudged.setdefault((cell.target, judgement.because), []).extend(judgement.unjudged)
        if cell.reference and facts.get("only_supports"):
            stood_in.setdefault(f"{facts['spec']} ({facts['how']}), for want of a control", []).append(step)
        elif cell.reference and judgement.because:
            stood_in.setdefault(f"{facts['spec']}, since {judgement.because}", []).append(step)
    places: dict[tuple[str, str], list[str]] = {}
    for (target, why), metrics in unjudged.items():
        places.setdefault((_some_metrics(metrics), why), []).append(target)
    sentences = [f"{some(steps)} held against {name}" for name, steps in stood_in.items()]
    for (names, why), targets in places.items():
        sentences.append(f"a change in {names} went unjudged on {some(targets)}{f', since {why}' if why else ''}")
    return sentences


def _some_metrics(metrics: list[str]) -> str:
    names = list(dict.fromkeys(metrics))
    return some(names) if names[_MOST_METRICS_NAMED:] else ", ".join(names)
