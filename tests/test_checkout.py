"""The box builds exactly the tree that it was sent, and judges only what that build made."""

import os
from pathlib import Path

import pytest

from orchestrator.runner.box import checkout
from orchestrator.source.stack.model import Submodule
from tests.rigs.boxes import Bench
from tests.rigs.lab import git

# Like make: it goes by times, and knows nothing of headers.
INCREMENTAL = {
    "run": "mkdir -p target; [ target/k.o -nt k.cu ] || cat k.cu k.h >target/k.o; cp target/k.o target/app",
    "artifacts": "target/app",
    "keep": "target",
}


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    made.commit({"k.cu": "kernel ", "k.h": "one"})
    return made


def app(bench):
    return (bench.checkout / "target/app").read_text()


@pytest.mark.parametrize("damage", ["index.lock", "index"])
def test_a_damaged_checkout_is_replaced_by_a_verified_one(bench, damage):
    bench.build(**INCREMENTAL)
    (bench.checkout / ".git" / damage).write_text("left by a crash")
    bench.commit({"k.cu": "newer "})
    assert bench.build(**INCREMENTAL).outcome == "measured"
    assert app(bench) == "newer one"


def test_local_changes_never_reach_a_build(bench):
    bench.commit({".gitignore": "ignored.cu\n"})
    everything = {"run": "mkdir target; cat *.cu >target/app", "artifacts": "target/app"}
    bench.build(**everything)
    for name in ("untracked.cu", "ignored.cu"):
        (bench.checkout / name).write_text("stray ")
    git(bench.checkout, "update-index", "--skip-worktree", "k.cu")
    (bench.checkout / "k.cu").write_text("edited ")
    bench.build(**everything)
    assert app(bench) == "kernel "


def test_links_stay_links_and_bytes_stay_bytes_whatever_the_boxs_git_settings(bench, tmp_path, monkeypatch):
    bench.commit({"amd/k.cu": Path("../k.cu"), "lines.cu": "a\nb\n", ".gitattributes": "lines.cu eol=crlf\n"})
    (tmp_path / ".gitconfig").write_text("[core]\nsymlinks = false\nautocrlf = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    bench.build(run="true")
    assert os.readlink(bench.checkout / "amd/k.cu") == "../k.cu"
    assert (bench.checkout / "lines.cu").read_bytes() == b"a\nb\n"


def test_a_retargeted_link_rebuilds_though_its_new_target_is_old(bench):
    bench.commit({"a.cu": "a ", "b.cu": "b ", "k.cu": Path("a.cu")})
    bench.build(**INCREMENTAL)
    bench.commit({"k.cu": Path("b.cu")})
    assert bench.build(**INCREMENTAL).notes == []
    assert app(bench) == "b one"


def test_a_header_that_the_build_ignores_forces_a_clean_build(bench):
    first = bench.build(**INCREMENTAL)
    bench.commit({"k.h": "two"})
    second = bench.build(**INCREMENTAL)
    assert app(bench) == "kernel two"
    assert "redone clean" in second.notes[0]
    assert first.artifacts != second.artifacts


def test_kept_output_survives_only_a_whole_build_under_the_same_conditions(bench, tmp_path):
    sabotage = tmp_path / "sabotage"
    settings = INCREMENTAL | {"run": f"[ ! -e {sabotage} ] || . {sabotage}; {INCREMENTAL['run']}; echo >>target/builds"}

    def builds_kept(**changes):
        assert bench.build(**settings | changes).outcome == "measured"
        return len((bench.checkout / "target/builds").read_text()) - 1

    assert [builds_kept(), builds_kept()] == [0, 1]
    (bench.checkout / "target/left-by-a-job").touch()
    assert (builds_kept(), (bench.checkout / "target/left-by-a-job").exists()) == (2, False)
    sabotage.write_text("echo torn >target/k.o; kill -9 $$")
    assert bench.build(**settings).outcome == "trouble"
    sabotage.unlink()
    assert (builds_kept(), app(bench)) == (0, "kernel one")
    assert builds_kept(identify="echo cc 2") == 0


def test_output_of_an_earlier_build_is_never_taken(bench):
    settings = {"artifacts": "target/*/app", "keep": "target"}
    bench.build(run="mkdir -p target/old; echo old >target/old/app", **settings)
    assert list(bench.build(run="mkdir -p target/new; echo new >target/new/app", **settings).artifacts) == [
        "target/new/app"
    ]
    idle = bench.build(run="true", **settings)
    assert (idle.outcome, "0 files match target/*/app" in idle.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"objects": "*.co"}, "made no code object"),
        ({"artifacts": [{"glob": "*.o", "count": 3}]}, "2 files match *.o, where 3 must"),
    ],
)
def test_a_green_build_with_objects_missing_fails(bench, settings, reason):
    result = bench.build(run="touch a.o b.o", **settings)
    assert result.outcome == "failed"
    assert reason in result.reason


def test_submodules_are_checked_out_at_their_pinned_commit_and_removed_with_it(bench):
    def pin(commit):
        git(bench.origin, "update-index", "--add", "--cacheinfo", f"160000,{commit},vendor/lib")
        git(bench.origin, "commit", "-qm", "Pin")
        git(bench.origin, "update-ref", "refs/heads/main", "HEAD")
        assert bench.build([Submodule("vendor/lib", commit)], run="touch vendor/lib/made").outcome == "measured"
        return sorted(path.name for path in (bench.checkout / "vendor/lib").glob("[!.]*"))

    old, new = bench.commit({"old.h": ""}), bench.commit({"old.h": None, "new.h": ""})
    assert pin(old) == ["k.cu", "k.h", "made", "old.h"]
    assert pin(new) == ["k.cu", "k.h", "made", "new.h"]
    git(bench.origin, "update-ref", "refs/heads/main", new)
    bench.build(run="true")
    assert not (bench.checkout / "vendor").exists()


def test_two_live_runs_never_share_a_checkout(bench):
    with checkout.claim(bench.workdir, bench.plan().plan, "build") as theirs:
        assert bench.build(**INCREMENTAL).artifacts
        assert not theirs.exists()


def test_ten_runs_leave_a_bounded_box_and_touch_nothing_else(bench):
    theirs = bench.workdir / "runs/notes.txt"
    theirs.parent.mkdir(parents=True)
    theirs.touch()
    uncollected = bench.plan()
    bench.runs.clear()
    cut_short = bench.workdir / "store.git/objects/pack/tmp_pack_upload"
    cut_short.touch()
    for _ in range(10):
        bench.build(run="true")
    assert set(theirs.parent.iterdir()) == {theirs, uncollected.path, *(run.path for run in bench.runs[-4:])}
    assert len(git(bench.workdir / "store.git", "for-each-ref").splitlines()) == 5
    assert not cut_short.exists()
