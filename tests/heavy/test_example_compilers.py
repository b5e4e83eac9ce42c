"""The example's breaks are real ones: nvcc and HIP clang agree with its stand-in headers."""

import pytest

from tests.rigs.tools import hip_command, nvcc_command, tool
from tests.test_example_engine import FIXES, Engine, scores

pytestmark = pytest.mark.heavy
ELF_FLAGS_OFFSET = 48


def test_nvcc_builds_main_and_the_fixes_leave_its_ptx_identical(tmp_path):
    broken, fixed = Engine(tmp_path / "broken"), Engine(tmp_path / "fixed")
    assert broken.build("gb10", ENGINE_NVCC=nvcc_command()).returncode == 0
    assert fixed.build("gb10", *FIXES, ENGINE_NVCC=nvcc_command()).returncode == 0
    assert b".target sm_121" in fixed.objects()["t0__embed.ptx"]
    assert broken.objects() == fixed.objects()


@pytest.mark.parametrize(
    ("prs", "error"),
    [
        ((197,), "embed.cu:8:18: error: use of undeclared identifier '__float2bfloat16_rn'"),
        ((204,), "rms_norm.cu:3:10: fatal error: 'pdl.cuh' file not found"),
        ((*FIXES, 214), "rms_norm.cu:11:5: error: use of undeclared identifier '__syncwarp'"),
    ],
)
def test_hip_refuses(tmp_path, prs, error):
    done = Engine(tmp_path).build("strix-hip", *prs, ENGINE_HIPCC=hip_command())
    assert done.returncode == 1
    assert f"kernels/strix-hip/common/{error}" in done.stderr


@pytest.mark.parametrize(("hardware", "arch", "machine"), [("strix-hip", "gfx1151", 0x4A), ("r9700", "gfx1201", 0x4E)])
def test_hip_builds_both_fixes_together(tmp_path, hardware, arch, machine):
    engine = Engine(tmp_path)
    assert engine.build(hardware, *FIXES, ENGINE_HIPCC=hip_command(), TRAIN_ARCH=arch).returncode == 0
    assert [code[ELF_FLAGS_OFFSET] for code in engine.objects().values()] == [machine] * 4


def test_the_stand_in_runs_on_python_3_10(tmp_path):
    engine = Engine(tmp_path)
    engine.env["PATH"] = f"{tool('python310/bin')}:{engine.env['PATH']}"
    assert engine.run("python3", "--version").stdout.startswith("Python 3.10.")
    assert engine.build().returncode == 0
    with engine.serving():
        assert scores(engine.benchmark()[1]) == (87.44, 87.32, 995)
