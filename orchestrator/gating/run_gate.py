"""A gate from end to end. Start reading here."""

import logging

from orchestrator.boxes.mode import Mode
from orchestrator.gating.attend import see_through
from orchestrator.gating.deliver.posting import check_can_post
from orchestrator.gating.prepare.start import start
from orchestrator.gating.project import Project
from orchestrator.gating.watcher import Watcher
from orchestrator.plan.options import Options

log = logging.getLogger(__name__)


def run_gate(project: Project, name: str, options: Options, post: bool, mode: Mode, watcher: Watcher) -> int:
    """Returns the gate's number."""
    log.debug("merging %s, and planning each target", name)
    request = project.ask(name, options)
    warnings = check_can_post(project.config.settings) if post else []

    log.debug("choosing references and boxes, and freezing a plan for each box")
    started = start(request, post)
    verb = "is already running; attaching to" if started.attached else "is"
    for text in (*warnings, f"{request.stack.spec} {verb} gate {started.gate_id}.", *started.warnings):
        watcher.notice(text)

    log.debug("following the boxes and measuring controls, then storing and delivering the verdict")
    see_through(project.workspace, started.gate_id, mode, watcher, None if started.attached else project)
    return started.gate_id
