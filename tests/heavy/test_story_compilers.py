"""The reference story over three real sshd servers, with real nvcc and HIP clang. The model is still the stand-in."""

import os
from pathlib import Path

import pytest

from tests.rigs.lab import GOOD, commit
from tests.rigs.tools import hip_command, nvcc_command, program
from tests.test_matrix import use_matrix

pytestmark = pytest.mark.heavy

NO_HEADER = ("rms_norm.cu", 3, "'pdl.cuh' file not found")
NO_CONVERSION = ("embed.cu", 8, "use of undeclared identifier '__float2bfloat16_rn'")


@pytest.fixture
def real(lab):
    for target in lab.config["targets"].values():
        target["env"] |= {"ENGINE_NVCC": nvcc_command(), "ENGINE_HIPCC": hip_command()}
        target["identify"] = f"{nvcc_command() if target['vendor'] == 'nvidia' else hip_command()} --version"
    lab.over_ssh()
    return lab


def built(lab, name, suffix):
    (path,) = (lab.folder / "boxes" / name).glob(f"checkouts/*-build/target/kernels/t0__embed.{suffix}")
    return path.read_bytes()


def test_each_fix_alone_fails_on_amd_alone_and_both_pass(real):
    breaks = {"main": [NO_CONVERSION, NO_HEADER], "main+197": [NO_CONVERSION], "main+204": [NO_HEADER]}
    for stack, expected in breaks.items():
        ran = real.gate(stack, "--build-only", expect=1)
        assert [target["build"]["status"] for target in ran.json["targets"]] == ["pass", "fail", "fail"]
        for name, tree in (("strix", "strix-hip"), ("r9700", "r9700")):
            found = ran.target(name)["build"]["diagnostics"]
            assert sorted((each["file"], each["via"], each["line"], each["message"], each["pr"]) for each in found) == [
                (f"kernels/gb10/common/{file}", f"kernels/{tree}/common/{file}", line, message, None)
                for file, line, message in expected
            ]

    ran = real.gate(GOOD)
    assert [gate["status"] for target in ran.json["targets"] for gate in target["gates"]] == ["pass"] * 5
    # A control may have been the last to use a checkout.
    real.gate(GOOD, "--build-only", "--rerun")
    assert b".target sm_121" in built(real, "sparky", "ptx")
    assert b"amdgcn-amd-amdhsa--gfx1151" in built(real, "strix", "co")
    assert b"amdgcn-amd-amdhsa--gfx1201" in built(real, "r9700", "co")
    assert real.strays() == []


def test_identical_ptx_saves_sparky_its_workloads(real):
    real.gate("main+197", "-t", "sparky")
    ran = real.gate(GOOD)
    assert [gate["reused"] for gate in ran.target("sparky")["gates"]] == [True, True]
    assert (len(real.ledger("build-start", "sparky")), len(real.ledger("benchmark-start", "sparky"))) == (3, 2)
    assert not ran.gate("strix")["reused"]

    assert not real.gate(f"{GOOD}+210", "-t", "sparky", expect=1).gate("sparky")["reused"]


def crate(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{rest}'


# A stand-in with Atlas's layout. Its build script names nothing that would make cargo run it again.
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n',
    "crates/atlas-kernels/Cargo.toml": crate("atlas-kernels"),
    "crates/atlas-kernels/src/lib.rs": "",
    "crates/atlas-kernels/build.rs": """fn main() {
        println!("cargo:rerun-if-changed=build.rs");
        let out = std::env::var("OUT_DIR").unwrap();
        std::fs::copy("../../kernels/gb10/common/embed.cu", out + "/t0__embed.ptx").unwrap();
    }""",
    "crates/spark-server/Cargo.toml": crate(
        "spark-server",
        '[[bin]]\nname = "spark"\npath = "main.rs"\n[dependencies]\natlas-kernels = {path = "../atlas-kernels"}\n',
    ),
    "crates/spark-server/main.rs": "fn main() {}",
}


def test_the_matrix_makes_real_cargo_compile_the_kernels_again(lab):
    home = use_matrix(lab)
    (home / ".cargo/bin/rustc").unlink()
    program("cargo")
    lab.only("sparky")["env"]["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    commit(lab.engine, "main", WORKSPACE, "refs/heads/main")
    lab.pull_request(1, {"kernels/gb10/common/embed.cu": "// changed\n"})
    lab.gate("main", "--build-only")
    ran = lab.gate("main+1", "--build-only")
    (ptx,) = lab.folder.glob("boxes/sparky/checkouts/*-build/target/release/build/atlas-kernels-*/out/*.ptx")
    assert ptx.read_text() == "// changed\n"
    assert ran.target("sparky")["build"]["notes"] == [], "it must not have needed a clean build"
