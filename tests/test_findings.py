import pytest

from orchestrator.commands.demo import project
from orchestrator.source.findings import find
from orchestrator.source.findings.collect import MAX_STANDING
from orchestrator.source.git import Repo
from orchestrator.source.reach import Scope
from tests.trees import GB10, Link, bare_repo, survey_of, write_tree

NV, AMD, COMPAT = "kernels/gb10/common", "kernels/strix-hip/common", "crates/kernels/compat"
EMBED, SHARED = f"{NV}/embed.cu", f"{NV}/shared.cuh"
ENGINE = {
    EMBED: '#include "shared.cuh"\n',
    SHARED: "#pragma once\n",
    f"{NV}/gemm.cu": "x = __float2bfloat16_rn(y);\n",
    f"{AMD}/embed.cu": Link("../../gb10/common/embed.cu"),
    f"{AMD}/shared.cuh": Link("../../gb10/common/shared.cuh"),
}
CALL = "x = __float2bfloat16_rn(y);\n"


@pytest.fixture
def findings(tmp_path):
    repo = bare_repo(tmp_path)

    def of(change, base=None, target="strix", **settings):
        before = ENGINE | (base or {})
        trees = write_tree(repo, before), write_tree(repo, before | change)
        return find(survey_of(repo, **settings), *trees, target, [])

    return of


def places(found):
    return [(finding.rule, finding.file, finding.line) for finding in found]


def test_the_reference_story(tmp_path):
    project.create(tmp_path)
    repo = Repo(tmp_path / "engine" / ".git")
    scopes = [GB10, Scope("strix", "amd", "gfx1151", ("kernels/strix-hip",), ("hip/compat",))]
    survey, main = survey_of(repo, scopes), repo.tree_of("main")

    def breaks(ref, target="strix"):
        return [(found.rule, found.file, found.via) for found in find(survey, main, repo.tree_of(ref), target, [])]

    intrinsic = ("cuda-only-intrinsic", project.EMBED, f"{AMD}/embed.cu")
    header = ("header-not-linked", project.RMS_NORM, f"{AMD}/rms_norm.cu")
    assert breaks("main") == [intrinsic, header]
    assert breaks("refs/pull/197/head") == [intrinsic]
    assert breaks("refs/pull/204/head") == [header]
    assert breaks("main", "sparky") == []


def test_an_intrinsic_is_reported_with_its_link_and_replacement(findings):
    [found] = findings({EMBED: "\ufeff// first\r\n" + CALL * 2, f"{NV}/unlinked.cu": CALL})
    assert (found.rule, found.file, found.line, found.via) == ("cuda-only-intrinsic", EMBED, 2, f"{AMD}/embed.cu")
    assert "1 more in this file" in found.message
    assert "Use `__float2bfloat16(x)`" in found.message
    assert findings({EMBED: CALL}, target="sparky") == []


@pytest.mark.parametrize(
    "text",
    [
        f"// {CALL}",
        f"// continued \\\n{CALL}",
        f"/*\n{CALL}*/",
        'puts("\\" __float2bfloat16_rn(y)");',
        f'auto s = R"x(\n)" {CALL})x";',
        "my__float2bfloat16_rn(y); __float2bfloat16_rn_safe(y);",
        "__shfl_xor_sync(0xffffffff, x, 1);",
        f"#if 0\n{CALL}#endif",
        f"#ifndef __HIP_PLATFORM_AMD__\n{CALL}#endif",
        f"#if defined(GGML_USE_HIP) || OTHER\n#else\n{CALL}#endif",
        f"#if __CUDA_ARCH__ >= 800 && UNKNOWN\n#if 1\n{CALL}#endif\n#endif",
        f"#if UNKNOWN\n#elif defined __gfx1151__\n#else\n{CALL}#endif",
        f"#ifndef USE_ROCM\n#define HAS_PTX\n#endif\n#ifdef HAS_PTX\n{CALL}#endif",
        f"#define __float2bfloat16_rn __float2bfloat16\n{CALL}",
        f"__device__ inline bf16 __float2bfloat16_rn(float x) {{ return {{}}; }}\n{CALL}",
        'asm volatile("v_add_f32 %0, %1, %2" : "=v"(x)); asm("" ::: "memory"); asm("s_waitcnt lgkmcnt(0)");',
        '#ifdef __CUDACC__\n#include "gemm.cu"\n#endif',
        '#if __has_include("gemm.cu")\n#include "gemm.cu"\n#endif',
        '#include "generated.h"',
    ],
)
def test_what_the_compiler_accepts_is_not_reported(findings, text):
    assert findings({EMBED: text}) == []


@pytest.mark.parametrize(
    "text",
    [
        f"#ifdef BF16_AVAILABLE\n{CALL}#endif",
        f"#ifdef __CUDACC__\n#else\n{CALL}#endif",
        f"#ifdef GGML_NO_HIP\n#else\n{CALL}#endif",
        f"#if HIP_VERSION >= 60200000\n{CALL}#endif",
        "char quote = '\"'; int n = 1'000; return __float2bfloat16_rn(y);",
        "#define ROUND __float2bfloat16_rn",
        "#pragma unroll\n__float2bfloat16_rn(y);",
        "x = scale * __float2bfloat16_rn(y);",
        f"#ifdef __CUDACC__\n#define __float2bfloat16_rn f\n#endif\n{CALL}",
        f"#endif\n#if ((\n{CALL}",
    ],
)
def test_live_code_is_reported(findings, text):
    assert [finding.rule for finding in findings({EMBED: text})] == ["cuda-only-intrinsic"]


def test_guards_and_shims_carry_through_includes(findings):
    assert places(findings({SHARED: CALL})) == [("cuda-only-intrinsic", SHARED, 1)]
    assert findings({SHARED: CALL, EMBED: '#ifndef __HIPCC__\n#include "shared.cuh"\n#endif'}) == []
    assert findings({SHARED: CALL, f"{AMD}/shared.cuh": "// AMD's own"}) == []
    assert findings({SHARED: "#define __float2bfloat16_rn f", EMBED: ENGINE[EMBED] + CALL}) == []
    flag = "#ifndef GUARD\n#define GUARD\n#ifdef __HIPCC__\n#define FAST 0\n#else\n#define FAST 1\n#endif\n#endif"
    assert findings({SHARED: flag, EMBED: f"{ENGINE[EMBED]}#if FAST\n{CALL}#endif"}) == []


def test_compatibility_headers_count_until_the_shim_goes(findings):
    shim = {f"{COMPAT}/hints.h": "inline bf16 __float2bfloat16_rn(float x) { return __builtin_amdgcn_f(x); }"}
    assert findings(shim | {EMBED: CALL}) == findings(shim, target="sparky") == []
    [found] = findings({f"{COMPAT}/hints.h": ""}, shim | {EMBED: "#include <hints.h>\n" + CALL})
    assert found.message.startswith("`__float2bfloat16_rn` is not in HIP")


def test_inline_ptx_and_builtins_of_other_gpus(findings):
    [ptx] = findings(
        {EMBED: '\nasm volatile(\n  "{ .reg .pred p;\\n"\n  "ldmatrix.sync.aligned.x4 {%0};}" : "=r"(x));'}
    )
    assert (ptx.rule, ptx.line) == ("inline-ptx", 2)
    wmma = {EMBED: "__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);"}
    rules = [[finding.rule for finding in findings(wmma, target=target)] for target in ("sparky", "strix", "r9700")]
    assert rules == [["amd-only-builtin"], [], ["wrong-architecture"]]


def test_a_header_that_is_not_linked(findings):
    [found] = findings({EMBED: '#include "pdl.cuh"', f"{NV}/pdl.cuh": CALL})
    assert (found.rule, found.line) == ("header-not-linked", 1)
    assert f"`ln -s ../../gb10/common/pdl.cuh {AMD}/pdl.cuh`" in found.message
    copy = {f"{AMD}/copy.cu": '#include "pdl.cuh"', f"{NV}/pdl.cuh": ""}
    assert places(findings(copy)) == [("header-not-linked", f"{AMD}/copy.cu", 1)]
    assert findings({EMBED: '#include "pdl.cuh"', f"{NV}/pdl.cuh": "", f"{COMPAT}/pdl.cuh": ""}) == []


def test_links_that_dangle_and_headers_that_go(findings):
    assert places(findings({EMBED: None})) == [("dangling-link", f"{AMD}/embed.cu", None)]
    assert places(findings({SHARED: None})) == [("dangling-link", f"{AMD}/shared.cuh", None)]
    assert "loop" in findings({f"{AMD}/a.cu": Link("a.cu")})[0].message
    assert findings({EMBED: None}, target="sparky") == []
    host = {"src/a.cpp": '#include "a.h"', "src/a.h": "int a;"}
    assert places(findings({"src/a.h": None}, host)) == [("header-removed", "src/a.cpp", 1)]


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("#if defined(__gfx1151__)\nfix();\n#endif", True),
        ("#ifndef __gfx1151__\nslow();\n#endif", True),
        ("#if defined(__gfx1151__) || defined(__gfx1201__)\nfix();\n#endif", False),
        ("#ifdef __gfx1151__\nfix();\n#elif __GFX12__\nother();\n#endif", False),
        ("#ifdef __gfx942__\nfix();\n#endif", False),
        ("#ifdef __GFX11__\n#ifdef __gfx1151__\nfix();\n#endif\n#endif", False),
        ("#ifdef __gfx1151__\n#define RDNA3\n#endif\n#ifdef __GFX12__\n#define RDNA4\n#endif", False),
    ],
)
def test_a_condition_that_lists_part_of_the_matrix(findings, text, flagged):
    assert places(findings({EMBED: text}, target="r9700")) == [("partial-architecture-list", EMBED, 1)] * flagged
    assert findings({EMBED: text}) == findings({EMBED: "edit();\n" + text}, {EMBED: text}, "r9700") == []


def test_a_moved_condition_is_not_a_changed_one(findings):
    text = "#ifdef __gfx1151__\nfix();\n#endif"
    assert findings({EMBED: ENGINE[EMBED], SHARED: text}, {EMBED: text}, "r9700") == []


@pytest.mark.parametrize(
    "declaration",
    [
        "#define FP4 33",
        "typedef enum { FP8 = 1 << 2, FP4 = 33 } kind;",
        "namespace a { template <class T = int> __device__ T FP4(T x) { return x; } }",
        'extern "C" { typedef struct { int x; } FP4; }',
        "struct FP4 : base {};",
        "static constexpr int FP4 = 33;",
    ],
)
def test_a_name_removed_from_a_header(findings, declaration):
    base = {SHARED: declaration, f"{AMD}/gemm.cu": '#include "shared.cuh"\nvoid f() { use(FP4); }'}
    assert places(findings({SHARED: ""}, base)) == [("removed-name", f"{AMD}/gemm.cu", 2)]
    assert places(findings({SHARED: f"#ifdef __CUDACC__\n{declaration}\n#endif"}, base))
    assert findings({SHARED: ""}, base, "sparky") == []
    assert findings({SHARED: '#include "moved.h"', f"{AMD}/moved.h": declaration}, base) == []


@pytest.mark.parametrize(
    "use",
    [
        "// FP4",
        "x.FP4 = y->FP4;",
        "void f(int FP4) { use(FP4); }",
        "#if 0\nFP4\n#endif",
        "struct S { enum E { A, FP4 }; };",
    ],
)
def test_a_removed_name_that_is_not_really_used(findings, use):
    assert findings({SHARED: ""}, {SHARED: "int FP4;", f"{AMD}/gemm.cu": f'#include "shared.cuh"\n{use}'}) == []


def test_new_findings_come_first_and_old_ones_are_capped(findings):
    old = {f"{AMD}/a{number:02}.cu": CALL for number in range(MAX_STANDING + 5)}
    first, *standing, more = findings({f"{AMD}/z.cu": CALL}, old)
    assert first.file == f"{AMD}/z.cu"
    assert [finding.message.startswith("Already in the base") for finding in standing] == [True] * MAX_STANDING
    assert more.message.startswith("5 more")


def test_common_code_with_ptx_may_be_built_for_nvidia_alone(findings):
    ptx = {"src/sm80.cu": 'asm("bar.sync 0;");\n'}
    assert places(findings(ptx)) == [("inline-ptx", "src/sm80.cu", 1)]
    assert findings(ptx | {"CMakeLists.txt": "add_library(kernels sm80.cu)"})
    assert findings(ptx | {"CMakeLists.txt": "if(NOT BUILD_HIP)\nadd_library(kernels sm80.cu)\nendif()"}) == []
    assert findings({"src/sm80.cu": ptx["src/sm80.cu"] + CALL}, ptx) == []


def test_common_code_is_judged_by_what_the_change_adds(findings):
    old = {"src/old.cu": CALL, "src/old.cuh": CALL}
    assert findings({"src/old.cu": "edit();\n" + CALL, "src/new.cu": '#include "old.cuh"'}, old) == []
    assert findings({"src/old.cu": None, "src/renamed.cu": CALL}, old) == []
    assert places(findings({"src/new.cu": CALL}, old)) == [("cuda-only-intrinsic", "src/new.cu", 1)]
    assert findings({f"{AMD}/old.cu": Link("../../../src/old.cu")}, old)[0].message.startswith("`__float2")
    without_sources = findings({}, old, scopes=[GB10, Scope("strix", "amd", "gfx1151")])
    assert [finding.file for finding in without_sources] == ["src/old.cu", "src/old.cuh"]
