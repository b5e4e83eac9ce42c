"""Hand a verdict to those who asked for it: the `on_verdict` command, and the PRs."""

import json
import subprocess
import sys
from typing import TYPE_CHECKING, Any

from sqlalchemy import update

from orchestrator.config.schema import Settings
from orchestrator.errors import TrainError
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate
from orchestrator.gating.conclude import conclude
from orchestrator.gating.workspace import Workspace
from orchestrator.report.comment import comment
from orchestrator.report.document import document
from orchestrator.report.markdown import scrub
from orchestrator.runner.files import locked

if TYPE_CHECKING:
    from orchestrator.forge import Forge, State

_HOOK_TIMEOUT = 300
_STATES: dict[str, "State"] = {"pass": "success", "fail": "failure"}


def deliver(workspace: Workspace, gate_id: int, current: Settings | None = None) -> list[str]:
    """Returns what went wrong; whatever failed stays due. `current` overrides the settings frozen with the gate."""
    with locked(workspace.state / "delivering.lock"):
        with workspace.db.read() as session:
            gate = session.get_one(Gate, gate_id)
            settings = current or Settings.model_validate(gate.settings)
            announces = settings.on_verdict and gate.announced != gate.verdict and gate.origin != "pick"
            if gate.heads is None or not (announces or gate.wants_post):
                return []
            report = document(session, gate)
        problems, done = [], dict[str, Any]()
        if announces and not (problems := _announce(workspace, settings, report)):
            done["announced"] = gate.verdict
        if gate.wants_post:
            try:
                _post(workspace, settings, report)
                done["wants_post"] = gate.finished is None
            except TrainError as error:
                problems.append(
                    f"Not posted: {error} The verdict is stored; `train report {gate_id} --post` tries again."
                )
        if done:
            with workspace.db.write() as session:
                session.execute(update(Gate).where(Gate.id == gate_id).values(done))
    return problems


def post_again(workspace: Workspace, gate_id: int | None, current: Settings | None) -> list[str]:
    """Time has passed, so the heads are checked again first."""
    with workspace.db.write() as session:
        gate = queries.gate_by_id(session, gate_id)
        gate.wants_post, frozen = True, Settings.model_validate(gate.settings)
    if gate.heads is None:
        return [f"Gate {gate.id} is still running; `train resume {gate.id}` posts it when it ends."]
    conclude(workspace, frozen, gate.id)
    return deliver(workspace, gate.id, current)


def connect_forge(settings: Settings) -> "Forge":
    from orchestrator.forge import connect

    return connect(settings.repo, settings.forge.kind, settings.forge.api, settings.forge.repository)


def _announce(workspace: Workspace, settings: Settings, report: dict[str, Any]) -> list[str]:
    command = ["bash", "-c", settings.on_verdict or ""]
    try:
        data = json.dumps(report).encode()
        code = subprocess.run(
            command, input=data, cwd=workspace.folder, stdout=sys.stderr, timeout=_HOOK_TIMEOUT
        ).returncode
    except subprocess.TimeoutExpired:
        return [f"`on_verdict` was stopped after {_HOOK_TIMEOUT} s. Check the command."]
    return [f"`on_verdict` exited with {code}. Check the command; `train resume {report['id']}` runs it again."] * bool(
        code
    )


def _post(workspace: Workspace, settings: Settings, report: dict[str, Any]) -> None:
    stack, body = report["stack"], comment(workspace.folder, report)
    # A narrowed run gets statuses of its own, so that it can neither overwrite a full gate's nor pass for one.
    kind = (
        "train/build"
        if "builds only" in report["narrowed"]
        else "train/fast"
        if "fast" in report["narrowed"]
        else "train"
    )
    with connect_forge(settings) as forge:
        for pr in stack["prs"]:
            if pr["number"] and report["origin"] != "check":
                forge.put_comment(pr["number"], body)
        for head in [pr["head"] for pr in stack["prs"]] or [stack["base"]]:
            for target in report["targets"]:
                state, outcome = _status_of(report, target)
                forge.put_status(head, f"{kind}/{target['name']}", state, f"{_covering(stack)}: {scrub(outcome)}")


def _covering(stack: dict[str, Any]) -> str:
    labels = [str(pr["number"] or pr["branch"]) for pr in stack["prs"]]
    name = "+".join([stack["base_name"], *labels])
    return name if len(name) <= 90 else f"{name[:70].rpartition('+')[0]}+… ({len(labels)} PRs)"


def _status_of(report: dict[str, Any], target: dict[str, Any]) -> tuple["State", str]:
    status, reason = target["status"], target["reason"]
    if status == "pass" and not report["heads_hold"]:
        return "error", "passed, but the stack's heads moved or could not be checked"
    if not target["required"] and status == "skipped":
        return "success", f"optional, and skipped: {reason}"
    return _STATES.get(status, "error"), reason
