"""examples/cmake-llama, gated as its README says, with real CMake, nvcc, HIP clang, sshd and llama-server."""

import shlex
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.rigs import llama
from tests.rigs.lab import Lab, git
from tests.rigs.tools import hip_command, nvcc_command, program, tool

pytestmark = pytest.mark.heavy

EXAMPLE = Path(__file__).parents[2] / "examples/cmake-llama"
# The example gives the model, the address and the port; the rest suits the small model to a CPU.
SMALL_MODEL = (
    "--chat-template-file {} --ctx-size 4096 --threads 1 --flash-attn off --cache-type-k f32 --cache-type-v f32"
)


def install_programs(folder):
    """The names that the example expects on a box's PATH."""
    template = folder / "chat.jinja"
    folder.mkdir()
    template.write_text(llama.WORKING_TEMPLATE)
    server = shlex.quote(str(tool("llama/env/bin/llama-server")))
    programs = {
        "nvcc": nvcc_command(),
        "amdclang++": hip_command(),
        "cmake": shlex.quote(str(program("cmake"))),
        "llama-server": f"{server} {SMALL_MODEL.format(shlex.quote(str(template)))}",
    }
    for name, command in programs.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)


@pytest.fixture
def example(tmp_path):
    install_programs(tmp_path / "bin")
    with Lab(tmp_path / "lab") as lab:
        lab.engine = shutil.copytree(EXAMPLE, tmp_path / "my projét")
        git(lab.engine, "init", "-q", "-b", "main")
        git(lab.engine, "add", ".")
        git(lab.engine, "commit", "-qm", "Start")
        shutil.copytree(EXAMPLE / "jobs", lab.folder / "jobs")
        draw = YAML(typ="safe").load(EXAMPLE / "jobs/bfcl-short.yaml")
        one_per_subset = dict.fromkeys(("non_live_pct", "live_pct", "hallucination_pct"), 0.1)
        lab.job("bfcl-short", **draw | one_per_subset, max_tokens=llama.MAX_TOKENS)
        lab.config = YAML(typ="safe").load(EXAMPLE / "targets.yaml") | {"repo": str(lab.engine)}
        lab.config["profiles"]["llama"]["model"] = str(tool("llama/smollm2.gguf"))
        for target in lab.config["targets"].values():
            target["setup"] += f'\nPATH={shlex.quote(str(tmp_path / "bin"))}:"$PATH"'
            target["gpu"] = {"probe": False}
        lab.over_ssh()
        yield lab


def propose(lab, number, name, old, new):
    lab.pull_request(number, {name: (EXAMPLE / name).read_text().replace(old, new)}, message="Révise « it »")


def test_the_example_passes_and_each_change_does_what_its_readme_says(example):
    assert example.train("doctor", "--json").json["warnings"] == 0
    ran = example.gate("main")
    for name in ("nvidia", "amd"):
        assert len(ran.target(name)["build"]["artifacts"]) == 2
        assert ran.gate(name, "ctest")["metrics"]["tests"] == 3
        assert ran.gate(name, "bfcl-short")["metrics"]["samples"] == 12

    propose(example, 1, "kernels/common/scale.cu", "__float2bfloat16", "__float2bfloat16_rn")
    assert len(example.train("plan", "main+1", "--json").target("amd")["findings"]) == 1
    ran = example.gate("main+1", "--build-only", expect=1)
    assert ran.target("nvidia")["build"]["status"] == "pass"
    error = ran.target("amd")["build"]["diagnostics"][0]
    assert (error["file"], error["line"], error["pr"]) == ("kernels/common/scale.cu", 5, 1)

    propose(example, 2, "kernels/common/int8.h", "127.0f", "128.0f")
    ran = example.gate("main+2", "-t", "amd", expect=1)
    assert ran.gate("amd", "ctest")["failed_tests"] == ["saturates_high", "saturates_low"]

    propose(example, 3, "README.md", "Two kernels", "The kernels")
    ran = example.gate("main+3")
    assert [gate["reused"] for target in ran.json["targets"] for gate in target["gates"]] == [True] * 4
    assert example.strays() == []
