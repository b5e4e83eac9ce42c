"""What `train init` can find out about a project and this machine, with no network."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from orchestrator.boxes.local_gpu import local_arch
from orchestrator.config.load import is_local_path
from orchestrator.contract.vendors import VENDORS, Vendor
from orchestrator.errors import UsageError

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


@dataclass(frozen=True)
class BuildSystem:
    tool: str
    tests: str | None
    """The words in the build file that show it has tests; for make, the goal."""


def checkout_at(folder: Path) -> Checkout | None:
    folder = next(place for place in (folder, *folder.parents) if place.is_dir())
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


def local_gpu() -> tuple[Vendor, str | None]:
    """The vendor, by this machine's GPU or else by its compiler, and the GPU's architecture if there is one."""
    vendors = list(VENDORS.values())
    for vendor in vendors:
        if arch := local_arch(vendor.name):
            return vendor, arch
    return next((vendor for vendor in vendors if shutil.which(vendor.compiler)), vendors[0]), None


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
