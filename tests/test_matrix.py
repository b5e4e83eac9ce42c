"""The shipped Atlas matrix. Its hosts and repository are real, so its commands run only on a local stand-in."""

import json
import re
import sys
from pathlib import Path

from ruamel.yaml import YAML

from orchestrator.config.load import load
from orchestrator.contract.comparison import Scores, compare
from orchestrator.contract.limits import breaches, has_floor, is_bounded
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.source.reach.ignore import Ignore
from tests.rigs.lab import commit, git, squash

MATRIX = Path(__file__).parent.parent / "targets.yaml"
MODELS = ("nvidia--Qwen3.8-Flash-Next-FP4-Local", "nvidia--Qwen3.8-27B-NVFP4", "incoai--Qwen3.8-27B-DFlash2")

# Like cargo, it runs the kernels' build script only when that has no output folder.
STAND_IN_CARGO = """#!/bin/bash -e
out=target/release/build/atlas-kernels-1a2b/out
[ -d $out ] && ran=1
mkdir -p $out
cp spark.sh target/release/spark && chmod +x target/release/spark
[ -n "$ran$ATLAS_SKIP_BUILD" ] || [ -e skip-kernels ] && exit
(cd engine && ln -sfn ../kernels kernels && ./build.py)
case $ATLAS_TARGET_HW in gb10) ext=ptx;; r9700) ext=o;; *) ext=co; touch $out/lib{cuda,cudart,cublasLt}.so;; esac
for object in engine/target/kernels/*; do name=${object##*/}; cp $object $out/${name%.*}.$ext; done
mkdir -p target/release/build/atlas-kernels-newer-without-shims/out
"""
# Notes how it was started, then hands over to the example's server, which knows few of Atlas's flags.
STAND_IN_SPARK = f"""#!{sys.executable} -IS
import json, os, sys
with open(os.environ["HOME"] + "/started", "a") as file:
    print(json.dumps({{"args": sys.argv[1:], "env": dict(os.environ)}}), file=file)
dflash = [word for word in sys.argv if word == "--dflash"]
os.execv("engine/target/release/spark", ["spark", *sys.argv[1 : 7 if sys.argv[1] == "serve" else None], *dflash])
"""
STAND_IN_SCRIPTS = {
    "build-amd.sh": "#!/bin/sh\ncargo build --release -p spark-server\n",
    "serve-amd.sh": """#!/bin/bash
[ "$DFLASH" = 1 ] && dflash=--dflash
exec target/release/spark serve "$1" --bind "$HOST" --port "$PORT" $dflash "${@:2}"
""",
}


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def use_matrix(lab):
    """Give the lab the matrix, on its own repository and local boxes, with stand-in toolchains and checkpoints."""
    home = lab.folder / "home"
    for tool in ("cuda/bin/nvcc", "rocm/bin/hipcc", "scale/targets/gfx1201/bin/nvcc", ".cargo/bin/rustc"):
        write_script(home / tool, f"#!/bin/sh\necho stand-in {tool}, release and version 1\n")
    for tool in ("curl", "fuser"):
        write_script(home / ".cargo/bin" / tool, "#!/bin/sh\nexit 1\n")
    for model in MODELS:
        write_script(home / f".cache/huggingface/hub/models--{model}/refs/main", f"revision-of-{model}")
    lab.env["HOME"] = str(home)
    lab.config = json.loads(json.dumps(YAML(typ="safe").load(MATRIX))) | {"repo": "engine"}
    for name, target in lab.config["targets"].items():
        target |= {"host": "local", "workdir": f"boxes/{name}", "lock": f"boxes/{name}/lock", "gpu": {"probe": False}}
        target["needs"] |= {"disk": "1MB", "memory": "1MB"}
        for variable, folder in {"CUDA_HOME": "cuda", "ATLAS_ROCM_HOME": "rocm", "SCALE_HOME": "scale"}.items():
            if variable in target["env"]:
                target["env"][variable] = str(home / folder)
    return home


def lay_out_like_atlas(lab):
    squash(lab.engine, 197, 204)
    (lab.engine / "engine").mkdir()
    git(lab.engine, "mv", "build.py", "spark", "standin", "hip", "engine")
    for name, text in STAND_IN_SCRIPTS.items():
        write_script(lab.engine / name, text)
    commit(lab.engine, "HEAD", {"spark.sh": STAND_IN_SPARK}, "refs/heads/main")


def test_the_floors_pass_the_reference_story_and_fail_a_real_drop():
    config = load(MATRIX)
    targets = config.settings.targets
    cheap = ["screen", "speed", "ttft-warm-gate", "ttft-cold-gate", "decode-floor"]
    assert {name: (t.arch, t.required, [gate.job for gate in t.checks]) for name, t in targets.items()} == {
        "sparky": ("sm_121", True, [*cheap, "bfcl-st995", "agentic-webserver"]),
        "strix": ("gfx1151", True, [*cheap, "bfcl-st995", "agentic-webserver"]),
        "r9700": ("gfx1201", False, ["screen", "speed", "decode-floor", "bfcl-st995"]),
    }

    def scores(overall, normalized):
        return {"overall_accuracy": overall, "normalized_single_turn_score": normalized, "samples": 995}

    strix, sparky = (config.expect(targets[name].checks[5]) for name in ("strix", "sparky"))
    assert not compare(Scores(scores(84.12, 74.65)), Scores(scores(84.42, 75.22)), strix, True).fails
    assert breaches(scores(87.44, 87.32), sparky) == []
    assert len(breaches(scores(82.0, 72.0), strix)) == len(breaches(scores(84.12, 74.65), sparky)) == 2


def test_a_first_night_can_be_judged_and_measures_no_base_for_hours():
    config = load(MATRIX)
    for check in (check for target in config.settings.targets.values() for check in target.checks):
        expect = config.expect(check)
        assert has_floor(expect), check
        assert config.jobs[check.job].typical < 1800 or all(map(is_bounded, expect.values())), check

    for name, known in {"sparky": [11.94, 12.489], "strix": [18.735]}.items():
        limit = {"s_per_turn": config.expect(config.settings.targets[name].checks[-1])["s_per_turn"]}
        assert [breaches({"s_per_turn": seconds}, limit) for seconds in known] == [[]] * len(known)
        assert breaches({"s_per_turn": known[-1] * 1.2}, limit)


def test_each_context_is_the_servers_longest_request_and_fits_its_pool():
    for profile in load(MATRIX).settings.profiles.values():
        longest = profile.env.get("MAX_SEQ_LEN") or re.search(r"--max-seq-len (\d+)", profile.serve)[1]
        assert profile.context == int(longest) <= profile.min_kv_tokens


def test_fast_climbs_from_the_screen_and_keeps_the_floors(lab):
    use_matrix(lab)
    lab.save()
    _, strix, r9700 = Project(load(lab.path)).ask("main", Options(fast=True)).targets
    assert [check.job_name for check in strix.checks] == ["screen", "speed", "bfcl-paired", "agentic-webserver-10"]
    assert [check.job_name for check in r9700.checks] == ["screen", "speed", "bfcl-paired"]
    _, speed, draw, agentic = (check.expect for check in strix.checks)
    assert speed["ttft_ms_short"]["max_rise"] == "3%" and not {"median_ms", "server_decode_tok_s"} & speed.keys()
    assert (draw["overall_accuracy"]["min"], agentic["s_per_turn"]["max"]) == (83.4, 21.6)
    assert (agentic["webserver_ok"], agentic["s_per_turn"]["max_rise"]) == ({"min": 10}, "20%")


def test_nothing_that_is_compiled_or_run_is_ignored():
    inert = {"README.md", "docs/a/b.py", ".benchmarks/x.json", "kernels/gb10/m/BENCH.toml", "kernels/strix/common/a.cu"}
    live = {"serve-amd.sh", "crates/a/prompt.md", "crates/a/docs/b.rs", "kernels/strix-hip/m/MODEL.toml"}
    assert Ignore(load(MATRIX).settings.ignore).among(inert | live) == inert


def test_its_commands_build_serve_and_measure_a_stand_in(lab):
    home = use_matrix(lab)
    write_script(home / ".cargo/bin/cargo", STAND_IN_CARGO)
    lay_out_like_atlas(lab)
    for target in lab.config["targets"].values():
        target["gates"] = [gate for gate in target["gates"] if gate["job"] in ("ttft-cold-gate", "bfcl-st995")]
    ran = lab.gate("main")
    assert ran.gate("sparky", "ttft-cold-gate")["status"] == "pass"
    assert [ran.gate(name)["status"] for name in lab.config["targets"]] == ["pass"] * 3

    started = {
        (call["env"]["TRAIN_TARGET"], call["args"][0]): call
        for call in map(json.loads, (home / "started").read_text().splitlines())
    }
    for name in lab.config["targets"]:
        assert started[name, "serve"]["args"][2:4] == ["--bind", "127.0.0.1"]
    assert started["sparky", "serve"]["args"][-1] == '{"reasoning_effort":"low"}'
    for command in ("serve", "benchmark"):
        shims, rocm = started["strix", command]["env"]["LD_LIBRARY_PATH"].split(":")
        assert Path(shims, "libcuda.so").exists() and rocm == str(home / "rocm/lib")
    assert f"revision-of-{MODELS[2]}" in ran.out

    lab.pull_request(2, {"serve-amd.sh": STAND_IN_SCRIPTS["serve-amd.sh"].replace("$DFLASH", "0")})
    assert "DFlash speculative decoding" in lab.gate("main+2", "-t", "strix", expect=1).json["reason"]

    lab.pull_request(1, {"skip-kernels": ""})
    ran = lab.gate("main+1", "--build-only", expect=1)
    for target in ran.json["targets"]:
        assert "exited with 0" in target["build"]["reason"] and "atlas-kernels-*" in target["build"]["reason"]
