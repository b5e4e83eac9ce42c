"""Notice that a model or a library has changed under the same name."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from orchestrator.contract.files import digest
from orchestrator.runner.box.processes import Proc

# Other libraries are updated weekly, and hold no arithmetic of a model's.
_LIBRARY_OR_WEIGHTS = re.compile(
    r"/lib(?:cu(?!rl|ps)|nv|nccl|hip|roc|hsa|amd|mkl|\w*blas|torch|ggml|llama)[^/]*\.so[.\d]*$|\.(?:gguf|safetensors)$"
)
_MOST_FILES_OF_A_FOLDER = 2000
_LONGEST_READ = 100
_PACKAGE_DATABASES = ("/var/lib/dpkg", "/var/lib/rpm")
_ITSELF = "/."
"""A path that ends so stands for a folder's own time, and not for its files."""


def fingerprints(paths: Iterable[str]) -> dict[str, str]:
    return {path: _fingerprint(path) for path in paths}


def still_hold(earlier: Mapping[str, str]) -> bool:
    return fingerprints(earlier) == earlier


def model_paths(model: str, environment: Mapping[str, str]) -> list[str]:
    """Where the model is, if its name tells: a path, or a Hugging Face repository in the usual cache."""
    home = environment.get("HF_HOME") or f"{environment.get('HOME', '')}/.cache/huggingface"
    cache = environment.get("HF_HUB_CACHE") or f"{home}/hub"
    path = model if model.startswith("/") else f"{cache}/models--{model.replace('/', '--')}"
    paths = [path] if model.startswith("/") else [f"{path}/snapshots", f"{path}/refs/main"]
    return [path for path in paths if os.path.exists(path)]


def installed_software(environment: Mapping[str, str]) -> dict[str, str]:
    """Changes when a package or a tool is installed, which may mend a failure."""
    tools = environment.get("PATH", "").split(":")
    prefixes = [*(Path(folder).parent for folder in tools), Path(environment.get("HOME", "/"), ".local")]
    # Unlike `Path.glob`, this passes over a folder that it may not read.
    packages = [
        path for prefix in set(prefixes) for path in glob.glob(f"{glob.escape(str(prefix))}/lib/python3*/*-packages")
    ]
    places = [*tools, *packages, *environment.get("LD_LIBRARY_PATH", "").split(":"), *_PACKAGE_DATABASES]
    return fingerprints(f"{place}{_ITSELF}" for place in places if os.path.isabs(place))


def libraries_of(procs: Iterable[Proc], workdir: Path) -> list[str]:
    """The libraries and weights that these processes have mapped, apart from what train keeps in `workdir`."""
    paths = set()
    for proc in procs:
        with contextlib.suppress(OSError):
            lines = Path(f"/proc/{proc.pid}/maps").read_text(errors="replace").splitlines()
            paths |= {line[line.index("/") :] for line in lines if "/" in line}
    ours = f"{workdir.resolve()}/"
    return sorted(path for path in paths if not path.startswith(ours) and _LIBRARY_OR_WEIGHTS.search(path))


def _fingerprint(name: str) -> str:
    path = Path(name)
    try:
        if name.endswith(_ITSELF) or not path.is_dir():
            facts = path.stat()
            if path.is_file() and facts.st_size <= _LONGEST_READ:
                return digest(path.read_bytes().hex())
            return f"{facts.st_size} bytes of {facts.st_mtime_ns}"
        files = [file for file in path.rglob("*") if file.is_file() and not file.name.startswith(".")]
        return digest({str(file): _fingerprint(str(file)) for file in sorted(files)[:_MOST_FILES_OF_A_FOLDER]})
    except OSError:
        return "absent"
