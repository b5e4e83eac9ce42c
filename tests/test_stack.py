"""Stacks, over real git."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.commands.setup.examine_project import fetch_base
from orchestrator.config.load import load
from orchestrator.errors import TrainError, UsageError
from orchestrator.gating.project import Project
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


def restack_asked(origin, name):
    pr = origin.stack(name).prs[-1]
    assert (pr.state, pr.note.partition(",")[0]) == ("conflict", "needs a restack on main")
    return pr.conflicts


@pytest.mark.parametrize("besides", [{}, {"other.txt": "eight"}])
@pytest.mark.parametrize(
    ("lower", "upper", "file"),
    [
        ({"b.txt": "new\n"}, {"b.txt": None}, "b.txt"),
        ({"b.txt": "new\n"}, {"b.txt": None, "renamed.txt": "new\n"}, "b.txt"),
        ({"a.txt": None}, {"a.txt": LINES}, "a.txt"),
        (edited(line2="two", line10="ten"), edited(line10="ten"), "a.txt"),
    ],
)
def test_a_pr_that_undoes_part_of_a_squashed_one_needs_a_restack(origin, lower, upper, file, besides):
    origin.pr(7, lower)
    origin.pr(8, upper | besides, on=7)
    origin.pr(9, {"nine.txt": "nine"})
    assert not origin.stack("7+8").conflicts
    squash(origin.path, 7)
    origin.land({"later.txt": "later"})
    assert restack_asked(origin, "8") == restack_asked(origin, "7+9+8") == [file]

    origin.pr(8, upper | besides)
    assert origin.states("8") == [("merged", "")]


@pytest.mark.parametrize("review", [{"c.txt": "asked for"}, {"b.txt": LINES + "asked for\n"}])
def test_a_lower_pr_that_grew_before_its_squash_is_still_recognised(origin, review):
    origin.pr(7, {"b.txt": LINES})
    origin.pr(8, {"b.txt": None, "other.txt": "eight"}, on=7)
    origin.pr(7, review, on=7)
    squash(origin.path, 7)
    assert restack_asked(origin, "8") == ["b.txt"]


def test_a_loss_is_found_after_a_rebase_merge_and_past_a_merge_of_the_base(origin):
    origin.pr(7, {"b.txt": "b\n"})
    origin.pr(7, {"c.txt": "c\n"}, on=7)
    origin.land({"meanwhile.txt": "main"})
    origin.pr(8, {"b.txt": None, "c.txt": None}, on=7)
    git(origin.path, "merge", "-q", "--no-edit", "main")
    git(origin.path, "update-ref", "refs/pull/8/head", "HEAD")
    origin.land({"b.txt": "b\n"})
    origin.land({"c.txt": "c\n"})
    assert restack_asked(origin, "8") == ["b.txt", "c.txt"]


def test_a_lower_pr_that_was_rebased_is_named(origin):
    origin.pr(7, {"b.txt": "new\n"})
    origin.pr(8, {"b.txt": None, "other.txt": "eight"}, on=7)
    origin.land({"later.txt": "later"})
    origin.pr(6, {"six.txt": "six"})
    origin.pr(7, {"b.txt": "new\n"})
    assert origin.stack("6+7+8").prs[-1].note.startswith("needs a restack on #7,")


@pytest.mark.parametrize(
    ("first", "second", "landed"),
    [
        (edited(line5="mine"), edited(line9="nine"), edited(line5="theirs")),
        ({"b.txt": "head\nmine\n"}, {"b.txt": None, "c.txt": "head\nmine\n"}, {"b.txt": "head\ntheirs\n"}),
        ({"b.txt": "split\n", "c.txt": "own\n"}, {"b.txt": None}, {"b.txt": "split\n"}),
        (edited(line5="five"), edited(line5="five", line9="nine"), edited(line5="five")),
    ],
)
def test_a_pr_that_only_got_out_of_the_bases_way_needs_no_restack(origin, first, second, landed):
    origin.pr(7, first)
    origin.pr(7, second, on=7)
    origin.land(landed)
    assert origin.states("7") == [("merged", "")]


def test_what_the_base_took_and_undid_does_not_come_back_unsaid(origin):
    origin.pr(7, edited(line2="two", line10="ten"))
    origin.pr(8, {"other.txt": "eight"}, on=7)
    squash(origin.path, 7)
    assert origin.states("8") == [("merged", "")]
    origin.land(edited(line10="ten"))
    [(state, note)] = origin.states("8")
    assert (state, note.partition(" that main took")[0]) == ("merged", "brings back changes to a.txt")


def shallow_clone(origin, folder, depth):
    git(folder, "clone", "-q", "--mirror", f"--depth={depth}", "--no-single-branch", f"file://{origin.path}", "clone")
    return folder / "clone"


@pytest.mark.parametrize("name", ["7", "8+7"])
def test_a_shallow_clone_is_refused_until_it_is_deepened(origin, tmp_path, name):
    origin.pr(7, edited(line1="seven"))
    for number in range(3):
        origin.land(edited(line20=f"main {number}"))
    origin.pr(8, {"b.txt": "eight"})
    clone = shallow_clone(origin, tmp_path, 2)
    mirror = Mirror(tmp_path / "other", str(clone))

    assert compose(mirror, parse("8", "main")) == origin.stack("8")
    with pytest.raises(UsageError, match=r"shallow clone.* #7 to main\. Run `git fetch --unshallow`"):
        compose(mirror, parse(name, "main"))
    git(clone, "fetch", "-q", "--unshallow")
    assert compose(mirror, parse(name, "main")) == origin.stack(name)


def test_doctor_tells_of_a_shallow_clone(lab):
    origin = Origin(lab.folder)
    origin.land({"b.txt": "second"})
    lab.config["repo"] = str(shallow_clone(origin, lab.folder, 1))
    lab.save()
    _, remark = fetch_base(Project(load(lab.path)))
    assert (remark.status, "git fetch --unshallow" in remark.detail) == ("fail", True)
    git(lab.config["repo"], "fetch", "-q", "--unshallow")
    assert fetch_base(Project(load(lab.path)))[1].status == "pass"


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


def test_a_deletion_is_not_lost_when_the_squashed_pr_had_a_scratch_file(lab):
    lower = lab.pull_request(1, {"tmp.cu": "old\n", "debug.txt": "1"})
    lower = lab.pull_request(1, {"debug.txt": None}, start=lower)
    lab.pull_request(2, {"tmp.cu": None, "other": "1"}, start=lower)
    squash(lab.engine, 1)
    assert "restack" in lab.gate("2", expect=1).json["reason"]
