"""The manual's toy job kind works, from one module a side and its registration."""

import re
import shutil
from pathlib import Path

import orchestrator
from tests.rigs.boxes import plain_targets

PAGE = Path(__file__).parents[1] / "docs/extending.md"


def register(path, table, module, name):
    text = path.read_text().replace('    "parity":', f'    "words": {name},\n    "parity":')
    path.write_text(text.replace(f"\n{table}:", f"from {module} import {name}\n\n{table}:"))


def test_a_new_kind_runs_and_cannot_pass_with_no_limits(lab, tmp_path):
    copy = tmp_path / "copy"
    package = shutil.copytree(Path(orchestrator.__file__).parent, copy / "orchestrator")
    modules = re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert len(modules) == 2
    for name, code in modules:
        (copy / name).write_text(code)
    register(package / "kinds/__init__.py", "KINDS", "orchestrator.kinds.words", "WordsJob")
    register(
        package / "runner/workloads/__init__.py", "WORKLOADS", "orchestrator.runner.workloads.words", "WordsWorkload"
    )
    lab.env["PYTHONPATH"] = str(copy)

    check = {"job": "words"}
    plain_targets(lab, box={"gates": [check]})
    lab.job("words", kind="words", path="three.txt")
    lab.pull_request(1, {"three.txt": "one two three"})
    unlimited = lab.gate("main+1", expect=3).gate("box", "words")
    assert (unlimited["metrics"], unlimited["status"]) == ({"words": 3}, "incomplete")

    check["expect"] = {"words": {"min": 3}}
    assert lab.gate("main+1").gate("box", "words")["reused"]
    check["expect"] = {"words": {"min": 4}}
    lab.gate("main+1", expect=1)
