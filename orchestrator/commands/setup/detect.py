"""What `train init` can find out about a project and this machine, with no network."""

import contextlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from orchestrator.config.load import is_local_path
from orchestrator.errors import UsageError
from orchestrator.runner.box import gpu

USUAL_ARCH = {"nvidia": "sm_90", "amd": "gfx942"}
# CMake first: a project that has it often keeps a Makefile as a shortcut, and so does a Rust one.
_BUILD_FILES = {"CMakeLists.txt": "cmake", "Cargo.toml": "cargo", "GNUmakefile": "make", "Makefile": "make"}
_TESTS = {
    "cmake": r"(?i)^\s*(enable_testing|include\s*\(\s*CTest)",
    "cargo": r"^\[(package|workspace)\]",
    "make": r"^(test|check)\s*:(?!=)",
}


@dataclass(frozen=True)
class Checkout:
    root: Path
    origin: str | None
    branch: str

    @property
    def is_atlas(self) -> bool:
        return all((self.root / name).is_dir() for name in ("crates/atlas-kernels", "kernels/gb10"))


@dataclass(frozen=True)
class BuildSystem:
    tool: str
    tests: str | None
    """The words in the build file that show it has tests; for make, the goal."""


def checkout_at(folder: Path) -> Checkout | None:
    if not (top := _git(folder, "rev-parse", "--show-toplevel")):
        return None
    origin = _git(folder, "config", "remote.origin.url")
    if origin and is_local_path(origin):
        origin = os.path.normpath(Path(top, origin))
    return Checkout(Path(top), without_credentials(origin) or None, _default_branch(folder))


def without_credentials(url: str) -> str:
    """Over ssh the user's name is part of the address; elsewhere it may be a token."""
    found = re.fullmatch(r"([\w+.-]+)://([^/]*)@(.*)", url, re.DOTALL)
    if not found:
        return url
    scheme, login, rest = found.groups()
    return f"{scheme}://{login.partition(':')[0]}@{rest}" if "ssh" in scheme else f"{scheme}://{rest}"


def build_system(root: Path) -> BuildSystem | None:
    for name, tool in _BUILD_FILES.items():
        if (root / name).is_file():
            tests = re.search(_TESTS[tool], (root / name).read_text("utf-8-sig", "replace"), re.MULTILINE)
            return BuildSystem(tool, tests[1] if tests else None)
    return None


def local_gpu() -> tuple[str, str | None]:
    """The vendor, by this machine's GPU or else by its compiler, and the GPU's architecture if there is one."""
    for vendor in USUAL_ARCH:
        with contextlib.suppress(gpu.ProbeError):
            if (reading := gpu.probe(vendor, os.environ)) and reading.arch:
                return vendor, reading.arch
    return "amd" if shutil.which("hipcc") and not shutil.which("nvcc") else "nvidia", None


def _default_branch(folder: Path) -> str:
    if head := _git(folder, "symbolic-ref", "-q", "refs/remotes/origin/HEAD"):
        return head.removeprefix("refs/remotes/origin/")
    for place in ("refs/remotes/origin", "refs/heads"):
        for name in ("main", "master"):
            if _git(folder, "rev-parse", "-q", "--verify", f"{place}/{name}"):
                return name
    return _git(folder, "branch", "--show-current") or "main"


def _git(folder: Path, *args: str) -> str:
    """Empty when git has no answer."""
    try:
        done = subprocess.run(["git", "-C", folder, *args], capture_output=True)
    except FileNotFoundError:
        raise UsageError("git is not installed. Install git 2.38 or newer.") from None
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
