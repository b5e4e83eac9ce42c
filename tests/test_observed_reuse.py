"""`ignore`, `sources`, `objects` and `keep` are claims. A wrong one costs time, and never a verdict."""

from pathlib import Path

import pytest

from tests.rigs.boxes import plain_targets, starts
from tests.rigs.tiny import COPY, DROP, blame, building, land, metrics, scoring

BROKEN_FOR_AMD = "#ifdef amd\n#error not for AMD\n#endif\n"
CMAKE = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\n"
BY_CMAKE = "cmake -S . -B build; cmake --build build"


def test_a_build_that_globs_another_targets_sources_is_built_again(lab):
    build = {"run": 'for file in src/cuda/*.cu; do cc -D$TRAIN_VENDOR -xc -c "$file"; done'}
    amd = {"vendor": "amd", "arch": "gfx1151", "sources": ["src/hip"], "build": build}
    plain_targets(lab, cuda={"sources": ["src/cuda"], "build": build}, hip=amd)
    land(lab, {"src/cuda/a.cu": "", "src/cuda/notes.txt": "", "src/hip/own.h": ""})
    lab.gate("main")
    lab.pull_request(1, {"src/cuda/a.cu": BROKEN_FOR_AMD})
    lab.pull_request(2, {"src/cuda/new.cu": BROKEN_FOR_AMD})
    lab.pull_request(3, {"src/cuda/notes.txt": "Reworded"})
    assert "the build reads src/cuda/a.cu, which has changed" in lab.train("plan", "1").out
    for arguments in (["1"], ["1", "--rerun"], ["2"]):
        assert lab.gate(*arguments, expect=1).json["reason"].startswith("hip does not build")
    for stack in ("main", "3"):
        assert lab.gate(stack).target("hip")["build"]["reused"]


def test_an_ignored_file_that_the_build_reads_or_looks_for_counts(lab):
    looks_for = "if(EXISTS ${CMAKE_SOURCE_DIR}/docs/stop.txt)\nmessage(FATAL_ERROR no)\nendif()\n"
    lists = f"{CMAKE}add_subdirectory(docs)\n{looks_for}"
    building(lab, {"CMakeLists.txt": lists, "docs/CMakeLists.txt": ""}, BY_CMAKE)
    lab.gate("main")
    lab.pull_request(1, {"docs/CMakeLists.txt": "no such command("})
    lab.pull_request(2, {"docs/stop.txt": ""})
    assert [blame(lab, number, expect=1) for number in (1, 2)] == ["stack", "stack"]


def test_an_ignored_file_or_link_that_a_job_reads_counts(lab):
    scoring(lab, run=COPY.replace("m.json", "docs/m.json", 1))
    land(lab, {"docs/good.json": '{"score": 84}', "docs/bad.json": '{"score": 75}', "docs/m.json": Path("good.json")})
    lab.gate("main")
    lab.pull_request(1, {"docs/good.json": '{"score": 80}'})
    lab.pull_request(2, {"docs/m.json": Path("bad.json")})
    lab.pull_request(3, {"docs/news.md": "Harmless"})
    assert [blame(lab, number, expect=1) for number in (1, 2)] == ["stack", "stack"]
    measured = starts(lab, "measured")
    lab.gate("3")
    assert starts(lab, "measured") == measured


def test_equal_objects_do_not_vouch_for_another_artifact(lab):
    build = {"run": "head -1 k/scale.cu >scale.ptx; cat k/host/scale.cu >app", "objects": "*.ptx", "artifacts": "app"}
    scoring(lab, DROP, COPY.replace("m.json", "app", 1), build=build, sources=["k"])
    land(lab, {"k/scale.cu": "kernel\n", "k/host/scale.cu": metrics(score=84)["m.json"]})
    lab.gate("main")
    lab.pull_request(1, {"k/host/scale.cu": metrics(score=75)["m.json"]})
    lab.pull_request(2, {"k/scale.cu": "kernel\n// A comment\n"})
    assert not lab.gate("1", expect=1).gate("box", "box")["reused"]
    assert lab.gate("2").gate("box", "box")["reused_from"]["by"] == "objects"


def test_kept_folders_give_what_a_clean_build_gives(lab):
    def lists(default):
        return f'{CMAKE}option(NEW "" {default})\nadd_library(a a.c)\nif(NEW)\nadd_library(new new.c)\nendif()\n'

    building(lab, {"CMakeLists.txt": lists("OFF"), "a.c": "int a;", "new.c": "not C"}, BY_CMAKE, keep=["build"])
    lab.gate("main")
    lab.pull_request(1, {"CMakeLists.txt": lists("ON"), "a.c": "int a = 1;"})
    lab.pull_request(2, {"a.c": "int a = 2;"})
    assert blame(lab, "1", expect=1) == "stack"
    lab.gate("2")
    (kept,) = lab.folder.glob("boxes/box/checkouts/*-build/build")
    made = (kept / "CMakeCache.txt").stat().st_mtime_ns
    lab.gate("2", "--rerun")
    assert (kept / "CMakeCache.txt").stat().st_mtime_ns > made


def test_findings_leave_out_a_file_that_the_target_does_not_compile(lab):
    plain_targets(lab, box={"vendor": "amd", "arch": "gfx1151", "build": {"run": "cat used.cu"}})
    land(lab, {"used.cu": "", "unused.cu": ""})
    lab.pull_request(1, dict.fromkeys(("used.cu", "unused.cu"), "__global__ void k() { __syncwarp(); }\n"))

    def named(command):
        return {finding["file"] for finding in lab.train(command, "1", "--json").target("box")["findings"]}

    assert [named("plan"), named("gate"), named("plan")] == [{"used.cu", "unused.cu"}, {"used.cu"}, {"used.cu"}]


def test_a_job_that_uses_what_another_left_rests_on_what_that_read(lab):
    plain_targets(lab, box={"gates": [{"job": "a"}, {"job": "b"}]})
    for name in "ab":
        lab.job(name, kind="command", run=f"[ -e cached ] || cp docs/names cached; grep {name} cached")
    land(lab, {"docs/names": "a b"})
    lab.gate("main")
    lab.pull_request(1, {"docs/names": "a"})
    assert blame(lab, "1", expect=1) == "stack"


@pytest.mark.parametrize(
    ("run", "change"),
    [
        ("git ls-files 'docs/*.sh' | xargs -rn1 sh", {"docs/new.sh": "false"}),
        ('for op in add; do test -s "docs/$op.md"; done', {"docs/add.md": None}),
    ],
)
def test_a_file_that_a_job_finds_without_opening_its_folder_counts(lab, run, change):
    scoring(lab, {}, run)
    land(lab, {"docs/add.md": "Adds"})
    lab.gate("main")
    lab.pull_request(1, change)
    assert blame(lab, "1", expect=1) == "stack"


def test_a_new_page_runs_no_workload_for_being_listed_or_named_in_a_comment(lab):
    scoring(lab, run=f"ls; sh notes.sh; {COPY}")
    land(lab, {"notes.sh": "# See NEWS.md"})
    lab.gate("main")
    lab.pull_request(1, {"NEWS.md": "", "docs/images/plot.svg": ""})
    assert lab.gate("1").gate("box", "box")["reused"]


def test_a_kept_program_that_is_not_linked_again_is_not_what_is_tested(lab):
    loosely = "add_dependencies(app k)\ntarget_link_libraries(app -L${CMAKE_BINARY_DIR} -lk)\n"
    lists = f"{CMAKE}add_library(k STATIC k.c)\nadd_executable(app main.c)\n{loosely}"
    scoring(lab, {}, "build/app", build={"run": BY_CMAKE, "keep": ["build"]})
    land(
        lab, {"CMakeLists.txt": lists, "k.c": "int k() { return 0; }", "main.c": "int k(); int main() { return k(); }"}
    )
    lab.gate("main")
    lab.pull_request(1, {"k.c": "int k() { return 1; }"})
    assert blame(lab, "1", expect=1) == "stack"


def test_weights_that_change_under_the_same_name_are_measured_again(lab):
    weights = lab.folder / "weights/m.json"
    weights.parent.mkdir()
    weights.write_text('{"score": 84}')
    scoring(lab, run=f'cp {weights} "$TRAIN_OUT/metrics.json"', needs={"disk": "1MB", "files": str(weights.parent)})
    lab.gate("main")
    weights.write_text('{"score": 75}')
    assert f"{weights.parent} has changed" in lab.gate("main", expect=3).json["reason"]


def test_a_job_that_looks_for_a_file_under_a_name_that_it_puts_together_is_measured_again(lab):
    scoring(lab, run=f'folder=docs; name=$TRAIN_TARGET.off; [ ! -e "$folder/$name" ]; {COPY}')
    lab.gate("main")
    lab.pull_request(1, {"docs/box.off": ""})
    lab.gate("1", expect=1)
