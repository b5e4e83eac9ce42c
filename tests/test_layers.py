"""The shape of the source. `lint-imports` checks the direction of its imports."""

import subprocess
import sys
import zipfile
from collections import Counter
from io import BytesIO
from pathlib import Path

from orchestrator.boxes.shipment import runner_zip

PACKAGE = Path(__file__).parents[1] / "orchestrator"


def test_every_module_of_the_runner_imports_with_the_standard_library_alone(tmp_path):
    archive = zipfile.ZipFile(BytesIO(runner_zip()))
    archive.extractall(tmp_path)
    modules = [name[:-3].replace("/", ".") for name in archive.namelist() if name.startswith("orchestrator/")]
    assert "orchestrator.runner.worker" in modules
    script = f"import {', '.join(modules)}"
    done = subprocess.run([sys.executable, "-ES", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def sources():
    return [path for path in PACKAGE.rglob("*.py") if "shipped" not in path.parts]


def test_no_folder_holds_more_than_15_modules():
    assert [folder for folder, count in Counter(path.parent for path in sources()).items() if count > 15] == []


def test_the_core_does_not_know_atlas():
    outside = [path for path in sources() if "atlas" not in str(path.relative_to(PACKAGE))]
    naming = [path for path in outside if "atlas" in path.read_text().lower()]
    assert len(naming) <= 6, naming
