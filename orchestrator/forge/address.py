"""From a git URL and the `forge:` block to the address of an API."""

import re
from dataclasses import dataclass
from typing import Literal

import httpx

from orchestrator.errors import UsageError
from orchestrator.forge.failures import ForgeError, reaching

Kind = Literal["github", "gitea"]

_API_PATH: dict[Kind, str] = {"github": "/api/v3", "gitea": "/api/v1"}
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(?P<host>\[[^/\]]+\]|[^/:@]+):(?P<path>.*)")
_REPOSITORY = re.compile(r"(?!\.\.?/)[\w.-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_GITHUB_CLOUD = re.compile(r"(?:(?:www|ssh|api)\.)?(github\.com|[\w-]+\.ghe\.com)")
_SET_FORGE = "Set `forge: {kind: github or gitea, api: URL, repository: OWNER/NAME}` in targets.yaml."


@dataclass(frozen=True)
class Address:
    kind: Kind
    api: str
    repository: str

    @property
    def host(self) -> str:
        """The name that a token for this API is filed under."""
        url = httpx.URL(self.api)
        return _cloud_host(url) or url.netloc.decode()

    @property
    def is_github_cloud(self) -> bool:
        return _cloud_host(httpx.URL(self.api)) is not None


def locate(repo_url: str, kind: Kind | None, api: str | None, repository: str | None, http: httpx.Client) -> Address:
    site, named_in_url = _split(repo_url)
    url = site if api is None else _checked_api(api)
    if url is None:
        raise UsageError(f"`repo` is not on a server, so train cannot tell where its pull requests are. {_SET_FORGE}")
    repository = repository or named_in_url
    if not _REPOSITORY.fullmatch(repository):
        raise UsageError("Cannot tell the repository's name. Set `forge: {repository: OWNER/NAME}` in targets.yaml.")
    if cloud := _cloud_host(url):
        return Address("github", f"https://api.{cloud}", repository)
    candidates = {each: str(url).rstrip("/") + ("" if api else path) for each, path in _API_PATH.items()}
    kind = kind or _ask_kind(url, candidates, http)
    return Address(kind, candidates[kind], repository)


def _split(repo_url: str) -> tuple[httpx.URL | None, str]:
    """The web site, without any password in the URL, and OWNER/NAME."""
    if "://" not in repo_url and (scp := _SCP_LIKE.fullmatch(repo_url)):
        repo_url = f"ssh://{scp['host']}/{scp['path']}"
    url = _parse(repo_url)
    if url is None or url.scheme == "file":
        return None, ""
    parts = url.raw_path.decode().partition("?")[0].strip("/").removesuffix(".git").split("/")
    if url.scheme in ("http", "https"):
        site = _parse("/".join([f"{url.scheme}://{url.netloc.decode()}", *parts[:-2]]))
    else:
        site = url.copy_with(scheme="https", userinfo=b"", port=None, raw_path=b"/", fragment=None)
    return site, "/".join(parts[-2:])


def _parse(text: str) -> httpx.URL | None:
    try:
        url = httpx.URL(text)
        return url if url.host else None
    except (httpx.InvalidURL, ValueError):
        return None


def _checked_api(api: str) -> httpx.URL:
    url = _parse(api)
    if url is None or url.scheme not in ("http", "https") or url.userinfo or url.query or url.fragment:
        raise UsageError("`forge.api` must be a URL like https://git.example.com/api/v1, with no password or query.")
    return url


def _cloud_host(url: httpx.URL) -> str | None:
    found = _GITHUB_CLOUD.fullmatch(url.host.lower())
    return found[1] if found else None


def _ask_kind(url: httpx.URL, candidates: dict[Kind, str], http: httpx.Client) -> Kind:
    """Asked without a token, since the kind decides which token the host may see. Private servers answer too."""
    with reaching(url, f"Check the network. If that is not the forge's web address: {_SET_FORGE}"):
        if "x-github-request-id" in http.get(f"{candidates['github']}/meta").headers:
            return "github"
        version = http.get(f"{candidates['gitea']}/version")
    if version.text.startswith(('{"version"', '{"message":"Only signed in user')):
        return "gitea"
    raise ForgeError(
        f"{url.netloc.decode()} answers like neither GitHub Enterprise nor Gitea (HTTP {version.status_code}). "
        + _SET_FORGE
    )
