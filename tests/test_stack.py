"""Stacks, over real git."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import TrainError, UsageError
from orchestrator.source.stack import submodules
from orchestrator.source.stack.compose import author_of, compose
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.spec import parse
from tests.rigs.lab import commit, git, squash

LINES = "".join(f"line {number}\n" for number in range(1, 21))


class Origin:
    def __init__(self, folder):
        self.path = folder / "origin"
        git(folder, "init", "-q", "-b", "main", self.path)
        (self.path / "a.txt").write_text(LINES)
        git(self.path, "add", "-A")
        git(self.path, "commit", "-qm", "Start")
        self.mirror = Mirror(folder / "state", str(self.path))

    def pr(self, number, files, on="main"):
        start = f"refs/pull/{on}/head" if isinstance(on, int) else on
        return commit(self.path, start, files, f"refs/pull/{number}/head")

    def land(self, files):
        return commit(self.path, "main", files, "refs/heads/main")

    def stack(self, name):
        return compose(self.mirror, parse(name, "main"))

    def states(self, name):
        return [(pr.state, pr.note) for pr in self.stack(name).prs]

    def read(self, name, path="a.txt"):
        return self.mirror.repo.text("show", f"{self.stack(name).commit}:{path}") + "\n"


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path)


def edited(**changes):
    return {"a.txt": "".join(f"{changes.get(line.replace(' ', ''), line)}\n" for line in LINES.splitlines())}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("main", "main"),
        ("main+#197+204", "main+197+204"),
        ("197+204", "trunk+197+204"),
        ("#197", "trunk+197"),
        (" main + 197 ", "main+197"),
        ("main+197@9F3C2AB", "main+197@9f3c2ab"),
        ("release/1.2+fix/hip", "release/1.2+fix/hip"),
        ("1234567+8", "1234567+8"),
        ("main+fix/é", "main+fix/é"),
    ],
)
def test_every_form_of_a_name(typed, meant):
    assert str(parse(typed, "trunk")) == meant


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "main+",
        "+197",
        "main+0",
        "main+#x",
        "main+7+7",
        "main+7@xyz",
        "--upload-pack=x",
        "main+a b",
        "main+a..b",
        "a*",
    ],
)
def test_a_bad_name_is_refused(typed):
    with pytest.raises(UsageError):
        parse(typed, "main")


def test_a_stack_holds_64_prs():
    assert len(parse("+".join(map(str, range(1, 65))), "main").parts) == 64
    with pytest.raises(UsageError, match="at most 64"):
        parse("+".join(map(str, range(1, 66))), "main")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text(st.sampled_from("+#@/.-019afmx é\n~"), max_size=14))
def test_a_name_is_refused_or_means_the_same_when_printed(typed):
    try:
        spec = parse(typed, "main")
    except UsageError:
        return
    assert parse(str(spec), "main") == spec


def test_heads_are_merged_and_an_outdated_merge_ref_is_not(origin):
    git(origin.path, "update-ref", "refs/pull/7/merge", origin.pr(7, edited(line1="old")))
    origin.pr(7, edited(line1="new"))
    origin.pr(8, edited(line20="eight"))
    assert origin.read("7+8") == edited(line1="new", line20="eight")["a.txt"]


def test_any_controller_composes_the_same_commit(origin, tmp_path, monkeypatch):
    origin.pr(7, {"b.txt": "7"})
    first = origin.stack("main+7")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Other")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00+09:00")
    assert compose(Mirror(tmp_path / "other", str(origin.path)), parse("main+7", "main")) == first


def test_bases_branches_and_pins(origin):
    start = git(origin.path, "rev-parse", "main")
    git(origin.path, "tag", "-am", "One", "v1")
    commit(origin.path, "main", {"b.txt": "fix"}, "refs/heads/fix/hip")
    old = origin.pr(7, {"c.txt": "old"})
    origin.pr(7, {"c.txt": "new"}, on=7)
    origin.land({"d.txt": "later"})

    assert origin.stack(start[:9]).base == origin.stack("v1").base == start
    assert origin.read("v1+fix/hip", "b.txt") == "fix\n"
    assert origin.read(f"main+7@{old[:7]}", "c.txt") == "old\n"
    stack = origin.stack("main+7+fix/hip")
    origin.pr(7, {"c.txt": "forced"})
    origin.land({"e.txt": "later still"})
    assert origin.stack(stack.pinned_spec).tree == stack.tree


@pytest.mark.parametrize(
    ("name", "said"),
    [("main+99", "no PR #99"), ("mian", "no branch, tag or commit `mian`"), ("7@abcdef1", "not a commit of 7")],
)
def test_what_the_origin_lacks_is_a_usage_error(origin, name, said):
    origin.pr(7, {"b.txt": "7"})
    with pytest.raises(UsageError, match=said):
        origin.stack(name)


def test_stacked_prs_in_either_order_and_after_a_squash(origin):
    origin.pr(7, edited(line5="seven"))
    origin.pr(8, edited(line5="eight"), on=7)
    assert origin.states("7+8") == [("merged", ""), ("merged", "stacked on #7")]
    assert origin.states("8+7") == [("merged", ""), ("already-in", "already in #8")]

    origin.land({"other.txt": "meanwhile"})
    squash(origin.path, 7)
    assert origin.states("7+8") == [("already-in", "already in main"), ("merged", "stacked on #7")]
    assert origin.states("8+7") == [("merged", ""), ("already-in", "already in main")]
    assert origin.read("8") == origin.read("8+7") == edited(line5="eight")["a.txt"]


def test_a_squashed_pr_is_recognised_after_its_lines_changed_again(origin):
    origin.pr(7, edited(line5="draft"))
    origin.pr(7, edited(line5="seven"), on=7)
    origin.pr(8, edited(line5="eight"), on=7)
    origin.pr(9, edited(line5="nine"), on=8)
    squash(origin.path, 7)
    origin.land(edited(line5="eight"))
    assert [state for state, _ in origin.states("7+8+9")] == ["already-in", "already-in", "merged"]
    assert origin.read("9") == edited(line5="nine")["a.txt"]


def test_a_squashed_pr_is_not_added_twice_when_its_lines_have_moved(origin):
    origin.pr(7, edited(line2="line 2\nadded", line10="ten"))
    squash(origin.path, 7)
    origin.land(edited(line10="ten", line19="line 19\nadded"))
    assert origin.states("7") == [("already-in", "already in main")]


@pytest.mark.parametrize(("undone", "message"), [({}, "Tidy up"), ({"line10": "ten"}, "Partly revert #7")])
def test_a_squashed_and_reverted_pr_is_merged_again(origin, undone, message):
    origin.pr(7, edited(line2="two", line10="ten"))
    squash(origin.path, 7)
    commit(origin.path, "main", edited(**undone), "refs/heads/main", message)
    assert origin.read("7") == edited(line2="two", line10="ten")["a.txt"]


def test_the_same_edit_elsewhere_in_a_file_is_not_a_landed_pr(origin):
    twice = "x\nold\ny\n" + LINES + "x\nold\nz\n"
    origin.land({"a.txt": twice})
    origin.pr(7, {"a.txt": twice.replace("old\nz", "new\nz")})
    origin.land({"a.txt": twice.replace("old\ny", "new\ny")})
    origin.land({"a.txt": twice.replace("old\ny", "new\ny").replace("old\nz", "other\nz")})
    assert origin.states("7") == [("conflict", "conflicts with main")]


def test_a_conflict_names_its_files_and_the_other_side(origin):
    origin.pr(6, edited(line12="six"))
    origin.pr(7, edited(line1="seven"))
    origin.pr(8, edited(line1="eight"))
    origin.pr(9, edited(line20="nine"))
    origin.land(edited(line20="main"))
    stack = origin.stack("6+7+8+9")
    assert [(pr.label, pr.note, pr.conflicts) for pr in stack.conflicts] == [
        ("#8", "conflicts with #7", ["a.txt"]),
        ("#9", "conflicts with main", ["a.txt"]),
    ]


def test_a_line_is_traced_to_the_lowest_pr_that_holds_it(origin):
    origin.pr(7, edited(line5="seven"))
    origin.pr(8, edited(line5="seven", line9="eight"), on=7)
    stack = origin.stack("7+8")
    authors = [author_of(origin.mirror.repo, stack, "a.txt", line)[0] for line in (1, 5, 9)]
    assert [author and author.number for author in authors] == [None, 7, 8]


def test_a_gated_head_outlives_its_branch(origin):
    head = origin.pr(7, {"b.txt": "7", "link": Path("b.txt")})
    tree = origin.stack("7").tree
    git(origin.path, "update-ref", "-d", "refs/pull/7/head")
    with pytest.raises(UsageError):
        origin.stack("7")
    origin.mirror.repo.call("gc", "-q", "--prune=now")
    assert origin.stack(f"7@{head[:8]}").tree == tree


def test_a_remote_projects_pr_cannot_name_a_local_repository_as_a_submodule(origin, tmp_path, monkeypatch):
    monkeypatch.delenv("GIT_ALLOW_PROTOCOL", raising=False)
    (tmp_path / "private").mkdir()
    private = Origin(tmp_path / "private")
    secret = private.land({"secret.txt": "x"})
    (origin.path / ".gitmodules").write_text(f'[submodule "s"]\npath = s\nurl = {private.path}\n')
    git(origin.path, "add", "-A")
    git(origin.path, "update-index", "--add", "--cacheinfo", f"160000,{secret},s")
    git(origin.path, "commit", "-qm", "Add a submodule")
    stack = origin.stack("main")

    remote = Mirror(tmp_path / "state", "https://forge.invalid/engine.git")
    with pytest.raises(TrainError, match="not allowed"):
        submodules.gather(remote, stack.commit, remote.origin)
    assert [found.commit for found in submodules.gather(origin.mirror, stack.commit, str(origin.path))] == [secret]
