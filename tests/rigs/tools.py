"""The heavy tools that .ci/install-tools installs. A missing one fails the test."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

FIX = "Run .ci/install-tools, or point TRAIN_TOOLS at the folder that it filled."


def tool(name: str) -> Path:
    """A file or folder under $TRAIN_TOOLS, such as `rocm` or `python310/bin/python3`."""
    path = Path(os.environ.get("TRAIN_TOOLS") or Path.home() / ".cache/train-tools").absolute() / name
    if not path.exists():
        pytest.fail(f"{path} is missing. {FIX}", pytrace=False)
    return path


def program(name: str) -> Path:
    """A program that .ci/install-tools takes from apt, such as `cmake`."""
    found = shutil.which(name)
    if found is None:
        pytest.fail(f"{name} is not on PATH. {FIX}", pytrace=False)
    return Path(found)


def nvcc_command() -> str:
    """Shell words for the real nvcc. Add `-arch=sm_121 --ptx SOURCE -o OBJECT`."""
    return shlex.quote(str(tool("nvcc/bin/nvcc")))


def hip_command() -> str:
    """Shell words for the real HIP clang. Add `--offload-arch=gfx1151 -c SOURCE -o OBJECT`."""
    rocm = tool("rocm")
    device_code_only = ["-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-O3", "-fuse-cuid=none"]
    # With -I in place of -isystem, clang mixes in the system's older HIP headers.
    headers = [f"--rocm-path={rocm}", "--hip-version=6.2.0", "-isystem", str(rocm / "include")]
    return shlex.join([str(program("clang-19")), *device_code_only, *headers])
