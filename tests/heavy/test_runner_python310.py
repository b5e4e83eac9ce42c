import subprocess

import pytest

from tests.rigs.lab import GOOD
from tests.rigs.tools import tool

IMPORT_ALL = """
import importlib, pkgutil, sys, orchestrator.runner
assert sys.version_info[:2] == (3, 10)
for module in pkgutil.walk_packages(orchestrator.runner.__path__, "orchestrator.runner."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


@pytest.mark.heavy
def test_the_runner_needs_only_a_bare_python_310(lab):
    python = tool("python310/bin/python3")
    target = lab.only("strix")
    lab.over_ssh()
    lab.job("tests", kind="command", run="""echo '<testsuite><testcase name="a"/></testsuite>' >$TRAIN_OUT/junit.xml""")
    lab.job("cases", kind="parity", run="echo one 1", cases={"one": "1"})
    target |= {"python": str(python), "wrap": "env", "gates": [*target["gates"], {"job": "tests"}, {"job": "cases"}]}
    assert [gate["status"] for gate in lab.gate(GOOD).target()["gates"]] == ["pass"] * 4
    [home] = (lab.folder / "boxes/strix/runner").iterdir()
    assert list(home.rglob("worker.cpython-310.pyc"))
    subprocess.run([python, "-ESc", IMPORT_ALL], cwd=home, check=True)
