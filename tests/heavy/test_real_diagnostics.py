"""Break real builds, and read what the real tools print."""

import subprocess

import pytest

from orchestrator.runner.workloads import junit
from orchestrator.source.diagnostics import first_causes
from tests.rigs.tools import hip_command, nvcc_command, program

pytestmark = pytest.mark.heavy

HIP = "#include <hip/hip_runtime.h>\n"
CRATE = '[package]\nname = "engine"\nversion = "0.1.0"\nedition = "2021"\n'


@pytest.fixture
def build(tmp_path):
    def fail(command, files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        print(done.stdout)
        assert done.returncode != 0
        return first_causes(done.stdout.splitlines())

    return fail


def places(causes):
    return [(cause.file, cause.line) for cause in causes]


def hip(arch="gfx1151"):
    return f"{hip_command()} -fcolor-diagnostics --offload-arch={arch} -c k.cu -o k.co"


def kernel(body):
    return f'extern "C" __global__ void k(float* p) {{\n  {body}\n}}\n'


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("#include <hip/hip_bf16.h>\n" + kernel("p[0] = __float2bfloat16_rn(p[1]);"), 4, "'__float2bfloat16_rn'"),
        ("#include <hip/hip_bf16.h>\n" + kernel("p[0] = __ll2bfloat16_rn(7);"), 4, "'__ll2bfloat16_rn'"),
        (kernel("__syncwarp();"), 3, "'__syncwarp'"),
        (kernel("nv_bfloat16 a = p[0];\n  nv_bfloat16 b = a;"), 3, "unknown type name 'nv_bfloat16'"),
        ("#define GEMM(x) cublasSgemmBatched(x)\n" + kernel("GEMM(p);"), 4, "'cublasSgemmBatched'"),
        (kernel("hipMemAllocationProp a; a.requestedKinds = 0;"), 3, "no member named 'requestedKinds'"),
        (kernel('asm("ex2.approx.f32 %0, %1;" : "=f"(p[0]) : "f"(p[1]));'), 3, "constraint '=f'"),
        (kernel('asm volatile("griddepcontrol.wait;");'), 3, "invalid instruction"),
        (kernel("__shared__ volatile float s[20000]; s[int(p[0])] = 1;"), 2, "(80000) exceeds limit (65536) in 'k'"),
        ('#include "absent.cuh"\n', 2, "'absent.cuh' file not found"),
    ],
)
def test_a_hip_break_has_one_cause(build, source, line, words):
    [cause] = build(hip(), {"k.cu": HIP + source})
    assert (cause.file, cause.line) == ("k.cu", line)
    assert words in cause.message
    assert "gfx1151" in cause.excerpt
    for noise in ("did you mean", "__float22bfloat162_rn", "note:", "\x1b"):
        assert noise not in cause.message + cause.excerpt


def test_many_missing_intrinsics_are_counted_and_each_is_named(build):
    names = ["__syncwarp", "__nanosleep", "__viaddmax_s32", "__vimax3_s32", "__nanosleep"]
    [cause] = build(hip(), {"k.cu": HIP + kernel("\n  ".join(f"{name}(1);" for name in names))})
    assert "and 4 more errors:" in cause.excerpt
    assert "'__nanosleep' (2 times)" in cause.excerpt
    assert all(name in cause.excerpt for name in names)


def test_a_narrow_warp_mask_is_placed_at_the_call_and_not_in_rocm(build):
    source = "#define HIP_ENABLE_WARP_SYNC_BUILTINS\n" + HIP + kernel("p[0] = __shfl_xor_sync(0xffffffffu, p[1], 1);")
    [cause] = build(hip(), {"k.cu": source})
    assert (cause.file, cause.line) == ("k.cu", 4)
    assert "static assertion failed" in cause.message
    assert "__shfl_xor_sync(0xffffffffu" in cause.excerpt


def test_a_builtin_of_another_architecture(build):
    def wmma(width, suffix):
        types = "typedef _Float16 H __attribute__((ext_vector_type({}))); "
        call = f"*(H*)p = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32{suffix};"
        return {"k.cu": HIP + kernel(types.format(width) + call)}

    [cause] = build(hip("gfx1201"), wmma(16, "(*(H*)p, *(H*)p, *(H*)p, false)"))
    assert "Cannot select" in cause.message
    assert "wmma" in cause.message
    [cause] = build(hip("gfx1151"), wmma(8, "_gfx12(*(H*)p, *(H*)p, *(H*)p)"))
    assert (cause.line, "needs target feature gfx12" in cause.message) == (3, True)


def test_an_undefined_device_function(build):
    [cause] = build(hip(), {"k.cu": HIP + "__device__ float helper();\n" + kernel("p[0] = helper();")})
    assert cause.message == "undefined hidden symbol: helper()"


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        (kernel("p[0] = warp_total(p[1]);\n  nope;"), ("k.cu", 2), '"warp_total" is undefined'),
        ('#include "absent.cuh"\n', ("k.cu", 1), "absent.cuh: No such file"),
        (kernel("int unused;"), ("k.cu", 2), "never referenced"),
        ("void host() {\n  __device__ float inner() { return 1; }\n}\n", ("k.cu", 2), ""),
        (kernel('asm volatile("s_barrier;");'), (None, None), "s_barrier"),
        (kernel("__shared__ volatile float s[40000]; s[int(p[0])] = 1;"), (None, None), "too much shared data"),
        ("#include <vector>\nstd::vector<int&> references;\n", ("k.cu", 2), "reference"),
    ],
)
def test_an_nvcc_break_has_one_cause(build, source, place, words):
    [cause] = build(f"{nvcc_command()} -arch=sm_121 --Werror all-warnings --cubin k.cu", {"k.cu": source})
    assert (cause.file, cause.line) == place
    assert words in cause.message
    assert cause.message in cause.excerpt


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_an_error_in_the_standard_library_is_placed_in_the_project(build, compiler):
    source = "#include <algorithm>\nstruct A {};\nvoid f(A* a) {\n  std::sort(a, a + 2);\n}\n"
    assert places(build(f"{program(compiler)} -c a.cpp", {"a.cpp": source})) == [("a.cpp", 4)]


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_broken_header_is_one_cause_however_many_files_include_it(build, compiler):
    user = '#include "outer.h"\nint f() { return width; }\n'
    files = {"outer.h": '#include "inner.h"\n', "inner.h": "\nsize width;\n", "a.cpp": user, "b.cpp": user}
    [cause] = build(f"{program(compiler)} -c a.cpp b.cpp", files)
    assert (cause.file.removeprefix("./"), cause.line) == ("inner.h", 2)


@pytest.mark.parametrize("flags", ["", "-g", "-g -fuse-ld=lld"])
def test_an_undefined_reference(build, flags):
    source = "int helper(void);\nint main(void) { return helper(); }\n"
    [cause] = build(f"{program('clang-19')} {flags} main.c", {"main.c": source})
    assert "undefined" in cause.message
    assert "helper" in cause.message
    assert cause.file.endswith("main.c")
    assert cause.line == (2 if flags else None)


@pytest.mark.parametrize(("generator", "keep_going"), [("Ninja", "-k 0"), ("Unix Makefiles", "-k")])
def test_a_parallel_cmake_build(build, tmp_path, generator, keep_going):
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_library(p a.c b.c ok.c)\n",
        "a.c": "int width;\nint a(void) { return widht + other; }\n",
        "b.c": "\n\nunknown b;\n",
        "ok.c": "#warning not an error\n",
    }
    cmake = program("cmake")
    causes = build(f"{cmake} -G '{generator}' -B out . && {cmake} --build out -j 3 -- {keep_going}", files)
    assert sorted(places(causes)) == [(f"{tmp_path}/a.c", 2), (f"{tmp_path}/b.c", 3)]
    assert "did you mean" not in str(causes)


def test_cmake_cannot_configure(build):
    lists = "cmake_minimum_required(VERSION 3.18)\nproject(p NONE)\nfind_package(hipblaslt9 REQUIRED)\n"
    [cause] = build(f"{program('cmake')} -G Ninja -B out .", {"CMakeLists.txt": lists})
    assert (cause.file, cause.line) == ("CMakeLists.txt", 3)
    assert "hipblaslt9" in cause.message


def cargo():
    return f"{program('cargo')} build --offline --color always --target-dir target"


def test_rustc_inside_cargo(build):
    source = "fn total() {}\nfn main() {\n    totl();\n    other();\n}\n"
    [cause] = build(cargo(), {"Cargo.toml": CRATE, "src/main.rs": source})
    assert (cause.file, cause.line) == ("src/main.rs", 3)
    assert cause.message.startswith("cannot find function `totl`")
    assert "totl();" in cause.excerpt
    assert "total" not in cause.excerpt


def test_a_link_failure_inside_cargo(build):
    source = 'extern "C" { fn launch(); }\nfn main() { unsafe { launch() } }\n'
    [cause] = build(cargo(), {"Cargo.toml": CRATE, "src/main.rs": source})
    assert "undefined" in cause.message
    assert "launch" in cause.message


def test_a_kernel_compiler_inside_a_build_script(build):
    script = """fn main() {
        std::process::Command::new("sh").arg("compile.sh").status().unwrap();
        panic!("Kernel compilation failed:\\nhipcc --genco failed for k.cu (arch gfx1151)");
    }"""
    files = {"Cargo.toml": CRATE, "src/lib.rs": "", "build.rs": script, "compile.sh": hip()}
    [cause] = build(cargo(), {**files, "k.cu": HIP + kernel("__syncwarp();")})
    assert (cause.file, cause.line, cause.message) == ("k.cu", 3, "use of undeclared identifier '__syncwarp'")


def test_a_build_script_that_panics(build):
    script = 'fn main() { panic!("no kernels for this model"); }'
    [cause] = build(f"RUST_BACKTRACE=1 {cargo()}", {"Cargo.toml": CRATE, "src/lib.rs": "", "build.rs": script})
    assert "no kernels for this model" in cause.message


def test_what_ctest_writes(build, tmp_path):
    lists = """cmake_minimum_required(VERSION 3.21)
        project(p NONE)
        enable_testing()
        add_test(passes true)
        add_test(fails false)
        add_test(never_built ./absent)
        add_test(disabled false)
        add_test(skips false)
        add_test(needs_file true)
        add_test(needs_fixture true)
        set_tests_properties(disabled PROPERTIES DISABLED ON)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 1)
        set_tests_properties(needs_file PROPERTIES REQUIRED_FILES absent)
        set_tests_properties(fails PROPERTIES FIXTURES_SETUP gpu)
        set_tests_properties(needs_fixture PROPERTIES FIXTURES_REQUIRED gpu)
    """
    command = f"{program('cmake')} -G Ninja -B out . && cd out && {program('ctest')} --output-junit junit.xml"
    build(command, {"CMakeLists.txt": lists})
    report = junit.read(tmp_path / "out/junit.xml")
    assert (report.total, report.skipped) == (7, 2)
    assert sorted(report.failed) == ["fails", "needs_file", "needs_fixture", "never_built"]
