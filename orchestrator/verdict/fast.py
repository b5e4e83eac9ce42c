"""What `--fast` may leave out: the jobs that score answers, once a screen has found the outputs identical."""

from collections.abc import Iterable

from orchestrator.contract import limits
from orchestrator.evidence.columns import ReferenceFacts
from orchestrator.evidence.models import Attempt, Cell
from orchestrator.kinds import kind_of
from orchestrator.kinds.base import Rules
from orchestrator.plan.options import Options
from orchestrator.source.stack.model import Stack

HELD_BACK = "it waits for the screen"


def waits_for_a_screen(options: Options, stack: Stack, rules: Rules, on_its_profile: Iterable[Rules]) -> bool:
    """A bare base never waits: the state before it may have passed its screen and failed its draw."""
    may_wait = options.fast and not stack.is_bare and rules.get("scores_answers", False)
    return may_wait and any(kind_of(other).screens for other in on_its_profile)


def screen_before(cell: Cell) -> Cell | None:
    assert cell.gate
    for other in cell.gate.own_cells:
        same_server = (other.target, other.profile) == (cell.target, cell.profile)
        if same_server and waits_for_a_screen(cell.gate.options, cell.gate.stack, cell.rules, [other.rules]):
            return other
    return None


def spares(cell: Cell, screen: Cell, control: Attempt | None, facts: ReferenceFacts) -> bool:
    """`control` and `facts` are the screen's. Being identical to a state that stands in for the base is not enough."""
    assert cell.gate
    wanted = cell.gate.against or cell.gate.stack.base_alone
    if not screen.attempt or not control or facts.get("spec") != wanted.spec or facts.get("only_supports"):
        return False
    if cell.reference and limits.breaches(cell.reference.result.metrics, cell.expect):
        return False
    return bool(screen.attempt.compared_with(control, screen.expect).identical)
