"""`train init` writes a start that works, and harms nothing."""

import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.commands.atlas.matrix import atlas_start
from orchestrator.commands.setup import detect
from orchestrator.commands.setup.examine_project import check_files
from orchestrator.commands.setup.init import guessed_start, write_start
from orchestrator.config.load import load
from orchestrator.contract.vendors import VENDORS
from orchestrator.errors import UsageError
from tests.rigs.lab import git
from tests.test_schema import ROOT, complaints


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setattr(detect, "local_gpu", lambda: (VENDORS["nvidia"], None))


def repository(folder, files, origin=None, branch="main"):
    for name, text in {"README": "", **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q", "-b", branch)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder / "targets.yaml"


def test_a_make_project_is_gated_straight_after_init(tmp_path):
    folder = tmp_path / "my project"
    makefile = "app:\n\techo 'exit 0' > app\ncheck:\n\tsh app\n"
    path = repository(folder, {"Makefile": makefile}, branch="trunk")

    def train(*args):
        return subprocess.run([sys.executable, "-m", "orchestrator", *args], cwd=folder, capture_output=True, text=True)

    assert "train doctor" in train("init").stdout
    # Only what belongs to this machine changes: it may have no GPU compiler, and its lock and home are not the test's.
    here = "    workdir: ../box\n    lock: ../box/lock\n    gpu: {probe: false}\n    needs:\n      disk: 1MB\n"
    path.write_text(re.sub(r"(?m)^    needs:\n.*\n", here, path.read_text()))
    without_gpu_code = train("gate", "trunk")
    assert (without_gpu_code.returncode, "compiled nothing for NVIDIA GPUs" in without_gpu_code.stdout) == (1, True)

    path.write_text(path.read_text().replace("gpu_code: true", "gpu_code: false"))
    gated = train("gate", "trunk")
    assert gated.returncode == 0, gated.stdout + gated.stderr
    assert "tests" in gated.stdout

    written = path.read_text()
    again = train("init", "--atlas")
    assert (again.returncode, path.read_text()) == (2, written)
    assert "exists already" in again.stderr


@pytest.mark.parametrize(
    ("files", "build", "tests"),
    [
        ({"CMakeLists.txt": "\ufeffENABLE_TESTING()\r\n", "Makefile": ""}, "cmake --build", "ctest"),
        ({"CMakeLists.txt": "# enable_testing()\n"}, "cmake --build", None),
        ({"Cargo.toml": "[package]\n"}, "cargo build --release", "cargo test"),
        ({"Makefile": "test := 1\n"}, "make -j", None),
        ({}, "exit 127", None),
    ],
)
def test_both_vendors_of_each_start_load(tmp_path, files, build, tests):
    path = repository(tmp_path, files)
    write_start(path, guessed_start)
    assert list(load(path).settings.targets) == ["nvidia"]
    path.write_text(re.sub(r"(?m)^  # ", "  ", path.read_text()))
    config = load(path)
    assert [(t.vendor, build in t.build.run) for t in config.settings.targets.values()] == [
        ("nvidia", True),
        ("amd", True),
    ]
    assert complaints("targets", path.read_text()) == []
    if tests:
        assert config.jobs["tests"].run.startswith(tests)
        assert complaints("job", (tmp_path / "jobs/tests.yaml").read_text()) == []
    else:
        assert not config.jobs


def test_origin_default_branch_and_an_existing_job(tmp_path):
    job = "kind: command\nrun: ./mine\n"
    files = {"Cargo.toml": "[workspace]\n", "ci/jobs/tests.yaml": job}
    repository(tmp_path, files, "https://me:s3cret@git.example.invalid/a/b.git", branch="topic")
    git(tmp_path, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/#1")
    write_start(tmp_path / "ci/targets.yaml", guessed_start)
    config = load(tmp_path / "ci/targets.yaml")
    assert (config.settings.repo, config.settings.base) == ("https://git.example.invalid/a/b.git", "release/#1")
    assert config.jobs["tests"].run == "./mine"


def test_committing_the_files_of_init_changes_nothing_that_a_target_sees(tmp_path):
    repository(tmp_path, {"Cargo.toml": "[package]\n"})
    write_start(tmp_path / "my, ci/targets.yaml", guessed_start)
    ignore = load(tmp_path / "my, ci/targets.yaml").settings.ignore
    assert ignore[2:] == ["/my, ci/targets.yaml", "/my, ci/jobs/tests.yaml"]


def test_the_commented_profile_loads_and_doctor_warns_of_a_fixed_port(tmp_path):
    path = repository(tmp_path, {})
    write_start(path, guessed_start)
    path.write_text(re.sub(r"(?m)^# (?=profiles:|  )", "", path.read_text()))
    assert [check.status for check in check_files(load(path))] == ["pass"]
    path.write_text(path.read_text().replace('"$TRAIN_PORT"', "8080"))
    assert [check.name for check in check_files(load(path)) if check.status == "warn"] == ["profile chat"]


def test_the_commented_gates_load_with_the_cheap_jobs_first(tmp_path):
    path = repository(tmp_path, {})
    write_start(path, guessed_start)
    text = re.sub(r"(?m)^# (?=profiles:|  )", "", path.read_text())
    gates = "".join(f"      {gate}\n" for gate in re.findall(r"(?m)^# (- .*)", text))
    path.write_text(re.sub(r"(?m)^    # gates: .*\n", f"    gates:\n{gates}", text))
    assert [check.job for check in load(path).settings.targets["nvidia"].checks] == ["screen", "speed", "bfcl-paired"]


def test_outside_a_repository_it_says_what_to_set(tmp_path):
    start = write_start(tmp_path / "targets.yaml", guessed_start)
    assert "`repo`" in start.to_do[0]
    assert load(tmp_path / "targets.yaml").settings.repo == str(tmp_path)


def test_atlas_gets_the_matrix_with_its_own_origin(tmp_path):
    write_start(tmp_path / "asked/targets.yaml", atlas_start)
    matrix = (ROOT / "targets.yaml").read_text()
    assert (tmp_path / "asked/targets.yaml").read_text() == matrix

    files = {"crates/atlas-kernels/build.rs": "", "kernels/gb10/HARDWARE.toml": ""}
    path = repository(tmp_path / "fork", files, "git@git.example.invalid:me/atlas.git")
    subprocess.run([sys.executable, "-m", "orchestrator", "init"], cwd=path.parent, check=True)
    assert set(path.read_text().splitlines()) - set(matrix.splitlines()) == {
        "repo: git@git.example.invalid:me/atlas.git"
    }


def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "targets.yaml").symlink_to("elsewhere")
    with pytest.raises(UsageError, match="exists already"):
        write_start(tmp_path / "targets.yaml", atlas_start)


@settings(derandomize=True, max_examples=50)
@given(st.text(st.characters(exclude_characters="/")))
def test_no_password_survives(password):
    assert detect.without_credentials(f"https://me:{password}@host/a@b") == "https://host/a@b"
    assert detect.without_credentials(f"https://{password}@host/a") == "https://host/a"
    assert detect.without_credentials(f"ssh://git:{password}@host:22/a") == "ssh://git@host:22/a"
