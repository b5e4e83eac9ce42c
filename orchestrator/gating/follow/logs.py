"""A gate's logs: from the state folder once a run is collected, else from its box."""

import time
from collections.abc import Callable

from orchestrator.boxes.box import BoxError, box_of
from orchestrator.boxes.connection import unpack
from orchestrator.contract.messages import Message
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.planner import chosen_targets
from orchestrator.schema.settings import Settings

Output = Callable[[str, bytes], None]
"""Takes a log's name and its next bytes."""

_POLL = 1.0


def stream_logs(
    workspace: Workspace,
    gate_id: int | None,
    targets: list[str],
    follow: bool,
    output: Output,
    notice: Callable[[str], None],
) -> None:
    with workspace.db.read() as session:
        gate = queries.gate_by_id(session, gate_id)
        settings = gate.settings
        runs = [run for run in gate.runs if run.target in chosen_targets(settings, targets)]
    for run in runs:
        if run.is_over:
            _stored(workspace, run, output, notice)
    live = [_Tail(settings, run, output, notice) for run in runs if not run.is_over]
    while live:
        # Looked up first, so that a run's last read comes after its end.
        with workspace.db.read() as session:
            ended = {run.id for run in session.get_one(Gate, gate.id).runs if run.is_over}
        live = [tail for tail in live if tail.read() and follow and tail.run.id not in ended]
        time.sleep(_POLL if live else 0)


def _stored(workspace: Workspace, run: Run, output: Output, notice: Callable[[str], None]) -> None:
    folder = workspace.state / run.folder
    paths = [path for path in sorted([*folder.glob("attempts/*/*.log"), *folder.glob("*.log")]) if path.stat().st_size]
    if not paths:
        notice(
            f"{folder.name} has no logs: {run.trouble or 'its results were reused, or `keep_logs` has removed them'}."
        )
    for path in paths:
        with path.open("rb") as file:
            while data := file.read(1 << 20):
                output(str(path.relative_to(folder.parent)), data)


class _Tail:
    def __init__(self, settings: Settings, run: Run, output: Output, notice: Callable[[str], None]) -> None:
        self._box, self.run = box_of(settings, run.target, run.host), run
        self._output, self._notice = output, notice
        self._offsets: dict[str, int] = {}
        self._over = False
        self._failures = 0

    def read(self) -> bool:
        """Returns whether more may come."""
        try:
            self._box.call({"verb": "logs", "run": self.run.uid, "offsets": self._offsets}, self._hear)
            self._failures = 0
        except BoxError as error:
            self._failures += 1
            if self._failures == 1:
                self._notice(f"No contact with {self.run.host}: {error}")
        return not self._over and self._failures < 10

    def _hear(self, message: Message) -> None:
        if message["kind"] == "file":
            self._offsets[message["name"]] = message["offset"]
            if data := unpack(message):
                self._output(f"{self.run.label}/{message['name']}", data)
        elif message["kind"] == "over":
            self._over = True
