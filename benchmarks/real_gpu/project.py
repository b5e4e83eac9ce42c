"""A repository with a real kernel, and train run on it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PullRequests = dict[int, tuple[str, list[tuple[str, str, str]]]]
"""A subject and edits: the file, the old text and the new."""


def ask_gpu(field: str) -> str:
    command = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def make_repository(folder: Path, pull_requests: PullRequests) -> None:
    def git(*args: str) -> None:
        identity = ["-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
        subprocess.run(["git", "-C", folder, *identity, *args], check=True, capture_output=True)

    shutil.copytree(HERE, folder, ignore=shutil.ignore_patterns("__*"))
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Serve from the GPU")
    for number, (subject, edits) in pull_requests.items():
        git("checkout", "--detach", "main")
        for name, old, new in edits:
            (folder / name).write_text((folder / name).read_text().replace(old, new))
        git("commit", "-am", subject)
        git("update-ref", f"refs/pull/{number}/head", "HEAD")


def train(folder: Path, arch: str, gates: list[dict[str, str]], *args: str) -> tuple[int, str]:
    target = {"host": "local", "vendor": "nvidia", "arch": arch, "workdir": "box", "lock": "box/lock", "gates": gates}
    build = {"run": 'nvcc -arch="$TRAIN_ARCH" -shared -Xcompiler -fPIC engine.cu -o engine.so', "artifacts": "*.so"}
    config = {
        "repo": "engine",
        "targets": {"gpu": target | {"build": build, "env": {"CUDA_VISIBLE_DEVICES": ask_gpu("uuid")}}},
        "profiles": {
            "held": {"model": "stand-in", "serve": "python3 server.py"},
            "streaming": {"model": "stand-in", "serve": "python3 streaming_server.py", "context": 8192},
        },
    }
    (folder / "targets.yaml").write_text(json.dumps(config, indent=1))
    command = [sys.executable, "-m", "orchestrator", "-c", folder / "targets.yaml", *args]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(f"\n$ train {' '.join(args)}\n{'' if '--json' in args else done.stdout}", flush=True)
    return done.returncode, done.stdout
