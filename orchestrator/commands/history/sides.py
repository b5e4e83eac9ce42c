"""Find the stored results that a name stands for. The origin is never asked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, String, cast, or_, select
from sqlalchemy.orm import Session, joinedload

from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Cell, Gate
from orchestrator.source.stack.spec import Spec, parse

_HASH = re.compile(r"[0-9a-fA-F]{7,40}")


@dataclass(frozen=True)
class Side:
    name: str
    spec: str
    tree: str | None
    cells: Sequence[Cell]
    note: str | None = None


def find(session: Session, name: str, default_base: str) -> Side:
    if not name.lower().startswith("gate:"):
        return _by_name(session, parse(name, default_base))
    if not re.fullmatch(r"[0-9]{1,18}", number := name[5:]):
        raise UsageError(f"{name[:80]!r} is not a gate. Write it like gate:12.")
    gate = queries.gate_by_id(session, int(number))
    cells = [cell for cell in gate.cells if cell.role == "candidate" and cell.attempt and not cell.skipped]
    if not cells:
        raise UsageError(f"Gate {gate.id} has no result. `train status {gate.id}` says why.")
    return Side(f"gate:{gate.id}", gate.spec, gate.stack.tree, cells)


def _by_name(session: Session, wanted: Spec) -> Side:
    """The newest tree that has a workload's result, with all that is known of that tree under any name."""
    names: ColumnElement[bool] = Cell.spec.in_(_spellings(session, wanted))
    if not wanted.parts and _HASH.fullmatch(wanted.base.name):
        names = or_(names, Cell.commit.startswith(wanted.base.name.lower()))
    has_result = Cell.attempt_id.is_not(None)
    chosen = next(_cells(session, wanted, names, has_result, Cell.job.is_not(None)), None)
    chosen = chosen or next(_cells(session, wanted, names, has_result), None)
    if not chosen:
        number = wanted.parts[0].number if len(wanted.parts) == 1 else None
        gate = f" For gate {number}, write gate:{number}." if number and session.get(Gate, number) else ""
        raise UsageError(
            f"No result is stored for {wanted}. `train history` lists what is, and `train gate {wanted}` measures it."
            + gate
        )
    # An import without --stack has a name, and no tree.
    same = Cell.tree == chosen.tree if chosen.tree else Cell.spec == chosen.spec
    query = select(Cell).where(same, has_result, Cell.skipped.is_(None)).options(joinedload(Cell.attempt))
    other = next(_cells(session, wanted, names, Cell.tree.not_in([chosen.tree, ""])), None)
    note = _other_tree(str(wanted), chosen, other) if other else None
    return Side(str(wanted), chosen.spec, chosen.tree or None, session.scalars(query.order_by(Cell.id)).all(), note)


def _other_tree(name: str, chosen: Cell, other: Cell) -> str:
    where = f" in gate {other.gate_id}" if other.gate_id else ""
    if other.id > chosen.id:
        return f"`{name}` has since been another tree{where}, which has no score; this is the newest that has"
    way = f"gate:{other.gate_id}" if other.role == "candidate" else other.commit[:12]
    return f"`{name}` has been several trees, and this is the newest; the one before it is `{way}`"


def _spellings(session: Session, wanted: Spec) -> list[str]:
    """Stored names of the same base and PRs, in any order, pinned or not."""
    words = [str(part.number or part.name) for part in wanted.parts]
    base = wanted.base.name[:7] if _HASH.fullmatch(wanted.base.name) else wanted.base.name
    near = [Cell.spec.contains(f"+{word}", autoescape=True) for word in words] or [~Cell.spec.contains("+")]
    query = select(Cell.spec).where(Cell.spec.startswith(base, autoescape=True), *near).distinct()
    found = []
    for spec in session.scalars(query):
        theirs, *others = (re.sub(r"@[0-9a-f]{4,40}$", "", word) for word in spec.split("+"))
        if sorted(others) == sorted(words) and _same_base(theirs, wanted.base.name):
            found.append(spec)
    return found


def _same_base(one: str, other: str) -> bool:
    hashes = _HASH.fullmatch(one) and _HASH.fullmatch(other)
    return all(a == b for a, b in zip(one.lower(), other.lower(), strict=False)) if hashes else one == other


def _cells(session: Session, wanted: Spec, *where: ColumnElement[bool]) -> Iterator[Cell]:
    """Newest first, of those that have the pinned commits."""
    query = select(Cell).where(*where)
    if wanted.base.pin:
        query = query.where(Cell.base.startswith(wanted.base.pin))
    for pin in filter(None, (part.pin for part in wanted.parts)):
        heads = Cell.gate.has(cast(Gate.stack, String).contains(pin))
        query = query.where(or_(Cell.spec.contains(f"@{pin[:4]}"), heads))
    with session.scalars(query.order_by(Cell.id.desc()).execution_options(yield_per=20)) as cells:
        yield from (cell for cell in cells if _has_heads(cell, wanted))


def _has_heads(cell: Cell, wanted: Spec) -> bool:
    pins = {str(part.number or part.name): part.pin for part in wanted.parts if part.pin}
    if pins and cell.gate and cell.role == "candidate":
        heads = {str(pr.number or pr.branch): str(pr.head) for pr in cell.gate.stack.prs}
    else:
        heads = {name: head for name, _, head in (word.rpartition("@") for word in cell.spec.split("+"))}
    return all(
        name in heads and (heads[name].startswith(pin) or pin.startswith(heads[name])) for name, pin in pins.items()
    )
