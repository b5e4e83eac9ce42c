import pytest

from orchestrator.source.reach import Scope, blobs
from tests.trees import GB10, STRIX, SUBMODULE, Link, bare_repo, survey_of, write_tree

NV, AMD = "kernels/gb10/common", "kernels/strix-hip/common"
ENGINE = {
    "README.md": "hello",
    "docs/table.inc": "1, 2",
    "crates/kernels/build.rs": 'fn main() { emit("include_str!(concat!(dir, name))"); } // include!(later)',
    "crates/kernels/src/lib.rs": 'include!(concat!(env!("OUT_DIR"), "/kernels.rs"));',
    "crates/kernels/compat/cuda_bf16.h": "#include <hip/hip_bf16.h>",
    "scripts/plot.py": "# include everything\n",
    f"{NV}/embed.cu": '#include <cuda_bf16.h>\n#include "paged.cuh"\n#include "pdl.cuh"\n',
    f"{NV}/paged.cuh": "// NVIDIA's",
    f"{NV}/pdl.cuh": "// shared",
    f"{NV}/gemm.cu": '#include "paged.cuh"',
    f"{AMD}/embed.cu": Link("../../gb10/common/embed.cu"),
    f"{AMD}/pdl.cuh": Link("../../gb10/common/pdl.cuh"),
    f"{AMD}/paged.cuh": "// AMD's",
    f"{AMD}/wmma.cu": '#include "paged.cuh"',
}


@pytest.fixture
def repo(tmp_path):
    return bare_repo(tmp_path)


@pytest.fixture
def view(repo):
    def of(changes=None, target="strix", **settings):
        return survey_of(repo, **settings).view(write_tree(repo, ENGINE | (changes or {})), target)

    return of


def test_each_target_sees_its_own_sources_common_code_and_what_it_links(view):
    strix, sparky = view(), view(target="sparky")
    assert [path for path in ENGINE if not strix.sees(path)] == [
        "README.md",
        "docs/table.inc",
        f"{NV}/paged.cuh",  # the header beside the link wins
        f"{NV}/gemm.cu",
    ]
    assert not any(sparky.sees(path) for path in ENGINE if path.startswith(AMD))
    assert strix.carrier(f"{NV}/embed.cu") == f"{AMD}/embed.cu"
    assert strix.carrier(f"{NV}/pdl.cuh") == f"{AMD}/pdl.cuh"
    assert strix.carrier(f"{AMD}/wmma.cu") is None
    assert strix.doubts == sparky.doubts == strix.missing_sources == []


@pytest.mark.parametrize(
    ("path", "reached"),
    [
        (f"{AMD}/wmma.cu", {"strix"}),
        (f"{AMD}/paged.cuh", {"strix"}),
        (f"{NV}/gemm.cu", {"sparky"}),
        (f"{NV}/new.cu", {"sparky"}),
        (f"{NV}/pdl.cuh", {"sparky", "strix"}),
        ("Cargo.toml", {"sparky", "strix"}),
        ("README.md", set()),
    ],
)
def test_a_change_moves_the_digest_of_the_targets_it_reaches(view, path, reached):
    for target in ("sparky", "strix"):
        assert (view({path: "// new"}, target).digest != view(None, target).digest) == (target in reached)
        assert view(None, target).sees(path) == (target in reached)


@pytest.mark.parametrize(
    "files",
    [
        {f"{AMD}/a.cu": Link("../b/a.cu"), "kernels/strix-hip/b/a.cu": Link("../../gb10/common/gemm.cu")},
        {"kernels/strix-hip/all": Link("../gb10")},
        {"kernels/strix-hip/root": Link("../..")},
        {f"{AMD}/a.cu": '#include "../../gb10/common/gemm.cu"'},
        {f"{AMD}/a.cu": "#include <common/gemm.cu>"},
        {f"{AMD}/a.cu": '#include "../gb10/./common//gemm.cu"'},
        {f"{AMD}/a.cu": '#include "/src/engine/gemm.cu"'},
        {f"{AMD}/a.cu": '\ufeff/* x */ # /* y */ inc\\\r\nlude"gemm.cu"\r\n'},
        {f"{AMD}/a.cu": '#if __has_include("gemm.cu")\n#endif'},
        {f"{AMD}/a.cu": '#include_next "gemm.cu"', f"{AMD}/gemm.cu": ""},
        {f"{AMD}/a.cu": '#include "Dense"', "docs/Dense": "#include <gemm.cu>"},
        {f"{AMD}/a.cu": "#include <alias/gemm.cu>", "kernels/gb10/alias": Link("common")},
        {"src/jit.rs": 'const K: &str = include_str!(\n"../kernels/gb10/common/gemm.cu");'},
        {"src/jit.rs": 'let q = \'"\'; include_bytes!(r#"../kernels/gb10/common/gemm.cu"#);'},
        {"src/jit.rs": 'include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../gb10/common/gemm.cu"))'},
        {"src/jit.py": 'SOURCE = "#include \\"gemm.cu\\"\\n"'},
    ],
)
def test_ways_to_reach_another_targets_file(view, files):
    strix = view(files)
    assert strix.sees(f"{NV}/gemm.cu")
    assert strix.carrier(f"{NV}/gemm.cu") in files
    assert strix.doubts == []


def test_an_ignored_file_is_seen_once_included(view):
    files = {f"{AMD}/wmma.cu": '#include "table.inc"', "src/main.rs": 'include_str!("../README.md")'}
    assert view(files).sees("docs/table.inc")
    assert not view(files, "sparky").sees("docs/table.inc")
    assert view(files, "sparky").sees("README.md")
    assert view(ignore=["*.md", "!README.md"]).sees("README.md")


@pytest.mark.parametrize(
    ("path", "content", "why"),
    [
        (f"{AMD}/a.cu", "#include KERNEL_FILE", "computed include (KERNEL_FILE)"),
        ("src/a.rs", 'include_str!(concat!("../kernels/", $name))', "computed include_str!"),
        (f"{AMD}/a.cu", Link("/opt/kernels/a.cu"), "leaves the repository"),
        (f"{AMD}/a.cu", Link("../../../../a.cu"), "leaves the repository"),
        ("vendor/cutlass", SUBMODULE, "submodule"),
        (f"{AMD}/a.cu", "x" * 2000, "MiB"),
    ],
)
def test_a_doubt_is_named_and_means_reached(view, monkeypatch, path, content, why):
    monkeypatch.setattr(blobs, "MAX_BLOB_BYTES", 1000)
    strix = view({path: content})
    [doubt] = strix.doubts
    assert doubt.startswith(path)
    assert why in doubt
    assert strix.sees(f"{NV}/gemm.cu")
    assert strix.carrier(f"{NV}/gemm.cu") == path
    assert not strix.sees("README.md")
    assert strix.digest_without_kernels == strix.digest


def test_a_doubt_in_another_targets_sources_is_not_ours(view):
    assert view({f"{NV}/gemm.cu": "#include KERNEL_FILE"}).doubts == []


def test_sources_that_are_absent_missing_nested_or_behind_a_link(view):
    everything = view(scopes=[GB10, Scope("strix", "amd", "gfx1151")])
    assert [path for path in ENGINE if not everything.sees(path)] == ["README.md", "docs/table.inc"]
    assert view(scopes=[GB10, Scope("strix", "amd", "gfx1151", ("kernels/r9700",))]).missing_sources == [
        "kernels/r9700"
    ]
    assert view(scopes=[Scope("sparky", "nvidia", "sm_121", ("kernels",)), STRIX]).sees(f"{AMD}/wmma.cu")
    behind = view({"hw": Link("kernels/gb10")}, scopes=[GB10, Scope("strix", "amd", "gfx1151", ("hw/common",))])
    assert list(behind.kernel_units) == ["hw/common/embed.cu", "hw/common/gemm.cu"]


def test_odd_names_and_link_loops(view):
    files = {
        **{f"{NV}/{byte}.cuh": "" for byte in "\udcff\udcfe"},
        f"{NV}/größe\n.cu": "",
        f"{AMD}/ü.cu": Link("../../gb10/common/größe\n.cu"),
        f"{AMD}/\udcff.cu": b'#include "\xff.cuh"\0',
        f"{AMD}/a.cu": Link("b.cu"),
        f"{AMD}/b.cu": Link("a.cu"),
        f"{AMD}/self": Link("."),
    }
    strix = view(files)
    assert strix.sees(f"{NV}/größe\n.cu")
    assert strix.sees(f"{NV}/\ufffd.cuh")
    assert view(files | {f"{NV}/\udcff.cuh": "1"}).digest != strix.digest
    assert view(files | {f"{NV}/\udcfe.cuh": "1"}).digest == strix.digest
    assert f"{AMD}/\\xff.cu" in strix.kernel_units


def moved(before, after):
    units = {name for name, _ in before.kernel_units.items() ^ after.kernel_units.items()}
    return units | ({"rest"} if before.digest_without_kernels != after.digest_without_kernels else set())


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        ({}, {f"{NV}/pdl.cuh": "// new"}, {f"{AMD}/embed.cu"}),
        ({}, {f"{AMD}/pdl.cuh": None}, {f"{AMD}/embed.cu"}),
        ({}, {f"{AMD}/paged.cuh": "// new"}, {f"{AMD}/embed.cu", f"{AMD}/wmma.cu"}),
        ({}, {f"{AMD}/KERNEL.toml": "flags = []"}, {"rest"}),
        ({}, {"crates/kernels/compat/cuda_bf16.h": ""}, {f"{AMD}/embed.cu", "rest"}),
        ({"src/host.cpp": "#include <pdl.cuh>"}, {f"{NV}/pdl.cuh": "// new"}, {f"{AMD}/embed.cu", "rest"}),
        ({f"{AMD}/host.cpp": '#include "pdl.cuh"'}, {f"{NV}/pdl.cuh": "// new"}, {f"{AMD}/embed.cu", "rest"}),
        ({"jit.rs": f'include_str!("{AMD}/wmma.cu")'}, {f"{AMD}/wmma.cu": ""}, {f"{AMD}/wmma.cu", "rest"}),
        ({f"{AMD}/wmma.cu": "#include <x.cuh>", "lib/x.cuh": ""}, {"lib/x.cuh": "1"}, {f"{AMD}/wmma.cu"}),
        ({"kernels/strix-hip/d": Link("../gb10/common")}, {f"{NV}/gemm.cu": ""}, {"kernels/strix-hip/d/gemm.cu"}),
    ],
)
def test_kernels_are_keyed_apart_from_the_rest(view, before, change, expected):
    assert moved(view(before), view(before | change)) == expected


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (f"{AMD}/embed.cu", (f"{NV}/embed.cu", f"{AMD}/embed.cu")),
        (f"../../{AMD}/embed.cu", (f"{NV}/embed.cu", f"{AMD}/embed.cu")),
        (f"/box/w/crates/kernels/../../{AMD}/pdl.cuh", (f"{NV}/pdl.cuh", f"{AMD}/pdl.cuh")),
        (f"/box/w/{NV}/embed.cu", (f"{NV}/embed.cu", f"{AMD}/embed.cu")),
        ("/box/w/out/hip_mirror/0123456789ab/embed.cu", (f"{NV}/embed.cu", f"{AMD}/embed.cu")),
        ("out/hip_mirror/0123456789ab/paged.cuh", (f"{AMD}/paged.cuh", None)),
        ("out/hip_mirror/0123456789ab/twice.cu", None),
        ("src/lib.rs", ("crates/kernels/src/lib.rs", None)),
        ("./wmma.cu", (f"{AMD}/wmma.cu", None)),
        ("/usr/local/cuda/include/cuda_bf16.h", None),
        ("", None),
    ],
)
def test_locating_what_a_compiler_printed(view, reported, expected):
    assert view({f"{AMD}/twice.cu": "1", "kernels/strix-hip/m/twice.cu": "2"}).locate(reported) == expected


def test_a_damaged_cache_is_not_believed(repo, view):
    files = {f"src/{number}.c": f'#include "{number}.h"' for number in range(300)} | {"a.c": "#include <gemm.cu>"}
    cold = view(files).digest
    cache = repo.path / "train-cache" / "includes"
    assert view(files).digest == cold
    cache.write_bytes(cache.read_bytes().replace(b"gemm.cu", b"gone.cu"))
    assert view(files).digest == cold
