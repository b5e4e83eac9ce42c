"""The shipped numerics job, as far as it goes without a GPU."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.rigs.tools import hip_command, nvcc_command, tool

pytestmark = pytest.mark.heavy

JOBS = Path(__file__).parents[2] / "jobs"
JOB = YAML(typ="safe").load(JOBS / "numerics.yaml")
SOURCE = JOBS / "numerics/numerics.cu"


def run_job(folder, **variables):
    for file in JOB["files"]:
        shutil.copy(JOBS / file, folder)
    env = {**os.environ, "TRAIN_JOB": str(folder), **variables}
    return subprocess.run(["bash", "-c", JOB["run"]], env=env, capture_output=True, text=True)


def test_the_job_expects_exactly_the_cases_that_the_source_prints():
    assert re.findall(r'^    \{"(\w+)", ', SOURCE.read_text(), re.MULTILINE) == list(JOB["cases"])


def test_the_expected_bf16_values_are_the_nearest_with_ties_to_even():
    def value_of(float_bits):
        return struct.unpack("f", struct.pack("I", float_bits))[0]

    def nearest(value):
        sizes = {bits: min(value_of(bits << 16), 2.0**128) for bits in range(0x7F81)}
        return min(sizes, key=lambda bits: (abs(sizes[bits] - abs(value)), bits & 1)) | (value < 0) << 15

    cases = re.findall(r'"(\w+)", \{(\w+_TO_BF16\w*), (?:uint32_t\()?(-?\w+)', SOURCE.read_text())
    assert len(cases) == 10
    for name, operation, operand in cases:
        value = value_of(int(operand, 16)) if operation == "FLOAT_TO_BF16" else int(operand)
        if operation.endswith("VIA_FLOAT"):
            [value] = struct.unpack("f", struct.pack("f", value))
        assert JOB["cases"][name] == f"0x{nearest(value):04X}", name


@pytest.mark.parametrize("arch", ["gfx1151", "gfx1201"])
def test_amd_multiplies_at_run_time_and_never_through_the_fused_form_that_drops_the_sign(arch):
    assembly = subprocess.check_output(f"{hip_command()} --offload-arch={arch} -S {SOURCE} -o -", shell=True, text=True)
    assert "v_mul_f16" in assembly
    assert "v_pk_mul_f16" in assembly
    assert "v_fma_mix" not in assembly


@pytest.mark.parametrize("arch", ["gfx1151", "gfx1201"])
def test_the_job_compiles_host_and_device_code_for_amd(tmp_path, arch):
    # There is no HIP runtime here to link against, so the job stops at an object file that it cannot run.
    run_job(tmp_path, TRAIN_VENDOR="amd", TRAIN_ARCH=arch, HIPCC=hip_command().replace("--cuda-device-only", "-c"))
    compiled = (tmp_path / "numerics").read_bytes()
    assert f"amdgcn-amd-amdhsa--{arch}".encode() in compiled
    assert b"hipDeviceSynchronize" in compiled


def test_nvidia_converts_at_run_time_with_its_own_instructions(tmp_path):
    command = f"{nvcc_command()} -arch=sm_121 -O3 --Werror all-warnings --ptx {SOURCE} -o {tmp_path}/numerics.ptx"
    subprocess.run(command, shell=True, check=True)
    ptx = (tmp_path / "numerics.ptx").read_text()
    for instruction in ("cvt.rn.bf16.f32", "cvt.rn.bf16.s32", "mul.f16 ", "mul.f16x2"):
        assert instruction in ptx


def test_a_gpu_error_fails_the_job_and_prints_no_case(tmp_path):
    # NVIDIA's pip packages keep the runtime in a folder that nvcc does not search.
    nvcc = f"{nvcc_command()} -L{tool('nvcc')}/wheels/nvidia/cu13/lib"
    done = run_job(tmp_path, TRAIN_VENDOR="nvidia", TRAIN_ARCH="sm_121", NVCC=nvcc, CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (1, "")
    assert "GPU error while allocating" in done.stderr


def test_a_missing_compiler_is_named_with_its_fix(tmp_path):
    done = run_job(tmp_path, TRAIN_VENDOR="amd", TRAIN_ARCH="gfx1151", HIPCC="absent-hipcc")
    assert (done.returncode, done.stdout) == (127, "")
    assert "absent-hipcc: command not found. Put it on PATH, or set HIPCC" in done.stderr
