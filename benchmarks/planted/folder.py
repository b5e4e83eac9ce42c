"""The llama.cpp example's folder, with the planted PRs and the gates that `--fast` climbs."""

import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.planted.change import Change

EXAMPLE = Path(__file__).absolute().parents[2] / "examples/llama-cpp"
SCREEN, SPEED, DRAW = JOBS = ("screen", "speed", "bfcl-paired")
CONTEXT = 4096
SERVE = (
    'build/bin/llama-server --model "$TRAIN_MODEL" --host 127.0.0.1 --port "$TRAIN_PORT"'
    f" --offline --threads 1 --parallel 4 --kv-unified --ctx-size {CONTEXT} --cache-ram 0"
)


def prepare(folder: Path) -> None:
    if not folder.exists():
        subprocess.run([sys.executable, EXAMPLE / "prepare.py", folder], stdout=subprocess.DEVNULL, check=True)
    elif not (folder / "pull_requests.py").exists():
        sys.exit(f"{folder} was not made by the llama.cpp example. Name a folder that does not exist yet.")


def add_pull_request(folder: Path, number: int, change: Change) -> str:
    """Gives the PR's head, which is the same for the same edits."""
    add = runpy.run_path(str(EXAMPLE / "pull_requests.py"))["add_pull_request"]
    return str(add(folder / "llama.cpp", number, change.title, change.edits))


def configure(folder: Path, limit: str) -> None:
    """The build stays the example's, so that ccache holds its objects."""
    yaml = YAML()
    config = yaml.load(folder / "targets.yaml")
    config["targets"]["cpu"]["gates"] = [{"job": job, "profile": "smollm2"} for job in JOBS]
    config["profiles"]["smollm2"].update(serve=SERVE, context=CONTEXT)
    yaml.dump(config, folder / "targets.yaml")
    for name, job in _jobs(limit).items():
        yaml.dump(job, folder / "jobs" / f"{name}.yaml")


def _jobs(limit: str) -> dict[str, dict[str, Any]]:
    expect = YAML(typ="safe").load(EXAMPLE.parents[1] / "jobs" / f"{DRAW}.yaml")["expect"]
    expect["overall_accuracy"]["min"] = 15
    return {
        SCREEN: {"kind": "screen", "max_tokens": 64, "bfcl_samples": 20},
        SPEED: {"kind": "speed", "short": 32, "medium": 128, "long": 512, "max_tokens": 32, "limit": limit},
        # `typical` is a GPU's, so that the jobs run in the order in which they would there.
        DRAW: {"kind": "bfcl", "max_tokens": 64, "typical": "4h", "expect": expect},
    }
