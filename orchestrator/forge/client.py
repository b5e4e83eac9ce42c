"""What train does on a forge."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self
from urllib.parse import quote

import httpx

from orchestrator.errors import UsageError
from orchestrator.forge import replies
from orchestrator.forge.address import Address, Kind, locate
from orchestrator.forge.api import Api
from orchestrator.forge.failures import ForgeError, TransientError
from orchestrator.forge.tokens import find_token

State = Literal["success", "failure", "error", "pending"]

MARKER = "<!-- train-gate -->"
# GitHub's limits. Gitea's are looser, and gets the same text.
_MAX_COMMENT = 65_536
_MAX_DESCRIPTION = 140
_MAX_STATUSES = 1_000
_NO_ROOM = "GitHub takes no more statuses for this commit. Push a new one."
_NO_COMMIT = "0" * 40
_FOUR_BYTE_CHARACTER = re.compile("[\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    author: str  # empty for a deleted account
    head: str
    branch: str
    base: str
    is_open: bool
    from_fork: bool  # the head is anything but a branch of the repository itself
    labels: tuple[str, ...]
    draft: bool
    by_bot: bool
    fork_owner: str = ""


@dataclass(frozen=True)
class _Write:
    method: str
    url: str
    body: Mapping[str, object] | None = None


class Forge:
    def __init__(self, address: Address, http: httpx.Client) -> None:
        self.address = address
        self._http = http
        self._api = Api(address, find_token(address), http)
        self._repo = f"{address.api}/repos/{address.repository}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def open_pulls(self) -> list[Pull]:
        """In order of number."""
        url, query = f"{self._repo}/pulls", {"state": "open"}
        pages = self._api.retrying(lambda: list(self._api.get_all(url, list[replies.PullRequest | None], query)))
        # Gitea lists a PR that it cannot load as null. A PR opened meanwhile shifts another onto a second page.
        found = {reply.number: reply for page in pages for reply in page if reply}
        return [_pull(found[number]) for number in sorted(found)]

    def pull(self, number: int) -> Pull:
        return _pull(self._api.retrying(lambda: self._api.get(f"{self._repo}/pulls/{number}", replies.PullRequest)))

    def check_token(self) -> None:
        """A missing token is the user's mistake; one that is refused may be the forge's."""
        try:
            self._api.require_token()
        except ForgeError as error:
            raise UsageError(str(error)) from None
        self._api.retrying(lambda: self._login)
        for write in self._impossible_writes():
            try:
                self._api.retrying(partial(self._api.write, write.method, write.url, write.body))
            except ForgeError as error:
                if error.status != 422:
                    raise

    def put_comment(self, number: int, body: str, gist: str = "") -> bool:
        """Make `body` train's one comment on the PR, unless that has the same `gist`. Returns whether it wrote."""
        opening = f"{MARKER}\n<!-- {gist} -->\n" if gist else ""
        text = _as_stored((opening or f"{MARKER}\n") + body)
        if len(text) > _MAX_COMMENT:
            raise ForgeError(f"The comment has {len(text):,} characters, and {_MAX_COMMENT:,} fit. Shorten it.")
        return self._apply(lambda: self._comment_writes(number, text, opening))

    def put_status(self, sha: str, context: str, state: State, description: str) -> bool:
        """Make this the commit's latest status for `context`. Returns whether anything was written."""
        line = _storable(description)
        if len(line) > _MAX_DESCRIPTION:
            line = line[: _MAX_DESCRIPTION - 1] + "…"
        return self._apply(lambda: self._status_writes(quote(sha, safe=""), _storable(context), state, line))

    def _impossible_writes(self) -> list[_Write]:
        """No forge tells what a token may write. But it checks that first, and only then calls a write invalid."""
        status = f"{self._repo}/statuses/{_NO_COMMIT}"
        if self.address.kind == "gitea":
            # It answers 500 for an unknown commit, so the state is of the wrong type too.
            return [_Write("POST", status, {"state": 0}), _Write("POST", f"{self._repo}/issues/0/comments", {})]
        # A comment on a PR takes the same permission as opening one.
        return [_Write("POST", status, {"state": "pending"}), _Write("POST", f"{self._repo}/pulls", {})]

    def _apply(self, missing_writes: Callable[[], list[_Write]]) -> bool:
        self._api.require_token()
        wrote = False

        def attempt() -> None:
            nonlocal wrote
            for write in missing_writes():
                wrote = True
                self._api.write(write.method, write.url, write.body)

        self._api.retrying(attempt)
        return wrote

    def _comment_writes(self, number: int, text: str, opening: str) -> list[_Write]:
        login, thread = self._login, f"{self._repo}/issues/{number}/comments"
        ours = {
            f"{self._repo}/issues/comments/{comment.id}": _as_stored(comment.body)
            for page in self._api.get_all(thread, list[replies.Comment])
            for comment in page
            if comment.user and comment.user.login == login and comment.body.startswith(MARKER)
        }
        if not ours:
            return [_Write("POST", thread, {"body": text})]
        # Two controllers posting at the same moment leave a second comment, whose verdict would go stale.
        first, *spare = ours
        same = ours[first].startswith(opening) if opening else ours[first] == text
        edit = [] if same else [_Write("PATCH", first, {"body": text})]
        return edit + [_Write("DELETE", url) for url in spare]

    def _status_writes(self, sha: str, context: str, state: State, description: str) -> list[_Write]:
        github = self.address.kind == "github"
        # GitHub ignores the case of a context. Gitea's usual order has ties, which can drop a status between pages.
        fold, query = (str.lower, {}) if github else (str, {"sort": "highestindex"})
        pages = self._api.get_all(f"{self._repo}/commits/{sha}/statuses", list[replies.Status], query)
        earlier = [status for page in pages for status in page if fold(status.context) == fold(context)]
        latest = max(earlier, key=lambda status: status.id, default=None)
        if latest and (latest.state, latest.description or "") == (state, description):
            return []
        if github and state == "success" and len(earlier) == _MAX_STATUSES - 1:
            # A pass in the last place could never be withdrawn.
            state, description = "error", _NO_ROOM
        body = {"context": context, "state": state, "description": description}
        return [_Write("POST", f"{self._repo}/statuses/{sha}", body)]

    @cached_property
    def _login(self) -> str:
        try:
            return self._api.get(f"{self.address.api}/user", replies.Account).login
        except ForgeError as error:
            if isinstance(error, TransientError) or (self.address.kind, error.status) != ("github", 403):
                raise
        # The token of an App or of Actions may not call /user, but GraphQL tells it who it is.
        graphql = self.address.api.removesuffix("/v3") + "/graphql"
        return self._api.read(self._api.send("POST", graphql, {"query": "{viewer{login}}"}), replies.Viewer).login


def connect(repo_url: str, kind: Kind | None = None, api: str | None = None, repository: str | None = None) -> Forge:
    """The optional values are those of the `forge:` block; what is missing is derived from `repo_url`."""
    http = httpx.Client(
        timeout=httpx.Timeout(30, connect=10),
        headers={
            "User-Agent": "train-gate",
            "Accept": "application/vnd.github+json, application/json",
            "X-GitHub-Api-Version": "2022-11-28",
        },
    )
    try:
        return Forge(locate(repo_url, kind, api, repository, http), http)
    except BaseException:
        http.close()
        raise


def _pull(reply: replies.PullRequest) -> Pull:
    return Pull(
        number=reply.number,
        title=reply.title,
        author=reply.user.login if reply.user else "",
        head=reply.head.sha,
        branch=reply.head.ref,
        base=reply.base.ref,
        is_open=reply.state == "open",
        from_fork=not reply.is_own_branch,
        labels=tuple(label.name for label in reply.labels or ()),
        draft=reply.draft,
        by_bot=reply.is_by_bot,
        fork_owner=reply.fork_owner,
    )


def _as_stored(comment: str) -> str:
    return re.sub(r"\r\n?", "\n", comment).rstrip()


def _storable(text: str) -> str:
    """One line, without the characters that GitHub refuses in a status."""
    return _FOUR_BYTE_CHARACTER.sub("\ufffd", " ".join(text.split()))
