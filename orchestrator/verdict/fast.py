"""What `--fast` may leave out: the jobs that score answers, once a screen has found the outputs identical."""

from collections.abc import Iterable

from orchestrator.contract import limits
from orchestrator.evidence.columns import ReferenceFacts
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.kinds import kind_of
from orchestrator.kinds.base import Rules
from orchestrator.plan.options import Options
from orchestrator.source.stack.model import Stack

HELD_BACK = "`--fast` runs it only once the screen has passed, and nothing has failed"


def waits_for_a_screen(options: Options, stack: Stack, rules: Rules, on_its_profile: Iterable[Rules]) -> bool:
    """A bare base never waits: the state before it may have passed its screen and failed its draw."""
    may_wait = options.fast and not stack.is_bare and rules.get("scores_answers", False)
    if not may_wait:
        return False
    kinds = [kind_of(other) for other in on_its_profile]
    is_timed_otherwise = not limits.speed_metrics(rules["expect"]) or any(kind.measures_speed for kind in kinds)
    return is_timed_otherwise and any(kind.screens for kind in kinds)


def screens_before(cell: Cell) -> list[Cell]:
    assert cell.gate
    beside = [other for other in cell.gate.own_cells if (other.target, other.profile) == (cell.target, cell.profile)]
    if not waits_for_a_screen(cell.gate.options, cell.gate.stack, cell.rules, [other.rules for other in beside]):
        return []
    return [other for other in beside if kind_of(other.rules).screens]


def spares(cell: Cell, screen: Cell, control: Attempt | None, facts: ReferenceFacts) -> bool:
    """`control` and `facts` are the screen's. Being identical to a state that stands in for the base is not enough."""
    assert cell.gate
    wanted = cell.gate.against or cell.gate.stack.base_alone
    if not screen.attempt or not control or facts.get("spec") != wanted.spec or facts.get("only_supports"):
        return False
    if cell.reference and limits.breaches(cell.reference.result.metrics, cell.expect):
        return False
    return bool(screen.attempt.compared_with(control, screen.expect).identical)
