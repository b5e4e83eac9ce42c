"""A lab whose one job copies a file of the tree to metrics.json."""

import json

from tests.rigs.boxes import plain_targets
from tests.rigs.lab import commit

COPY = 'echo $$ >>"$LAB/measured"; cp m.json "$TRAIN_OUT/metrics.json"'
DROP = {"score": {"min": 70, "max_drop": 1}}
SPEED = {"ok": {"min": 1}, "seconds": {"max_rise": "15%", "same_host": True}}


def metrics(**values):
    return {"m.json": json.dumps(values)}


def land(lab, files):
    """Push to main with no gate."""
    return commit(lab.engine, "main", files, "refs/heads/main")


def scoring(lab, expect=DROP, run=COPY, job=None, **target):
    plain_targets(lab, box={"run": run, "job": {"expect": expect} | (job or {})} | target)
    land(lab, metrics(score=84, ok=1, seconds=10))
    return lab.config["targets"]["box"]


def building(lab, files, run, **build):
    plain_targets(lab, box={"build": {"run": run} | build})
    land(lab, files)
    return lab.config["targets"]["box"]


def junit(passed=(), failed=(), skipped=()):
    cases = [f'<testcase name="{name}"/>' for name in passed]
    cases += [f'<testcase name="{name}"><failure/></testcase>' for name in failed]
    cases += [f'<testcase name="{name}"><skipped/></testcase>' for name in skipped]
    return f"<testsuite>{''.join(cases)}</testsuite>"


def blame(lab, *args, expect):
    return lab.gate(*args, expect=expect).json["blame"]
