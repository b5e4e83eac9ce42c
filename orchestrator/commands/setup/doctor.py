"""Check everything that a gate relies on."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from orchestrator.commands.setup.examine_boxes import boxes_under_test, check_box, tree_to_send
from orchestrator.commands.setup.examine_project import check_files, check_forge, check_targets, fetch_base
from orchestrator.commands.setup.like_cron import check_like_cron
from orchestrator.commands.setup.observation import Check, all_well
from orchestrator.contract.files import locked
from orchestrator.contract.secrets import redact
from orchestrator.errors import TrainError
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.plan.planner import chosen_targets
from orchestrator.runner.box.log import uncoloured


def examine(project: Project, only: list[str], queue_wait: float, notice: Callable[[str], None]) -> list[Check]:
    config = project.config
    names = chosen_targets(config.settings, only)
    of_project = list(check_files(config))
    notice("Fetching the base.")
    base, fetched = fetch_base(project)
    of_project.append(fetched)
    try:
        of_project += check_targets(project.ask(base, Options(names))) if base else []
        sources = tree_to_send(project, base)
    except TrainError as error:
        of_project.append(Check("repository", "plan", "fail", str(error)))
        sources = tree_to_send(project, None)

    examined = boxes_under_test(project, names)
    notice(f"Examining {', '.join(under_test.label for under_test in examined)}.")
    # Each examination removes the one before it from the box, so they must not overlap.
    with locked(config.state / "doctor.lock"), ThreadPoolExecutor(len(examined)) as pool:
        visits = [pool.submit(check_box, under_test, sources, queue_wait) for under_test in examined]
        of_forge = check_forge(config.settings)
        others = [checks for checks in (of_forge, *(visit.result() for visit in visits)) if checks]
        notice("Trying again in cron's environment.")
        working = [checks[0].part for checks in ([fetched], *others) if all_well(checks)]
        of_cron = check_like_cron(config, names, working, queue_wait)
    return [*of_project, *(check for checks in others for check in checks), *of_cron]


def summary(checks: list[Check]) -> dict[str, Any]:
    failures = [check for check in checks if check.status == "fail" and check.required]
    return {
        "verdict": "fail" if failures else "pass",
        "failures": len(failures),
        "warnings": sum(check.status != "pass" for check in checks) - len(failures),
        "checks": [asdict(check) | {"detail": _printable(check.detail)} for check in checks],
    }


def _printable(text: str) -> str:
    cleaned = redact(uncoloured(text.encode(errors="replace")), os.environ).decode(errors="replace")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", cleaned)
