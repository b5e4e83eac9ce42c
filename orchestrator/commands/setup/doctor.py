"""Check everything that a gate relies on."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal, TypedDict

from orchestrator.commands.setup.examine_boxes import boxes_under_test, check_box, tree_to_send
from orchestrator.commands.setup.examine_project import check_files, check_forge, check_targets, fetch_base
from orchestrator.commands.setup.like_cron import check_like_cron
from orchestrator.commands.setup.remark import Remark, all_well
from orchestrator.contract.files import locked
from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.secrets import redact
from orchestrator.errors import TrainError
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.plan.planner import chosen_targets


def examine(project: Project, only: list[str], queue_wait: float, notice: Callable[[str], None]) -> list[Remark]:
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
        of_project.append(Remark("repository", "plan", "fail", str(error)))
        sources = tree_to_send(project, None)

    examined = boxes_under_test(project, names)
    notice(f"Examining {', '.join(under_test.label for under_test in examined)}.")
    # Each examination removes the one before it from the box, so they must not overlap.
    with locked(config.state / "doctor.lock"), ThreadPoolExecutor(len(examined)) as pool:
        visits = [pool.submit(check_box, under_test, sources, queue_wait) for under_test in examined]
        of_forge = check_forge(config.settings)
        others = [remarks for remarks in (of_forge, *(visit.result() for visit in visits)) if remarks]
        notice("Trying again in cron's environment.")
        working = [remarks[0].part for remarks in ([fetched], *others) if all_well(remarks)]
        of_cron = check_like_cron(config, names, working, queue_wait)
    return [*of_project, *(remark for remarks in others for remark in remarks), *of_cron]


class Summary(TypedDict):
    verdict: Literal["pass", "fail"]
    failures: int
    warnings: int
    checks: list[Remark]


def summary(remarks: list[Remark]) -> Summary:
    failures = [remark for remark in remarks if remark.status == "fail" and remark.required]
    return {
        "verdict": "fail" if failures else "pass",
        "failures": len(failures),
        "warnings": sum(remark.status != "pass" for remark in remarks) - len(failures),
        "checks": [replace(remark, detail=_printable(remark.detail)) for remark in remarks],
    }


def _printable(text: str) -> str:
    cleaned = redact(uncoloured(text.encode(errors="replace")), os.environ).decode(errors="replace")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", cleaned)
