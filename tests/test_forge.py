"""The forge client against a STAND-IN for GitHub. tests/heavy/test_forge_gitea.py uses a real Gitea."""

import time
import traceback

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.forge import ForgeError, Pull, connect
from orchestrator.forge.client import MARKER
from tests.rigs.github import StandInGitHub

HEAD = "a" * 40


@pytest.fixture
def github(monkeypatch):
    with StandInGitHub() as server:
        monkeypatch.setenv("TRAIN_TOKEN", server.token)
        server.add_pull(1, head=HEAD)
        yield server


@pytest.fixture
def forge(github):
    with connect("/a/local/path", **github.config) as connected:
        yield connected


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr("orchestrator.forge.api.sleep", asked.append)
    return asked


def test_open_pulls_come_from_every_page(github, forge):
    github.page_size = 2
    github.add_pull(2, head="b" * 40, title="Fix", author="guest", base="v1", labels=["train"], fork=True, draft=True)
    github.add_pull(3, head=HEAD, author=None, fork_deleted=True)
    github.add_pull(4, head=HEAD, open=False)

    assert forge.open_pulls() == [
        Pull(1, "A change", "dev", HEAD, "topic", "main", True, False, (), False, False),
        Pull(2, "Fix", "guest", "b" * 40, "topic", "v1", True, True, ("train",), True, False),
        Pull(3, "A change", "", HEAD, "topic", "main", True, True, (), False, False),
    ]
    assert forge.pull(4).number == 4


@pytest.mark.parametrize("login", ["train-bot", "github-actions[bot]"])
def test_one_comment_is_edited_in_place_and_no_one_elses(github, forge, login):
    github.login, github.page_size = login, 2
    authors = ["guest", "other-app[bot]", None]
    for author in authors:
        github.add_comment(1, author, f"{MARKER}\ncopied")
    github.add_comment(1, login, f"> {MARKER}\n> quoted by hand")
    others = github.comments(1)

    assert [forge.put_comment(1, body) for body in ("fail", "fail\n", "pass", "pass")] == [True, False, True, False]
    assert github.comments(1) == [*others, f"{MARKER}\npass"]
    assert [write.method for write in github.writes] == ["POST", "PATCH"]


@pytest.mark.parametrize("status", [None, 502])
@pytest.mark.parametrize("acted", [True, False])
def test_a_lost_reply_leaves_exactly_one_write(github, forge, status, acted):
    for path in ("/comments", "/statuses"):
        github.fail(status, method="POST", path=path, times=1, after_acting=acted)

    assert forge.put_comment(1, "pass")
    assert forge.put_status(HEAD, "train/strix", "success", "main+1")
    assert [write.path.split("/")[6] for write in github.writes] == ["issues", "statuses"]


def test_a_second_comment_of_ours_is_removed(github, forge):
    for verdict in ("fail", "pass"):
        github.add_comment(1, github.login, f"{MARKER}\n{verdict}")

    assert forge.put_comment(1, "fail")
    assert github.comments(1) == [f"{MARKER}\nfail"]


def test_a_comment_past_the_limit_is_refused_unsent(github, forge):
    fits = "é" * (65_536 - len(MARKER) - 1)
    with pytest.raises(ForgeError, match="65,537 characters"):
        forge.put_comment(1, fits + "é")
    assert github.requests == []
    assert forge.put_comment(1, fits)


def test_a_status_is_compared_with_the_latest_of_its_context(github, forge):
    github.page_size = 2
    assert forge.put_status(HEAD, "train/sparky", "success", "main+1")
    for state in ("success", "failure", "success"):
        assert [forge.put_status(HEAD, "train/strix", state, "main+1") for _ in range(2)] == [True, False]
    assert not forge.put_status(HEAD, "Train/Sparky", "success", "main+1")
    assert forge.put_status(HEAD, "train/strix", "success", "x" * 141)
    assert github.statuses(HEAD)["train/strix"] == ("success", "x" * 139 + "…")


@settings(derandomize=True, max_examples=20, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=st.text() | st.text("a \r\n🚂", min_size=130))
def test_any_text_is_accepted_and_written_once(forge, text):
    forge.put_comment(1, text)
    forge.put_status(HEAD, "train/strix", "error", text)
    assert not forge.put_comment(1, text)
    assert not forge.put_status(HEAD, "train/strix", "error", text)


@pytest.mark.parametrize(
    ("status", "message", "headers", "pause"),
    [
        (403, "You have exceeded a secondary rate limit", {"Retry-After": "7"}, 7),
        (403, "You have exceeded a secondary rate limit", {}, 60),
        (429, "", {}, 60),
        (403, "", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}, 1),
        (503, "", {"Retry-After": "5"}, 5),
    ],
)
def test_a_short_limit_is_waited_out(github, forge, pauses, status, message, headers, pause):
    github.fail(status, message, headers=headers, times=1)
    assert forge.pull(1).head == HEAD
    assert pauses == [pause]


def test_a_long_limit_says_when_it_ends_and_is_respected(github, forge, pauses):
    reset = int(time.time()) // 3600 * 3600 + 7200
    github.fail(403, "API rate limit exceeded", headers={"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset})
    for _ in range(2):
        with pytest.raises(
            ForgeError, match=time.strftime("rate limit.* again at %Y-%m-%d %H:00:", time.gmtime(reset))
        ):
            forge.open_pulls()
    assert (pauses, len(github.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("status", "fix", "expected_pauses"),
    [
        (401, r"\$TRAIN_TOKEN is wrong or has expired", []),
        (403, "needs write access", []),
        (404, "Check the PR number", []),
        (413, "size limit", []),
        (200, "not that of a github API", []),
        (429, "again at", [60, 60]),
        (500, "Try again later", [1, 2, 4]),
        (None, "No answer from 127.0.0.1", [1, 2, 4]),
    ],
)
def test_errors_name_the_fix_and_never_the_token(github, forge, pauses, status, fix, expected_pauses):
    github.fail(status, f"echo of {github.token}")
    with pytest.raises(ForgeError, match=fix) as caught:
        forge.put_comment(1, "pass")
    assert github.token not in "".join(traceback.format_exception(caught.value))
    assert pauses == expected_pauses


def test_a_validation_error_gives_the_forges_reason(forge):
    with pytest.raises(ForgeError, match=r"422: No commit found for SHA: abc. Check that the commit"):
        forge.put_status("abc", "train/strix", "success", "")


@pytest.fixture
def limited(github, pauses):
    """With github.com's limits, and a clock that only train's pauses move."""
    github.rate_limited, github.clock = True, lambda: sum(pauses)
    return github


def test_writes_are_a_second_apart_and_never_meet_the_minutes_limit(limited, forge, pauses):
    for number in range(88):
        forge.put_status(f"{number:040x}".replace("0", "b"), f"train/{number}", "success", "main+1")
    with connect("/a/local/path", **limited.config) as another:
        another.put_comment(1, "fail")
        another.put_comment(1, "pass")
        assert not another.put_comment(1, "pass")
    assert (len(limited.writes), limited.write_times, pauses) == (90, list(range(1, 91)), [1] * 90)


def test_the_hours_limit_stops_the_writes_and_says_until_when(limited, forge):
    limited.write_times = [-3000 + 5 * number for number in range(499)]
    assert forge.put_status(HEAD, "train/sparky", "success", "main+1")
    for _ in range(2):
        with pytest.raises(ForgeError, match=r"rate limit.* again at"):
            forge.put_status(HEAD, "train/strix", "success", "main+1")
    assert [request.method for request in limited.requests].count("POST") == 2


def test_an_enterprise_server_without_limits_is_not_paced(forge, pauses):
    assert forge.put_comment(1, "pass")
    assert pauses == []


def test_a_commit_that_is_full_of_statuses_asks_for_a_push_and_is_not_left_green(github, forge):
    for _ in range(998):
        github.add_status(HEAD, context="train/strix", state="error", description="earlier")
    for stack, state in (("main+1", "success"), ("main+1+2", "error")):
        assert forge.put_status(HEAD, "train/strix", "success", stack)
        assert github.statuses(HEAD)["train/strix"][0] == state
    with pytest.raises(ForgeError, match=r"Validation Failed; .*maximum number of statuses\. .*Push a new commit"):
        forge.put_status(HEAD, "train/strix", "success", "main+1+2")
    assert forge.put_status(HEAD, "train/sparky", "success", "main+1")


@pytest.mark.parametrize("login", ["train-bot", "github-actions[bot]"])
@pytest.mark.parametrize("permissions", [set(), {"statuses"}, {"pull_requests"}])
def test_a_token_that_cannot_write_is_found_out_and_nothing_is_written(github, forge, login, permissions):
    github.login = login
    forge.check_token()
    github.may_write = permissions
    with pytest.raises(ForgeError, match=r"403.*needs write access to pull requests and commit statuses"):
        forge.check_token()
    assert github.writes == []


@pytest.mark.parametrize(
    ("details", "by_bot"),
    [
        ({"author": "dependabot[bot]", "author_type": "Bot"}, True),
        ({"author": "Copilot", "author_type": "Bot"}, True),
        ({"author": "Renovate-Bot"}, True),
        ({"author": "gitea-actions"}, True),
        ({"author": "ci", "branch": "renovate/serde-1.x"}, True),
        ({"author": "talbot", "branch": "renovate-the-parser"}, False),
    ],
)
def test_a_bot_is_known_by_its_type_name_or_branch(github, forge, details, by_bot):
    github.add_pull(2, head=HEAD, **details)
    assert (forge.pull(2).by_bot, forge.pull(2).from_fork) == (by_bot, False)


def test_a_redirected_write_stays_a_write(github, forge):
    moved = {"Location": f"{github.api}/repositories/1/issues/1/comments"}
    github.fail(301, headers=moved, method="POST", path="/repos/")
    assert forge.put_comment(1, "pass")
    assert github.comments(1) == [f"{MARKER}\npass"]


def test_no_link_or_redirect_leads_to_another_origin(github, forge):
    with StandInGitHub() as other:
        github.page_size, github.link_base = 1, other.api
        github.add_pull(2, head=HEAD)
        assert len(forge.open_pulls()) == 2

        github.fail(307, headers={"Location": f"{other.api}/user"})
        with pytest.raises(ForgeError, match=f"redirects to {other.url}"):
            forge.open_pulls()
        assert other.requests == []


def test_endless_pages_or_redirects_end_in_an_error(github, forge, monkeypatch):
    monkeypatch.setattr("orchestrator.forge.api._MAX_PAGES", 1)
    github.page_size = 1
    github.add_pull(2, head=HEAD)
    with pytest.raises(ForgeError, match="more than 1 pages"):
        forge.open_pulls()

    github.fail(302, headers={"Location": "/api/v3/again"})
    with pytest.raises(ForgeError, match="redirects"):
        forge.open_pulls()
