"""Which of a gate's runs should give up some of their work?"""

from orchestrator.contract.messages import Signal
from orchestrator.evidence.models import Cell, Gate, Run
from orchestrator.verdict.gate import decide


def signals_for(gate: Gate) -> dict[int, tuple[Signal, str]]:
    """By run."""
    if gate.cancelled:
        return {run.id: ("cancel", "cancelled") for run in gate.runs}
    awaited = {cell.target for cell in gate.own_cells if cell.ruling and cell.ruling.get("suspect")}
    unmeasured = {
        (run.target, run.host) for run in gate.runs if run.role == "candidate" and run.is_over and run.trouble
    }
    verdict = decide(gate)
    stops = not gate.options.keep_going
    suspect = next(filter(_is_likely_to_fail, gate.required_cells), None)
    signals: dict[int, tuple[Signal, str]] = {}
    for run in gate.runs:
        is_control = run.role == "reference"
        if is_control and run.target in awaited:
            continue
        if is_control and (run.target, run.host) in unmeasured:
            signals[run.id] = "cancel", "the stack itself was not measured"
        elif stops and verdict.broken_build:
            signals[run.id] = "cancel" if is_control else "stop", verdict.broken_build
        elif stops and verdict.word == "fail":
            signals[run.id] = "skip", verdict.reason.partition(":")[0]
        elif stops and suspect and not is_control:
            what = "does not build" if suspect.is_build else f"fails {suspect.label}"
            # The control would wait for hours behind a workload that has only just begun.
            in_the_way = suspect.run and _box_of(suspect.run) == _box_of(run)
            is_plain = suspect.attempt and suspect.attempt.result.lasting
            signals[run.id] = (
                "stop" if suspect.is_build and (in_the_way or is_plain) else "skip",
                f"{suspect.target} {what}",
            )
    return signals


def _is_likely_to_fail(cell: Cell) -> bool:
    return bool(cell.ruling and cell.ruling.get("suspect") and cell.attempt and not cell.attempt.result.sign)


def _box_of(run: Run) -> tuple[str, str]:
    return run.host, run.gate.settings.targets[run.target].lock
