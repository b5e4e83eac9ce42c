"""The forge client against a real Gitea, whose pages hold two items."""

import pytest

from orchestrator.forge import ForgeError, Pull, connect
from orchestrator.forge.client import MARKER
from tests.rigs.daemon import output_of
from tests.rigs.gitea import real_gitea

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def gitea():
    with real_gitea({"api": {"MAX_RESPONSE_ITEMS": 2}}) as server:
        server.add_user("dev")
        server.add_user("guest")
        yield server


@pytest.fixture(autouse=True)
def token(gitea, monkeypatch, tmp_path):
    monkeypatch.delenv("TRAIN_TOKEN", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("GITEA_TOKEN", gitea.tokens["dev"])


@pytest.fixture
def source(tmp_path):
    output_of("git", "init", "-b", "main", tmp_path / "source")
    commit(tmp_path / "source", "start")
    return tmp_path / "source"


def commit(source, name):
    (source / name).write_text(name)
    output_of("git", "-C", source, "add", name)
    output_of("git", "-C", source, "-c", "user.name=test", "-c", "user.email=t@example.invalid", "commit", "-m", name)
    return output_of("git", "-C", source, "rev-parse", "HEAD")


def repo_with_a_pull(gitea, repo, source, **options):
    gitea.create_repo(repo, source, **options)
    head = gitea.push(repo, source, "topic", commit(source, "topic"))
    return gitea.open_pull(repo, "topic", labels=["train"]), head


def test_only_a_branch_of_the_repository_is_its_own(gitea, source):
    repo = "dev/pulls"
    own, _ = repo_with_a_pull(gitea, repo, source)
    pushed = gitea.push(repo, source, "topic", commit(source, "pushed"))
    fork = gitea.fork(repo, "guest")
    forked = gitea.push(fork, source, "topic", commit(source, "forked"))
    gitea.open_pull(repo, "topic", "WIP: from a fork", fork=fork)
    agit = commit(source, "agit")
    gitea.git_push("guest", repo, source, f"{agit}:refs/for/main/topic")
    expected = [
        Pull(own, "topic", "dev", pushed, "topic", "main", True, False, ("train",), False, False),
        Pull(2, "WIP: from a fork", "guest", forked, "topic", "main", True, True, (), True, False, "guest"),
        Pull(3, "agit", "guest", agit, "refs/pull/3/head", "main", True, True, (), False, False),
    ]

    with connect(gitea.clone_url(repo), None, None, None) as forge:
        assert forge.open_pulls() == expected
        assert [forge.pull(number) for number in (1, 2, 3)] == expected
        gitea.in_repo(fork, "DELETE", "")
        assert forge.pull(2).from_fork
        assert [pull.number for pull in forge.open_pulls() if not pull.from_fork] == [own]


def test_one_comment_is_kept_among_other_peoples(gitea, source):
    repo = "dev/comments"
    number, _ = repo_with_a_pull(gitea, repo, source)
    theirs = [f"{MARKER}\ncopied {index}" for index in range(3)]
    for body in theirs:
        gitea.in_repo(repo, "POST", f"issues/{number}/comments", "guest", body=body)
    long = "é🚂\r\n" * 15_000

    with connect(gitea.clone_url(repo), None, None, None) as forge:
        assert [forge.put_comment(number, body) for body in (long, long, "pass\n", "pass\n")] == [True, False] * 2

    assert [comment["body"] for comment in gitea.comments(repo, number)] == [*theirs, f"{MARKER}\npass"]
    assert [line.split()[0] for line in gitea.writes() if "/dev/comments/issues/comments/" in line] == ["PATCH"]


def test_a_status_is_written_only_when_it_differs_from_the_latest(gitea, source):
    repo = "dev/statuses"
    _, head = repo_with_a_pull(gitea, repo, source)
    states = ["pending", "success", "failure", "error", "success"]

    with connect(gitea.clone_url(repo), None, None, None) as forge:
        assert forge.put_status(head, "train/sparky", "success", "x" * 300)
        for state in states:
            assert [forge.put_status(head, "train/strix", state, "main+1") for _ in range(2)] == [True, False]
        assert not forge.put_status(head, "train/sparky", "success", "x" * 300)

    assert [status["status"] for status in gitea.statuses(repo, head)] == ["success", *states]


def test_writes_follow_a_renamed_repository(gitea, source):
    number, head = repo_with_a_pull(gitea, "dev/old", source)
    gitea.in_repo("dev/old", "PATCH", "", name="new")

    with connect(gitea.clone_url("dev/old"), None, None, None) as forge:
        assert forge.put_comment(number, "pass")
        assert forge.put_status(head, "train/strix", "success", "main+1")

    assert (len(gitea.comments("dev/new", number)), len(gitea.statuses("dev/new", head))) == (1, 1)


def test_refusals_name_the_fix(gitea, source, monkeypatch):
    monkeypatch.setattr("orchestrator.forge.api.sleep", lambda _: None)
    number, head = repo_with_a_pull(gitea, "dev/private", source, private=True)
    for token, act, fix in [
        ("", lambda forge: forge.open_pulls(), "404.*Set GITEA_TOKEN"),
        ("wrong", lambda forge: forge.open_pulls(), "401.*GITEA_TOKEN is wrong"),
        (gitea.add_user("narrow", "write:issue"), lambda forge: forge.put_comment(number, "x"), "403.*read:user"),
        (gitea.tokens["guest"], lambda forge: forge.put_status(head, "c", "error", ""), "404.*write access"),
        (gitea.tokens["dev"], lambda forge: forge.pull(99), "404.*PR number"),
        (gitea.tokens["dev"], lambda forge: forge.put_comment(99, "x"), "PR number"),
        (gitea.tokens["dev"], lambda forge: forge.put_status("a" * 40, "c", "error", ""), "PR number or commit"),
    ]:
        monkeypatch.setenv("GITEA_TOKEN", token)
        with connect(gitea.clone_url("dev/private"), None, None, None) as forge, pytest.raises(ForgeError, match=fix):
            act(forge)


def test_a_token_that_cannot_write_is_found_out_and_nothing_is_written_or_paced(gitea, source, monkeypatch):
    monkeypatch.setattr("orchestrator.forge.api.sleep", pytest.fail)
    repo = "dev/tokens"
    number, _ = repo_with_a_pull(gitea, repo, source)
    refused = [gitea.tokens["guest"]]
    for name, scopes in (("reader", "read:repository,write:issue"), ("silent", "write:repository,read:issue")):
        refused.append(gitea.add_user(name, f"{scopes},read:user"))
        gitea.in_repo(repo, "PUT", f"collaborators/{name}", permission="write")

    with connect(gitea.clone_url(repo), None, None, None) as forge:
        forge.check_token()
        assert (gitea.comments(repo, number), gitea.statuses(repo, forge.pull(number).head)) == ([], [])
        assert not [write for write in gitea.writes() if f"{repo}/statuses" in write or "/issues/0/" in write]
        assert forge.put_comment(number, "pass")
    for token in refused:
        monkeypatch.setenv("GITEA_TOKEN", token)
        with connect(gitea.clone_url(repo), None, None, None) as forge, pytest.raises(ForgeError, match=r"403.*write"):
            forge.check_token()


def test_renovate_is_a_bot_though_gitea_does_not_say_so(gitea, source):
    repo_with_a_pull(gitea, "dev/bots", source)
    gitea.push("dev/bots", source, "renovate/serde-1.x", commit(source, "bump"))
    gitea.open_pull("dev/bots", "renovate/serde-1.x")
    with connect(gitea.clone_url("dev/bots"), None, None, None) as forge:
        assert [(pull.by_bot, pull.from_fork) for pull in forge.open_pulls()] == [(False, False), (True, False)]


def test_a_gitea_that_hides_everything_from_strangers_is_recognised():
    with (
        real_gitea({"service": {"REQUIRE_SIGNIN_VIEW": True}}) as hidden,
        connect(hidden.clone_url("dev/any"), None, None, None) as forge,
    ):
        assert (forge.address.kind, forge.address.api) == ("gitea", hidden.api)
