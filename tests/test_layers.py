"""The runner is shipped alone to boxes. `lint-imports` checks the other layers."""

import subprocess
import sys
import zipfile
from io import BytesIO

from orchestrator.boxes.shipment import runner_zip


def test_every_module_of_the_runner_imports_with_the_standard_library_alone(tmp_path):
    archive = zipfile.ZipFile(BytesIO(runner_zip()))
    archive.extractall(tmp_path)
    modules = [name[:-3].replace("/", ".") for name in archive.namelist() if name.startswith("orchestrator/runner/")]
    assert "orchestrator.runner.worker" in modules
    script = f"import {', '.join(modules)}"
    done = subprocess.run([sys.executable, "-ES", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
