#!/usr/bin/env python3
"""Builds the stand-in engine for the hardware in ATLAS_TARGET_HW."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from spark import faults

HARDWARE = os.environ.get("ATLAS_TARGET_HW", "gb10")
DEFAULT_ARCH = {"gb10": "sm_121", "strix-hip": "gfx1151", "r9700": "gfx1201"}
NVIDIA = HARDWARE == "gb10"
KERNELS = Path("kernels", HARDWARE)
OBJECTS = Path("target/kernels")
HOST_OBJECTS = Path("target/host")
RELEASE = Path("target/release")


def host_compiler() -> list[str]:
    headers = ["-Istandin/nvidia"] if NVIDIA else ["-Ihip/compat", "-Istandin/amd"]
    return ["cc", "-x", "c", "-O1", "-fPIC", "-pipe", "-Werror=implicit-function-declaration", *headers, "-c"]


def gpu_compiler() -> list[str] | None:
    prefix = shlex.split(os.environ.get("ENGINE_NVCC" if NVIDIA else "ENGINE_HIPCC", ""))
    if not prefix:
        return None
    arch = os.environ.get("TRAIN_ARCH", DEFAULT_ARCH[HARDWARE])
    return prefix + ([f"-arch={arch}", "--ptx"] if NVIDIA else [f"--offload-arch={arch}", "-Ihip/compat", "-c"])


def compile_all(compiler: list[str], outputs: dict[Path, Path]) -> None:
    """Sources keep their link's path, so an include is looked for beside the link."""
    jobs = {
        source: subprocess.Popen([*compiler, source, "-o", output], stderr=subprocess.PIPE, text=True)
        for source, output in outputs.items()
    }
    for job in jobs.values():
        sys.stderr.write(job.communicate()[1])
    failed = [f"  {Path(compiler[0]).name} failed for {source}" for source, job in jobs.items() if job.returncode]
    if failed:
        sys.exit("\n".join(["Kernel compilation failed:", *failed]))


def build_kernels() -> None:
    sources = sorted(KERNELS.glob("common/*.cu"))
    objects = {source: OBJECTS / f"t0__{source.stem}.{'ptx' if NVIDIA else 'co'}" for source in sources}
    host_objects = {source: HOST_OBJECTS / f"{source.stem}.o" for source in sources}
    print(f"engine-kernels: compiling {len(sources)} kernels for target 0 ({HARDWARE})", flush=True)
    real = gpu_compiler()
    if real:
        compile_all(real, objects)
    compile_all(host_compiler(), host_objects)
    if not real:
        for source in sources:
            shutil.copyfile(host_objects[source], objects[source])
    subprocess.run(["cc", "-shared", *host_objects.values(), "-lm", "-o", RELEASE / "libkernels.so"], check=True)


def build_binary() -> None:
    """One executable archive, the same bytes for the same sources."""
    members = {path.as_posix(): path.read_bytes() for path in sorted(Path("spark").glob("*.py"))}
    members["spark/MODEL.json"] = (KERNELS / "MODEL.json").read_bytes()
    members["__main__.py"] = b"from spark.cli import main\nraise SystemExit(main())\n"
    binary = RELEASE / "spark"
    with binary.open("wb") as file:
        file.write(b"#!/usr/bin/env python3\n")
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)
    binary.chmod(0o755)


def main() -> None:
    os.chdir(Path(__file__).parent)
    if HARDWARE not in DEFAULT_ARCH:
        sys.exit(f"ATLAS_TARGET_HW is {HARDWARE}; use one of {', '.join(DEFAULT_ARCH)}.")
    with faults.ledger("build"):
        faults.during_build()
        for folder in (OBJECTS, HOST_OBJECTS, RELEASE):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        if os.environ.get("ATLAS_SKIP_BUILD") not in ("1", "true"):
            build_kernels()
        build_binary()
        print(f"Finished {RELEASE / 'spark'} (a stand-in)")


if __name__ == "__main__":
    main()
