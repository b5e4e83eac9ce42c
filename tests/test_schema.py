"""The JSON Schemas agree with train about files as an editor parses them; and the shell completes commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from orchestrator.commands.setup.json_schemas import schema_text
from orchestrator.config.load import load
from orchestrator.errors import UsageError

ROOT = Path(__file__).parent.parent
TARGET = "repo: .\ntargets:\n  a:\n    host: box\n    vendor: amd\n    arch: gfx1151\n    build:\n      run: make\n"


def complaints(kind, text):
    validator = Draft7Validator(json.loads((ROOT / f"schemas/{kind}.json").read_text()))
    return [error.message for error in validator.iter_errors(YAML(typ="safe").load(text))]


@pytest.mark.parametrize("kind", ["targets", "job", "report"])
def test_the_committed_schema_is_current(kind):
    Draft7Validator.check_schema(json.loads(schema_text(kind)))
    assert (ROOT / f"schemas/{kind}.json").read_text() == schema_text(kind), (
        "run python -m orchestrator.commands.setup.json_schemas"
    )


def test_every_shipped_file_is_accepted():
    files = [ROOT / "targets.yaml", *ROOT.glob("examples/*/targets.yaml")]
    files += [*ROOT.glob("jobs/*.yaml"), *ROOT.glob("examples/*/jobs/*.yaml")]
    assert len(files) >= 6
    for path in files:
        assert complaints("job" if path.parent.name == "jobs" else "targets", path.read_text()) == [], path


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        (TARGET.replace("amd", "AMD").replace("gfx", "GFX"), True),
        (TARGET + "      artifacts: out/app\n      keep:\n", True),
        (TARGET + "      artifacts: [out/app, {glob: '*.co', count: 3}]\n", True),
        (TARGET + "    env: {A: 0.80, B: true, C: null}\n    gates:\n    launcher: Slurm\n", True),
        (TARGET + "    gates: [{job: numerics, expect: {x: {max_drop: 15%, max_rise: 1}}}]\n", True),
        (TARGET + "cron: {stacks: [197], label: 2}\nbase: 1.2\n", True),
        (TARGET.replace("amd", "intel"), False),
        (TARGET.replace("    arch: gfx1151\n", ""), False),
        (TARGET + "      artifact: [out/app]\n", False),
        (TARGET + "      artifacts: {glob: out/app}\n", False),
        (TARGET + "      timeout: 3600\n", False),
        (TARGET + "    gates: numerics\n", False),
    ],
)
def test_an_editor_and_train_agree(tmp_path, text, valid):
    (tmp_path / "targets.yaml").write_text(text)
    assert (not complaints("targets", text)) == valid
    if valid:
        load(tmp_path / "targets.yaml")
    else:
        with pytest.raises(UsageError):
            load(tmp_path / "targets.yaml")


def test_a_job_takes_the_keys_of_its_kind():
    assert complaints("job", "kind: Command\nrun: ctest\nfiles: a.sh") == []
    assert complaints("job", "kind: command\nbenchmark: bfcl-subset")


def test_defaults_that_an_editor_inserts_can_be_loaded(tmp_path):
    properties = json.loads(schema_text("targets"))["properties"]
    defaults = {key: about["default"] for key, about in properties.items() if "default" in about}
    (tmp_path / "targets.yaml").write_text(TARGET + "".join(f"{k}: {json.dumps(v)}\n" for k, v in defaults.items()))
    settings = load(tmp_path / "targets.yaml").settings
    assert (settings.reconnect, settings.keep_logs) == (1800, 5e9)


def test_the_command_prints_it_and_bash_completes_the_command(tmp_path):
    script = """
        train schema job > job.json
        train --install-completion
        . ~/.bashrc
        COMP_WORDS=(train doc) COMP_CWORD=1
        $(complete -p train | sed 's/.*-F //') train
        echo "completed: ${COMPREPLY[*]}"
    """
    env = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout.endswith("completed: doctor\n"), done.stdout + done.stderr
    assert (tmp_path / "job.json").read_text() == schema_text("job")
