"""Try again, in a process with cron's environment, whatever worked in the user's: no agent, no token, a bare PATH."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from orchestrator.commands.cron import crontab
from orchestrator.commands.setup.examine_boxes import BoxUnderTest, boxes_under_test, check_box, tree_to_send
from orchestrator.commands.setup.examine_project import check_forge, fetch_base, runs_unattended
from orchestrator.commands.setup.remark import Remark, all_well, tried
from orchestrator.config.load import Config, load
from orchestrator.contract.plan import Source
from orchestrator.gating.project import Project
from orchestrator.schema.settings import LOCAL

_SET_BY_CRON = ("HOME", "LOGNAME")
_FIXES = {
    "repository": "Give git a credential helper, or a key that needs no agent.",
    "forge": "Under cron only the token file, or gh's own, is there.",
}
_FIX_FOR_SSH = "Name a key that needs no agent with `IdentityFile` in your ssh configuration."
_FIX_FOR_LOCAL = "A `local` box gets cron's PATH; set the one it needs in `setup`."


def check_like_cron(config: Config, names: list[str], parts: list[str], queue_wait: float) -> list[Remark]:
    kept = {name: os.environ[name] for name in _SET_BY_CRON if name in os.environ}
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=json.dumps({"path": str(config.path), "names": names, "parts": parts, "queue_wait": queue_wait}),
        env={**kept, "SHELL": "/bin/sh", **crontab.environment()},
        cwd="/",
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    if done.returncode:
        said = "".join(done.stderr.strip().splitlines()[-1:])
        remarks = [Remark("cron", "train", "fail", f"{said}; install train so that it needs no variable to start")]
    else:
        remarks = [Remark(**remark) for remark in json.loads(done.stdout)]
    if runs_unattended(config.settings):
        return remarks
    return [replace(remark, status="warn") if remark.status == "fail" else remark for remark in remarks]


def _try_again(path: str, names: list[str], parts: list[str], queue_wait: float) -> list[Remark]:
    project = Project(load(Path(path)))
    remarks, base = [], None
    if "repository" in parts:
        base, fetched = fetch_base(project)
        remarks.append(_summed_up("repository", [fetched], _FIXES["repository"]))
    if "forge" in parts:
        remarks.append(_summed_up("forge", check_forge(project.config.settings), _FIXES["forge"]))
    examined = [under_test for under_test in boxes_under_test(project, names) if under_test.label in parts]
    with ThreadPoolExecutor(len(examined) or 1) as pool:
        return [*remarks, *pool.map(partial(_box, tree_to_send(project, base), queue_wait), examined)]


def _box(sources: list[Source], queue_wait: float, under_test: BoxUnderTest) -> Remark:
    """Over ssh only the login depends on the controller's environment; on `local`, the jobs do too."""
    if under_test.host == LOCAL:
        return _summed_up(under_test.label, check_box(under_test, sources, queue_wait), _FIX_FOR_LOCAL)

    def log_in() -> str:
        under_test.box.lock_holder(under_test.target.lock)
        return ""

    return _summed_up(
        under_test.label, [tried(under_test.label, "connection", log_in, under_test.required)], _FIX_FOR_SSH
    )


def _summed_up(part: str, remarks: list[Remark], fix: str) -> Remark:
    if all_well(remarks):
        return Remark("cron", part, "pass", "works in cron's environment too", remarks[0].required)
    causes = "; ".join(remark.detail.rstrip(".") for remark in remarks if remark.status == "fail")
    return Remark("cron", part, "fail", f"in cron's environment: {causes}. {fix}", remarks[0].required)


if __name__ == "__main__":
    json.dump([asdict(remark) for remark in _try_again(**json.load(sys.stdin))], sys.stdout)
