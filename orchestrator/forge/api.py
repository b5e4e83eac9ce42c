"""Requests to one forge: paging, redirects, retries and rate limits. The token goes to one origin only."""

import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import count
from time import monotonic, sleep
from typing import TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from orchestrator.forge.address import Address
from orchestrator.forge.failures import ForgeError, TransientError, reaching, requested_pause, stated_reason
from orchestrator.forge.tokens import Token, how_to_give_token

T = TypeVar("T")

_RETRIES = 3
_PATIENCE_S = 120
_MAX_REDIRECTS = 5
_MAX_PAGES = 200
_BETWEEN_WRITES_S = 1
_PERMISSIONS = {
    "github": "write access to pull requests and commit statuses (classic tokens: the repo scope)",
    "gitea": "the scopes write:repository, write:issue and read:user, and its account needs write access",
}

log = logging.getLogger(__name__)


class Api:
    def __init__(self, address: Address, token: Token | None, http: httpx.Client) -> None:
        self._address = address
        self._token = token
        self._http = http
        self._stay_away: tuple[float, ForgeError] | None = None
        self._is_paced = address.kind == "github"

    def require_token(self) -> None:
        if self._token is None:
            raise ForgeError(f"Posting to {self._address.host} needs a token. {how_to_give_token(self._address)}")

    def retrying(self, operation: Callable[[], T]) -> T:
        """Repeats a whole operation, reads included, so that a write whose reply was lost is seen and not redone."""
        if self._stay_away and monotonic() < self._stay_away[0]:
            raise self._stay_away[1]
        waited = 0.0
        attempts = count()
        while True:
            try:
                return operation()
            except TransientError as error:
                attempt = next(attempts)
                pause = 2.0**attempt if error.pause is None else error.pause
                waited += pause
                if attempt == _RETRIES or waited > _PATIENCE_S:
                    raise self._give_up(error) from None
                sleep(pause)

    def get(self, url: str, shape: type[T]) -> T:
        return self.read(self.send("GET", url), shape)

    def get_all(self, url: str, shape: type[T], query: Mapping[str, str] | None = None) -> Iterator[T]:
        """One `shape` per page. GitHub reads `per_page`; Gitea reads `limit` and may give fewer."""
        page = httpx.URL(url, params={"per_page": "100", "limit": "100", **(query or {})})
        for _ in range(_MAX_PAGES):
            response = self.send("GET", page)
            yield self.read(response, shape)
            if "next" not in response.links:
                return
            # Only the link's query is used: Gitea names its public address there, which need not be the one we know.
            page = response.url.copy_with(query=httpx.URL(response.links["next"]["url"]).query)
        raise ForgeError(f"{url} has more than {_MAX_PAGES} pages, which is train's limit. Check `forge.api`.")

    def write(self, method: str, url: str, body: Mapping[str, object] | None) -> None:
        # Before the first one too: the last write may have been another controller's.
        if self._is_paced:
            sleep(_BETWEEN_WRITES_S)
        self.send(method, url, body)

    def send(self, method: str, target: str | httpx.URL, body: Mapping[str, object] | None = None) -> httpx.Response:
        url = httpx.URL(target)
        headers = {"Authorization": f"Bearer {self._token.secret}"} if self._token else {}
        # httpx would follow a 301 with a GET, and a write to a renamed repository would seem to have worked.
        for _ in range(_MAX_REDIRECTS):
            with reaching(url, "Check the network and `forge.api`, then try again."):
                response = self._http.request(method, url, json=body, headers=headers)
            log.debug("%s %s: %s", method, url, response.status_code)
            if response.is_success:
                # GitHub Enterprise Server has no limits until its administrator turns them on.
                if "x-github-enterprise-version" in response.headers:
                    self._is_paced = "x-ratelimit-limit" in response.headers
                return response
            if response.next_request is None:
                raise self._refusal(response)
            moved = response.next_request.url
            if (moved.scheme, moved.netloc) != (url.scheme, url.netloc):
                break
            url = moved
        raise ForgeError(
            f"{self._address.api} redirects to {moved.scheme}://{moved.netloc.decode()}, and train does not follow. "
            "If the forge has moved, correct `repo` or `forge.api` in targets.yaml."
        )

    def read(self, response: httpx.Response, shape: type[T]) -> T:
        try:
            return TypeAdapter(shape).validate_json(response.content)
        except ValidationError:
            raise ForgeError(
                f"The answer of {self._address.host} to {response.url.path} is not that of a {self._address.kind} API. "
                "Check `forge.kind` and `forge.api` in targets.yaml."
            ) from None

    def _give_up(self, error: TransientError) -> ForgeError:
        if not error.pause:
            return ForgeError(str(error), error.status)
        when = datetime.now(UTC) + timedelta(seconds=min(error.pause, timedelta(days=365).total_seconds()))
        final = ForgeError(f"{error} It takes requests again at {when:%Y-%m-%d %H:%M:%S} UTC.", error.status)
        # GitHub bans clients that keep asking while they are limited.
        self._stay_away = (monotonic() + error.pause, final)
        return final

    def _refusal(self, response: httpx.Response) -> ForgeError:
        status, reason = response.status_code, stated_reason(response)
        if self._token:
            reason = reason.replace(self._token.secret, "[token]")
        reason = " ".join("".join(c if c.isprintable() else " " for c in reason[:300]).split()).rstrip(".")
        cause = f"{self._address.host} answered {response.request.method} {response.url.path} with {status}: {reason}."
        pause = requested_pause(response)
        if status >= 500:
            hint = " Gitea also answers so for an unknown PR number." if self._address.kind == "gitea" else ""
            return TransientError(f"{cause} Try again later.{hint}", status, pause)
        if status in (403, 429) and pause is not None:
            fix = "Try again later." if self._token else f"A token raises it. {how_to_give_token(self._address)}"
            return TransientError(f"{cause} That is its rate limit. {fix}", status, pause)
        return ForgeError(f"{cause} {self._fix(status, reason)}", status)

    def _fix(self, status: int, reason: str) -> str:
        names = f"Check the PR number or commit, and the repository's name, {self._address.repository}."
        if status == 413:
            return "Raise the request size limit of the proxy in front of the forge."
        if status == 422 and "maximum number of statuses" in reason:
            return "GitHub keeps 1,000 for each commit and context. Push a new commit; an empty one will do."
        if status == 422:
            return "Check that the commit is in the repository and that the PR takes comments."
        if status not in (401, 403, 404):
            return "Check `forge.kind` and `forge.api` in targets.yaml."
        if self._token is None:
            return f"{names} A private repository needs a token. {how_to_give_token(self._address)}"
        token = f"The token from {self._token.source}"
        if status == 401:
            return f"{token} is wrong or has expired. Replace it."
        needs = f"{token} needs {_PERMISSIONS[self._address.kind]}."
        return f"{names} {needs}" if status == 404 else needs
