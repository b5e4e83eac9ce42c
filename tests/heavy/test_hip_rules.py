"""The shipped rules, checked against the real CUDA and HIP headers and the real HIP compiler."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.reach import Scope
from tests.rigs.tools import hip_command, nvcc_command

pytestmark = pytest.mark.heavy

RULEBOOK = Rulebook()
STRIX, R9700 = Scope("strix", "amd", "gfx1151"), Scope("r9700", "amd", "gfx1201")
INTRINSIC_RULES = [rule for rule in RULEBOOK.rules if rule.id == "cuda-only-intrinsic"]
HIP_HEADERS = "".join(f"#include <hip/hip_{name}.h>\n" for name in ("runtime", "fp16", "bf16"))
CUDA_HEADERS = "".join(f"#include <cuda_{name}.h>\n" for name in ("fp16", "bf16", "pipeline_primitives"))


def run(command: str, folder: Path, text: str) -> subprocess.CompletedProcess[str]:
    (folder / "k.cu").write_text(text)
    return subprocess.run([*shlex.split(command), "k.cu"], cwd=folder, capture_output=True, text=True)


def compile_for(scope, folder, body):
    arguments = "float *p, float x, float y, int i, int j, int sum, unsigned short u, __hip_bfloat16 b"
    kernel = f"{HIP_HEADERS}__global__ void k({arguments}) {{\n{body}\n}}\n"
    return run(f"{hip_command()} --offload-arch={scope.arch} -c -o k.co", folder, kernel)


def words_after_preprocessing(command, folder, text):
    done = run(command, folder, text)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"\w+", done.stdout))


@pytest.fixture(scope="module")
def cuda_names(tmp_path_factory):
    return words_after_preprocessing(f"{nvcc_command()} -arch=sm_121 -E", tmp_path_factory.mktemp("cuda"), CUDA_HEADERS)


@pytest.fixture(scope="module")
def hip_names(tmp_path_factory):
    command = f"{hip_command()} --offload-arch=gfx1151 -DHIP_ENABLE_WARP_SYNC_BUILTINS -E -dD"
    return words_after_preprocessing(command, tmp_path_factory.mktemp("hip"), HIP_HEADERS)


@pytest.mark.parametrize("pattern", [pattern for rule in INTRINSIC_RULES for pattern in rule.names])
def test_each_entry_is_in_cuda_and_not_in_hip(pattern, cuda_names, hip_names):
    assert [name for name in cuda_names if re.fullmatch(pattern, name)]
    assert not [name for name in hip_names if re.fullmatch(pattern, name)]


def test_no_bfloat16_conversion_that_hip_lacks_is_left_out(cuda_names, hip_names):
    lacking = [name for name in cuda_names - hip_names if re.fullmatch(r"__(?!internal)\w*bfloat16\w*_r[nduz]", name)]
    assert len(lacking) > 40
    assert not [name for name in lacking if RULEBOOK.rule_for_name(name, STRIX) is None]


@pytest.mark.parametrize("scope", [STRIX, R9700], ids=lambda scope: scope.arch)
def test_every_suggested_replacement_compiles(tmp_path, scope):
    calls = [call for rule in INTRINSIC_RULES for call in re.findall(r"`(__[^`]+\))`", rule.fix)]
    assert "__float2bfloat16(x)" in calls
    done = compile_for(scope, tmp_path, "".join(f"{call};\n" for call in calls))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "instruction",
    [
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {r0}, {r1}, {r2}, {r3};",
        "cp.async.commit_group;",
        "bar.sync 0;",
        "ld.global.nc.v4.u32 {r0, r1, r2, r3}, [r4];",
        "lop3.b32 r0, r1, r2, r3, 0xea;",
        "trap;",
        "s_waitcnt lgkmcnt(0)",
        "v_add_f32 v0, v1, v2",
    ],
)
def test_assembly_is_flagged_exactly_when_hip_rejects_it(tmp_path, instruction):
    done = compile_for(STRIX, tmp_path, f'asm volatile("{instruction}");')
    assert (RULEBOOK.rule_for_asm(instruction, STRIX) is not None) == (done.returncode != 0), done.stderr


@pytest.mark.parametrize("scope", [STRIX, R9700], ids=lambda scope: scope.arch)
@pytest.mark.parametrize(("suffix", "lanes"), [("", 16), ("_gfx12", 8)])
def test_a_wmma_builtin_is_flagged_exactly_where_it_fails(tmp_path, scope, suffix, lanes):
    name = f"__builtin_amdgcn_wmma_f32_16x16x16_f16_w32{suffix}"
    body = f"""
        using In = _Float16 __attribute__((ext_vector_type({lanes})));
        using Out = float __attribute__((ext_vector_type(8)));
        *(Out *)p = {name}(*(In *)p, *(In *)p, *(Out *)p);
    """
    done = compile_for(scope, tmp_path, body)
    assert (RULEBOOK.rule_for_name(name, scope) is not None) == (done.returncode != 0), done.stderr
