"""The steps of a gate once it is recorded. Any controller may take them, any number of times."""

from orchestrator.boxes.mode import Mode
from orchestrator.errors import Detached
from orchestrator.evidence.columns import RunState
from orchestrator.evidence.models import Gate
from orchestrator.gating.deliver.delivery import deliver
from orchestrator.gating.follow.conclude import conclude
from orchestrator.gating.follow.follower import follow
from orchestrator.gating.project import Project
from orchestrator.gating.watcher import Watcher
from orchestrator.gating.workspace import Workspace


def attend(workspace: Workspace, gate_id: int, mode: Mode, watcher: Watcher, project: Project | None = None) -> None:
    """Store what the boxes send, and then the verdict, unless they were left to work on.

    `project` is the one that has just started the gate, which has read its trees already.
    """
    with watcher.showing():
        gate = follow(workspace, gate_id, mode, watcher, project)
    if mode is Mode.FOLLOW or all(run.is_over for run in gate.runs):
        conclude(workspace, gate_id, mode, watcher)


def see_through(
    workspace: Workspace, gate_id: int, mode: Mode, watcher: Watcher, project: Project | None = None
) -> None:
    """Attend the gate and deliver its verdict, for a user who may press Ctrl-C."""
    try:
        attend(workspace, gate_id, mode, watcher, project)
        for problem in deliver(workspace, gate_id, watcher):
            watcher.notice(problem)
    except KeyboardInterrupt:
        raise Detached(_parting_words(workspace, gate_id)) from None


def _parting_words(workspace: Workspace, gate_id: int) -> str:
    with workspace.db.read() as session:
        runs = session.get_one(Gate, gate_id).runs
    unsent = dict.fromkeys(run.target for run in runs if run.state in (RunState.PENDING, RunState.SENT))
    state = f", but {', '.join(unsent)} may not have started" if unsent else "; the boxes carry on"
    return f"Detached{state}. Follow with `train resume {gate_id}`; stop with `train cancel {gate_id}`."
