"""Content keys as release 0.1.0 made them. If one changes, users' stored results stop being reused."""

from orchestrator.config.load import load
from orchestrator.contract.plan import Step
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.runner.steps.reuse import objects_key, source_key
from tests.rigs.lab import commit, git

TARGETS = """
repo: engine
ignore: [/docs/]
targets:
  strix:
    host: strix
    vendor: amd
    arch: gfx1151
    env: {JOBS: 3, SKIP: null}
    setup: export A=1
    sources: [kernels/amd]
    build: {run: make, artifacts: [out/app], objects: [out/*.co], keep: [out]}
    gates:
      - {job: own-client, profile: chat}
      - {job: our-client, profile: chat}
      - {job: tests}
      - {job: bits}
profiles:
  chat: {model: m, serve: ./serve, env: {B: 2}, min_kv_tokens: 10, faults: {allow: [x]}}
"""
JOBS = {
    "own-client.yaml": "{kind: atlas, benchmark: bfcl-subset, params: {live_pct: 10}, stall: 30m}",
    "our-client.yaml": "{kind: bfcl, live_pct: 5, expect: {overall_accuracy: {max_drop: 1}}}",
    "tests.yaml": "{kind: command, run: make test, files: [data.txt]}",
    "bits.yaml": "{kind: parity, run: ./bits, cases: {a: 1}}",
    "data.txt": "data",
}
TREE = {"kernels/amd/k.cu": '#include "k.cuh"\n', "kernels/amd/k.cuh": "", "main.c": "", "docs/a.md": ""}

# By job: the series, the key by sources, and the key without kernels.
RELEASED = {
    None: ("0dd06dbdd01ed55e0e635dd7ce970096", "c15ec7bd8274ed8e3ea105ee643c9785", ""),
    "own-client": (
        "6bfcd9ef16211dd6c3bf1635b39735cf",
        "9d82fcfffff3baaa5424111ac18cfd0d",
        "2f1ef3cdad3e7a6108c94d0f4b332c74",
    ),
    # Not the release's: its client sent other requests, so its results must not be reused.
    "our-client": (
        "053d132b14fdb881f2cc78ab9436a5ff",
        "f2620eac4bc69e4dce5b467519e7ea03",
        "fa227c977a1e9acb9d8ad9238f2297ad",
    ),
    "tests": (
        "23423b046a3ca1da39a8faff80e13ef0",
        "1b1672df0bf7170a03a8320bd7c1f6dd",
        "e3fb958329ead5831f8e2d6a7168ea9c",
    ),
    "bits": (
        "680651a07bbc677911735a1a38c74f19",
        "be5b233cd03ecbe0e37b8cee0e02979b",
        "d9838d3430d02177967a3d666e6767e5",
    ),
}


def test_the_controllers_keys(tmp_path):
    (tmp_path / "jobs").mkdir()
    for name, text in JOBS.items():
        (tmp_path / "jobs" / name).write_text(text)
    (tmp_path / "targets.yaml").write_text(TARGETS)
    git(tmp_path, "init", "-q", "-b", "main", "engine")
    git(tmp_path / "engine", "commit", "-q", "--allow-empty", "-m", "Start")
    commit(tmp_path / "engine", "main", TREE, "refs/heads/main")

    project = Project(load(tmp_path / "targets.yaml"))
    request = project.ask("main", Options())
    planner, tree, (target,) = project.planner, request.stack.tree, request.targets
    keys = {
        step.job_name: (step.series, planner.source_key(step, tree), planner.kernel_free_key(step, tree))
        for step in (target.build, *target.checks)
    }
    assert keys == RELEASED


def test_the_boxs_keys():
    step, identity = Step("gate", source_key="s", kernel_free_key="k"), {"toolchain": "cc 1"}
    assert source_key(step, identity) == "7ad781156aafcea90eefd0c67fcdc2b2"
    assert (
        objects_key(step, identity, {"out/k.co": "1"}, {"k.cu": "a", "other.cu": "b"})
        == "bed84382e80a1583ba67e0ff1e616660"
    )
