"""Logs written by hand in the tools' shapes. tests/heavy/test_real_diagnostics.py runs the tools themselves."""

import itertools
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.source.diagnostics import Diagnostic, first_causes

CASCADE = """\
k/rope.cu:8:12: error: use of undeclared identifier '__uint2bfloat16_rn'; did you mean '__float22bfloat162_rn'?
    8 |   y[0] = __uint2bfloat16_rn(n);
      |          ^~~~~~~~~~~~~~~~~~
      |          __float22bfloat162_rn
/opt/rocm/include/hip/amd_detail/amd_hip_bf16.h:500:4: note: '__float22bfloat162_rn' declared here
k/rope.cu:8:30: error: no viable conversion from 'unsigned int' to 'float2'
    8 |   y[0] = __uint2bfloat16_rn(n);
      |                             ^
2 errors generated when compiling for gfx1151.
"""
CAUSE = Diagnostic(
    "k/rope.cu",
    8,
    "use of undeclared identifier '__uint2bfloat16_rn'",
    """\
k/rope.cu:8:12: error: use of undeclared identifier '__uint2bfloat16_rn'
    8 |   y[0] = __uint2bfloat16_rn(n);
      |          ^~~~~~~~~~~~~~~~~~
2 errors generated when compiling for gfx1151.""",
)


def causes(log, **options):
    return first_causes(log.splitlines(keepends=True), **options)


def summary(log):
    return [(cause.file, cause.line, cause.message) for cause in causes(log)]


@pytest.mark.parametrize(
    "dress",
    [
        "{}\n",
        "  {}\r\n",
        "\x1b[1m\x1b[0;1;31m{}\x1b[0m\x1b[K",
        "Building [==>  ] 3/9\r{}",
        "cargo:warning={}",
        "warning: engine-kernels@0.1.0: {}",
    ],
)
def test_the_first_cause_without_the_cascade_or_the_suggestion(dress):
    assert first_causes(map(dress.format, CASCADE.splitlines())) == [CAUSE]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ('my k/a.cu(3): error: identifier "x" is undefined', ("my k/a.cu", 3, 'identifier "x" is undefined')),
        ("a.cu(3): error #177-D: never referenced", ("a.cu", 3, "never referenced")),
        ("a.c:2:1: error: ‘x’ undeclared; did you mean ‘y’?", ("a.c", 2, "‘x’ undeclared")),
        ("ptxas /tmp/tmpxft_01-6_a.ptx, line 25; error   : Unknown modifier", (None, None, "Unknown modifier")),
        ("ptxas k/a.ptx, line 25; fatal   : Parsing error", ("k/a.ptx", 25, "Parsing error")),
        ("nvlink error   : Undefined reference to 'f'", (None, None, "Undefined reference to 'f'")),
        ("nvcc fatal   : Unsupported gpu architecture", (None, None, "Unsupported gpu architecture")),
        ("/usr/bin/ld: cannot find -lcuda\ncollect2: error: ld returned 1", (None, None, "cannot find -lcuda")),
        ("/usr/bin/ld: a.c:(.text+0x5): undefined reference to `f'", ("a.c", None, "undefined reference to `f'")),
        ("ld.lld: error: undefined symbol: f\n>>> referenced by a.c:2 (s/a.c:2)", ("s/a.c", 2, "undefined symbol: f")),
        (
            "error[E0308]: mismatched types\n --> src/a.rs:4:9\nerror: aborting due to",
            ("src/a.rs", 4, "mismatched types"),
        ),
        ("CMake Error at k/CMakeLists.txt:7 (message):\n  No HIP.\n\n  More.", ("k/CMakeLists.txt", 7, "No HIP.")),
        ("error: couldn't allocate output register", (None, None, "couldn't allocate output register")),
        (
            "error: <unknown>:0:0: local memory (81920) exceeds limit (65536) in function '_Z7prefillPf'",
            (None, None, "local memory (81920) exceeds limit (65536) in function '_Z7prefillPf'"),
        ),
    ],
)
def test_each_tools_form(log, expected):
    assert summary(log) == [expected]


def test_interleaved_compilers_keep_their_own_lines():
    a, b = causes(
        """\
In file included from a.cu:1:
/opt/rocm/include/hip/amd_detail/amd_warp_sync_functions.h:270:3: error: static assertion failed: 64-bit mask
b.cu:4:1: error: unknown type name 'nv_bfloat16'
  270 |   static_assert(
a.cu:9:7: note: in instantiation of function template specialization '__shfl_xor_sync<unsigned, float>' requested here
    4 | nv_bfloat16 x;
      | ^
    9 |   v = __shfl_xor_sync(~0u, v, 1);
"""
    )
    assert [(a.file, a.line), (b.file, b.line)] == [("a.cu", 9), ("b.cu", 4)]
    assert a.excerpt.endswith("v = __shfl_xor_sync(~0u, v, 1);")
    assert b.excerpt.splitlines()[1:] == ["    4 | nv_bfloat16 x;", "      | ^"]


def test_a_vendor_error_with_no_note_goes_to_the_innermost_include_and_takes_no_warnings_note():
    log = """\
In file included from a.cu:1:
In file included from k/blas.h:6:
In file included from /opt/rocm/include/hipblas/hipblas.h:20:
/opt/rocm/include/hipblas/types.h:3:1: error: unknown type name 'hipblasDatatype_t'
/opt/rocm/include/hipblas/types.h:9:1: error: expected ';'
a.cu:30:2: warning: unused variable 'x'
a.cu:12:2: note: expanded from macro 'X'
"""
    assert summary(log) == [("k/blas.h", 6, "unknown type name 'hipblasDatatype_t'")]


def failed(*files):
    listing = "".join(f"  hipcc --genco failed for {file} (arch gfx1151)\n" for file in files)
    return f"  thread 'main' panicked at build.rs:9:5:\n  Kernel compilation failed:\n{listing}"


def test_a_build_scripts_list_adds_only_the_sources_that_no_error_explains():
    assert summary(CASCADE + failed("k/rope.cu", "k/mute.cu")) == [
        ("k/rope.cu", 8, CAUSE.message),
        ("k/mute.cu", None, "hipcc --genco failed for k/mute.cu (arch gfx1151)"),
    ]


def test_a_build_scripts_list_gives_a_backend_failure_its_file():
    log = "fatal error: error in backend: Cannot select: wmma\nclang: error: clang frontend command failed\n"
    assert summary(log + failed("k/mma.cu")) == [("k/mma.cu", None, "error in backend: Cannot select: wmma")]


@pytest.mark.parametrize(
    "trouble",
    [
        "clang-19: error: cannot find ROCm device library",
        "clang++: error: unable to execute command: Killed",
        "fatal error: error in backend: IO failure on output stream: No space left on device",
        "LLVM ERROR: out of memory",
    ],
)
def test_the_boxs_trouble_is_pinned_on_no_source(trouble):
    [cause] = causes(f"{trouble}\n{failed('k/a.cu')}")
    assert (cause.file, cause.excerpt) == (None, trouble)


def test_one_kernel_copied_for_several_models_is_one_cause():
    log = "".join(f"out/hip_mirror/{folder}/a.cu:2:1: error: broken\n" for folder in ("0a1b", "2c3d"))
    assert summary(log + failed("out/hip_mirror/2c3d/a.cu")) == [("out/hip_mirror/0a1b/a.cu", 2, "broken")]


@pytest.mark.parametrize(
    "trouble",
    [
        "WARNING Failed to import from _C: undefined symbol: _Z28silu_and_mul_per_block_quant",
        "./build.sh: line 3: hipcc: command not found",
        "make: *** No rule to make target 'a.cu', needed by 'a.o'.  Stop.",
        "KeyError: 'gfx1201'",
    ],
)
def test_an_unrecognised_failure_is_shown_with_its_surroundings(trouble):
    noise = "Compiling thiserror with -Werror\n" * 50
    [cause] = causes(f"{noise}before\n{trouble}\nafter\n{noise}make: *** [Makefile:2: all] Error 1\n")
    assert (cause.file, cause.message) == (None, trouble)
    assert f"before\n{trouble}\nafter" in cause.excerpt
    assert len(cause.excerpt.splitlines()) == 20


def test_a_log_with_no_sign_of_trouble_gives_its_end():
    [cause] = first_causes(f"step {number}" for number in range(100))
    assert (cause.message, cause.excerpt.splitlines()) == ("step 99", [f"step {number}" for number in range(80, 100)])
    assert summary("") == [(None, None, "the build failed and printed nothing")]


def test_a_flood_of_errors_and_giant_lines_is_not_held():
    flood = (f"a.cu:{number}:1: error: {'x' * 900}" for number in range(1, 5000))
    giants = ("b.cu:1:1: error: " + filler * 200_000 for filler in "x :(")
    tracemalloc.start()
    found = first_causes(itertools.chain(flood, giants))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [(cause.file, cause.line) for cause in found] == [("a.cu", 1), ("b.cu", 1)]
    assert peak < 2_000_000
    assert "and at least 999 more errors:" in found[0].excerpt


def further(log, **options):
    return causes(log, **options)[0].excerpt.partition("\n\n")[2].splitlines()


def missing(line, name, file="k/quant.cu"):
    return f"{file}:{line}:5: error: use of undeclared identifier '{name}'\n"


def test_further_errors_are_counted_once_and_each_distinct_one_is_shown():
    log = "".join(missing(line + 1, f"__op{line % 12}") for line in range(19))
    head, *listed = further(log + "19 errors generated when compiling for gfx1151.\n" + log)
    assert (head, len(listed)) == ("and 18 more errors:", 12)
    assert listed[0] == "  k/quant.cu:2: use of undeclared identifier '__op1' (2 times)"
    assert listed[10] == "  k/quant.cu:12: use of undeclared identifier '__op11'"


def test_a_second_missing_name_on_a_line_is_no_cascade():
    assert further(CASCADE + missing(8, "__hfma2", "k/rope.cu")) == [
        "and 1 more error:",
        "  k/rope.cu:8: use of undeclared identifier '__hfma2'",
    ]


def test_the_errors_of_more_files_and_stages_than_are_shown_are_counted():
    log = "ld.lld: error: undefined symbol: f\n" + "".join(missing(1, f"__op{n}", f"{n}.cu") for n in range(25))
    head, *listed, rest = further(log)
    assert (head, len(listed), rest.split()[:2]) == ("and 21 more errors:", 15, ["and", "6"])


def test_the_comment_shows_the_further_errors(lab):
    lab.only("strix", jobs=[])["build"]["run"] = "if test -e errors; then cat errors; exit 1; fi"
    lab.pull_request(300, {"errors": "".join(missing(line + 1, f"__op{line % 12}") for line in range(19))})
    out = lab.train("gate", "300", expect=1).out
    assert "and 18 more errors:" in out
    assert [name for name in range(12) if f"'__op{name}'" not in out] == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.permutations([0] * 4 + [1] * 4 + [2] * 4), st.integers(1, 4))
def test_any_interleaving_gives_each_files_first_error(turns, limit):
    logs = [
        iter([f"{n}.cu:{n + 1}:1: error: first", f" {n + 1} | code {n}", "   | ^", f"{n}.cu:9:1: error: second"])
        for n in range(3)
    ]
    found = first_causes((next(logs[turn]) for turn in turns), limit)
    expected = [[f"{n}.cu:{n + 1}:1: error: first", f" {n + 1} | code {n}"] for n in dict.fromkeys(turns)]
    assert [cause.excerpt.splitlines()[:2] for cause in found] == expected[:limit]


PIECES = [
    *CASCADE.splitlines(),
    *["error: ", "CMake Error", ":", "  ", "--> a.rs:1:1", ">>> ", "^", "|", "\r", "\x1b[", "did you mean", "a.cu(1)"],
    *["In file included from a.cu:1:", "/usr/include/a.h:1:1: ", "note: ", "warning: ", "nvcc failed for a.cu"],
]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=3).map("".join), max_size=40))
def test_any_log_gives_a_few_clean_causes(lines):
    found = first_causes(lines, limit=3)
    assert 1 <= len(found) <= 3
    for cause in found:
        assert cause.message
        assert cause.excerpt.partition("\n\n")[0].count("\n") < 20
        assert cause.excerpt.count("\n") < 40
        assert not any(noise in cause.message + cause.excerpt for noise in ("\x1b", "\r", "did you mean"))
