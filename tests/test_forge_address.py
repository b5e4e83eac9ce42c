"""Which API a configuration means, and which token it may be shown. Only loopback is ever contacted."""

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import UsageError
from orchestrator.forge import ForgeError, connect
from orchestrator.forge.address import Address, locate
from orchestrator.forge.tokens import find_token
from tests.rigs.github import StandInGitHub

VARIABLES = ("TRAIN_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN")
CLOUD = Address("github", "https://api.github.com", "o/r")
ENTERPRISE = Address("github", "https://git.example/api/v3", "o/r")
GITEA = Address("gitea", "https://git.example/api/v1", "o/r")
OFFLINE = httpx.Client(transport=httpx.MockTransport(lambda request: pytest.fail(f"asked {request.url}")))


@pytest.fixture(autouse=True)
def no_tokens(monkeypatch, tmp_path):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize(
    ("repo", "kind", "expected"),
    [
        ("https://github.com/o/r.git", None, CLOUD),
        ("https://me:secret@www.GitHub.com/o/r/", None, CLOUD),
        ("git@github.com:o/r.git", None, CLOUD),
        ("ssh://git@ssh.github.com:443/o/r", None, CLOUD),
        ("me@acme.ghe.com:o/r", None, Address("github", "https://api.acme.ghe.com", "o/r")),
        ("ssh://git@git.example:2222/o/r.git", "github", ENTERPRISE),
        ("git.example:/o/r.git", "gitea", GITEA),
        ("https://me:secret@git.example/o/r", "gitea", GITEA),
        ("http://[::1]:3000/git/o/r.git", "gitea", Address("gitea", "http://[::1]:3000/git/api/v1", "o/r")),
    ],
)
def test_the_api_follows_from_the_git_url(repo, kind, expected):
    assert locate(repo, kind, None, None, OFFLINE) == expected


def test_the_forge_block_wins_over_the_git_url():
    assert locate("git@github.com:x/y", "gitea", GITEA.api + "/", "o/r", OFFLINE) == GITEA


@pytest.mark.parametrize(
    ("repo", "api", "repository", "fix"),
    [
        ("/srv/o/r.git", None, "o/r", "not on a server.*api: URL"),
        ("../a:b/r", None, None, "not on a server"),
        ("file:///srv/o/r", None, None, "not on a server"),
        ("/srv/o/r.git", GITEA.api, None, "repository: OWNER/NAME"),
        ("https://git.example/r", None, None, "repository: OWNER/NAME"),
        ("/srv", GITEA.api, "o/..", "repository: OWNER/NAME"),
        ("/srv", "git.example/api/v1", "o/r", "must be a URL"),
        ("/srv", "https://me:secret@git.example", "o/r", "no password"),
    ],
)
def test_what_cannot_be_derived_is_a_usage_error(repo, api, repository, fix):
    with pytest.raises(UsageError, match=fix) as caught:
        locate(repo, "gitea", api, repository, OFFLINE)
    assert "secret" not in str(caught.value)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    start=st.sampled_from(["", "https://", "ssh://", "git@"]),
    middle=st.lists(st.sampled_from([*"/:@[]%?#. é\n1", "%3F", "xn--", "github.com", "host"]), max_size=6).map("".join),
)
def test_any_git_url_gives_an_address_or_a_usage_error(start, middle):
    try:
        address = locate(f"{start}{middle}/o/r.git", "github", None, None, OFFLINE)
    except UsageError:
        return
    api = httpx.URL(address.api)
    assert (api.userinfo, api.query) == (b"", b"")
    assert address.is_github_cloud == (api.host == "api.github.com")


def test_the_kind_is_asked_without_a_token(monkeypatch):
    monkeypatch.setenv("TRAIN_TOKEN", StandInGitHub.token)
    with StandInGitHub() as github, connect(f"{github.url}/{github.repository}.git", None, None, None) as forge:
        assert forge.open_pulls() == []
        assert [request.token for request in github.requests] == [None, github.token]


def test_a_server_of_neither_kind_is_named():
    web_site = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, text="<html>")))
    with pytest.raises(ForgeError, match=r"git\.example answers like neither.*kind: github or gitea"):
        locate("git@git.example:o/r", None, None, None, web_site)


@pytest.mark.parametrize(
    ("address", "order"),
    [
        (CLOUD, ["GH_TOKEN", "GITHUB_TOKEN"]),
        (ENTERPRISE, ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]),
        (
            Address("github", "https://api.github.com.example", "o/r"),
            ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        ),
        (GITEA, ["GITEA_TOKEN"]),
    ],
)
def test_each_forge_gets_only_its_own_variables(monkeypatch, address, order):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"{name}\n")
    for name in ["TRAIN_TOKEN", *order]:
        assert find_token(address).secret == name
        monkeypatch.setenv(name, "")
    assert find_token(address) is None


def test_gh_is_asked_for_that_host_and_a_saved_token_comes_first(monkeypatch, tmp_path):
    stand_in_gh = tmp_path / "gh"
    stand_in_gh.write_text('#!/bin/sh\necho "${GITHUB_TOKEN:-$1,$2,$3,$4}"\n')
    stand_in_gh.chmod(0o755)
    assert find_token(CLOUD).secret == "auth,token,--hostname,github.com"
    monkeypatch.setenv("GITHUB_TOKEN", "for-github.com")
    assert find_token(ENTERPRISE).secret == "auth,token,--hostname,git.example"
    assert find_token(GITEA) is None

    (tmp_path / "train/tokens").mkdir(parents=True)
    (tmp_path / "train/tokens/git.example").write_bytes(b"\xef\xbb\xbfsaved\r\n")
    assert find_token(GITEA).secret == find_token(ENTERPRISE).secret == "saved"


def test_a_mangled_token_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "secret\nsecret")
    with pytest.raises(UsageError, match="GITEA_TOKEN holds") as caught:
        find_token(GITEA)
    assert "secret" not in str(caught.value)


def test_without_a_token_reading_works_and_writing_names_the_fix(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "for-github.com")
    with StandInGitHub() as github, connect("/srv/repo", **github.config) as forge:
        assert forge.open_pulls() == []
        with pytest.raises(ForgeError, match=r"needs a token\. Set GH_ENTERPRISE_TOKEN, run `gh auth login"):
            forge.put_comment(1, "pass")
        github.private = True
        with pytest.raises(ForgeError, match="A private repository needs a token"):
            forge.open_pulls()
        assert [request.token for request in github.requests] == [None, None]
