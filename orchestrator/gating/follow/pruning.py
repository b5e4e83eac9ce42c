"""Keep the gates' log folders within `keep_logs`. Scores, samples and raw records are in the database, and stay."""

import shutil
import time

from sqlalchemy import Integer, cast, func, select

from orchestrator.evidence import queries
from orchestrator.evidence.models import Note
from orchestrator.gating.workspace import Workspace

_TOPIC = "log size"


def prune_logs(workspace: Workspace, latest: int, budget: float) -> None:
    """Each folder's size is noted once, which saves walking the old ones."""
    runs = workspace.state / "runs"
    if not (runs / str(latest)).is_dir():
        return
    size = sum(path.stat().st_size for path in (runs / str(latest)).rglob("*") if path.is_file())
    removed = []
    with workspace.db.write() as session:
        session.merge(Note(topic=_TOPIC, key=str(latest), value=size, written=time.time()))
        total = session.scalar(select(func.sum(cast(Note.value, Integer))).where(Note.topic == _TOPIC)) or 0
        if total <= budget:
            return
        spared = [str(latest), *(str(gate.id) for gate in queries.open_gates(session))]
        oldest_first = select(Note).where(Note.topic == _TOPIC, Note.key.not_in(spared))
        for note in session.scalars(oldest_first.order_by(cast(Note.key, Integer))).all():
            if total > budget:
                total -= int(note.value or 0)
                removed.append(runs / note.key)
                session.delete(note)
    for folder in removed:
        shutil.rmtree(folder, ignore_errors=True)
