"""One served check, run by the box's worker in this process."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from orchestrator.contract.files import write_json
from orchestrator.contract.plan import Step
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.worker import Worker
from orchestrator.schema.settings import Profile
from tests.rigs.boxes import Bench

SCRIPTED = f"{sys.executable} -S {Path(__file__).with_name('scripted_server.py')}"
ASK = f"""{sys.executable} -S -c '
import os, urllib.request as u
key = {{"Authorization": "Bearer " + os.environ.get("TRAIN_API_KEY", "")}}
u.build_opener(u.ProxyHandler({{}})).open(u.Request(os.environ["TRAIN_URL"] + "/v1/chat/completions", b"0", key))'"""


def scripted(folder, **script):
    (folder / "script.json").write_text(json.dumps(script))
    return f"{SCRIPTED} {folder / 'script.json'}"


def check(folder, serve, run=ASK, target=None, **keys):
    """Returns the check's result. `keys` are the profile's."""
    bench = Bench(folder / "bench")
    folder = bench.plan(**target or {})
    profile = Profile.model_validate({"model": "m", "serve": serve} | keys).model_dump(mode="json")
    job = {"name": "ask", "kind": "command", "run": run, "files": [], "timeout": 60, "stall": None}
    named = list(filter(None, [profile["api_key_env"]]))
    plan = replace(folder.plan, checks=[Step("gate.ask", job=job, profile=profile)], key_variables=named)
    write_json(folder.plan_file, plan.to_json())
    Worker(RunFolder(folder.path), None, None).work()
    return list(folder.saved().values())[-1]
