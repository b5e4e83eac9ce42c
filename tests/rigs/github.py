"""A STAND-IN for GitHub's REST API on loopback, written from GitHub's documentation. It is not GitHub.

It answers as GitHub Enterprise does, under /api/v3, for one repository. Like that, it has no rate limits until they
are turned on: `rate_limited` gives it github.com's.
"""

import json
import re
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlencode, urlsplit


@dataclass
class StandInPull:
    number: int
    head: str | None = None  # None: whatever refs/pull/N/head is in the origin when asked
    title: str = "A change"
    author: str | None = "dev"
    author_type: str = "User"
    branch: str = "topic"
    base: str = "main"
    labels: list[str] = field(default_factory=list)
    fork: bool = False
    fork_deleted: bool = False
    owner: str | None = None
    draft: bool = False
    open: bool = True


@dataclass
class Request:
    method: str
    path: str
    token: str | None
    body: dict


@dataclass
class _Failure:
    status: int | None
    message: str
    headers: dict[str, str]
    times: float
    method: str | None
    path: str
    after_acting: bool


class StandInGitHub:
    """`with StandInGitHub(origin) as github`: put `github.config` under `forge:` and `github.env` in the environment.

    `requests` holds every request; `writes` holds those that changed something.
    """

    repository = "acme/engine"
    token = "stand-in-token-0123456789"

    def __init__(self, origin: Path | None = None) -> None:
        self.origin = origin
        self.login = "train-bot"  # ending in [bot], it is an App's token, which may not call /user
        self.private = False
        self.may_write = {"statuses", "pull_requests"}
        self.rate_limited = False
        self.clock = time.monotonic
        self.write_times: list[float] = []
        self.page_size = 100
        self.link_base: str | None = None
        self.pulls: dict[int, StandInPull] = {}
        self.requests: list[Request] = []
        self.writes: list[Request] = []
        self._comments: dict[int, dict] = {}
        self._statuses: list[dict] = []
        self._failures: list[_Failure] = []
        self._ids = count(1001)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"github": self}))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api = f"{self.url}/api/v3"
        self.config = {"kind": "github", "api": self.api, "repository": self.repository}
        self.env = {"TRAIN_TOKEN": self.token}
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add_pull(self, number: int, **details) -> StandInPull:
        """Change the result's fields later to label, close or push."""
        self.pulls[number] = StandInPull(number, **details)
        return self.pulls[number]

    def add_comment(self, number: int, author: str | None, body: str) -> dict:
        comment = {"id": next(self._ids), "pull": number, "user": author and {"login": author}, "body": body}
        self._comments[comment["id"]] = comment
        return comment

    def add_status(self, sha: str, **fields: str) -> dict:
        self._statuses.append({"id": next(self._ids), "sha": sha, **fields})
        return self._statuses[-1]

    def comments(self, number: int) -> list[str]:
        return [comment["body"] for comment in self._comments.values() if comment["pull"] == number]

    def statuses(self, sha: str) -> dict[str, tuple[str, str]]:
        """The latest state and description of each context."""
        return {s["context"]: (s["state"], s["description"]) for s in self._statuses if s["sha"] == sha}

    def fail(self, status, message="", *, headers=None, times=float("inf"), method=None, path="", after_acting=False):
        """Answer so to requests of `method` whose path holds `path`. A status of None hangs up.

        A client pauses before it retries a 5xx, unless `headers` is {"Retry-After": "0"}.
        """
        self._failures.append(_Failure(status, message, headers or {}, times, method, path, after_acting))

    def recover(self) -> None:
        self._failures.clear()

    def answer(self, request: Request, query: dict[str, str]):
        with self._lock:
            self.requests.append(request)
            for failure in self._failures:
                if failure.times and failure.method in (None, request.method) and failure.path in request.path:
                    failure.times -= 1
                    if failure.after_acting:
                        self._route(request, query)
                    return failure.status, {"message": failure.message}, failure.headers
            return self._route(request, query)

    def _route(self, request: Request, query: dict[str, str]):
        if request.token != self.token and (request.token or request.method != "GET" or request.path.endswith("/user")):
            return _error(401, "Bad credentials")
        if self.private and not request.token:
            return _error(404, "Not Found")
        if request.path == "/api/graphql":
            return 200, {"data": {"viewer": {"login": self.login}}}, {}
        if request.path == "/api/v3/user":
            app = self.login.endswith("[bot]")
            return _error(403, "Resource not accessible by integration") if app else (200, {"login": self.login}, {})
        inside = re.fullmatch(rf"/api/v3/(?:repos/{self.repository}|repositories/1)/(.*)", request.path)
        parts = (
            [int(part) if re.fullmatch(r"\d{1,9}", part) else part for part in inside[1].split("/")] if inside else []
        )
        if request.method != "GET":
            reply = self._refuse_write(parts) or self._write(request, parts)
            if reply[0] < 300:
                self.writes.append(request)
            return reply
        match parts:
            case ["pulls"]:
                found = [self._pull(pull) for _, pull in sorted(self.pulls.items(), reverse=True) if pull.open]
            case ["pulls", number] if number in self.pulls:
                return 200, self._pull(self.pulls[number]), {}
            case ["issues", number, "comments"] if number in self.pulls:
                found = [comment for comment in self._comments.values() if comment["pull"] == number]
            case ["commits", sha, "statuses"]:
                found = [status for status in reversed(self._statuses) if status["sha"] == sha]
            case _:
                return _error(404, "Not Found")
        return self._page(found, inside[1], query)

    def _refuse_write(self, parts: list):
        now = self.clock()
        for most, seconds in ((80, 60), (500, 3600)) if self.rate_limited else ():
            recent = [then for then in self.write_times if then > now - seconds]
            if len(recent) >= most:
                wait = {"Retry-After": str(int(recent[0] + seconds - now) + 1)}
                return 403, {"message": "You have exceeded a secondary rate limit."}, wait
        self.write_times.append(now)
        if ("statuses" if parts[:1] == ["statuses"] else "pull_requests") not in self.may_write:
            return _error(403, "Resource not accessible by personal access token")
        return None

    def _write(self, request: Request, parts: list):
        body = request.body
        if len(body.get("body", "")) > 65536:
            return _invalid("Body is too long (maximum is 65536 characters)")
        match request.method, *parts:
            case "POST", "issues", number, "comments" if number in self.pulls:
                return 201, self.add_comment(number, self.login, body["body"].rstrip()), {}
            case "PATCH", "issues", "comments", comment if comment in self._comments:
                self._comments[comment]["body"] = body["body"].rstrip()
                return 200, self._comments[comment], {}
            case "DELETE", "issues", "comments", comment if comment in self._comments:
                del self._comments[comment]
                return 204, None, {}
            case "POST", "pulls" if not body:
                return _error(422, 'Invalid request.\n\n"base", "head" weren\'t supplied.')
            case "POST", "statuses", sha:
                if not re.fullmatch("(?!0{40})[0-9a-f]{40}", str(sha)):
                    return _error(422, f"No commit found for SHA: {sha}")
                place = (sha, body["context"].lower())
                if sum((status["sha"], status["context"].lower()) == place for status in self._statuses) >= 1000:
                    return _invalid("This SHA and context has reached the maximum number of statuses.")
                if len(body["description"]) > 140:
                    return _invalid("description is too long (maximum is 140 characters)")
                if any(ord(character) > 0xFFFF for character in body["description"]):
                    return _invalid("description doesn't accept 4-byte Unicode")
                return 201, self.add_status(sha, **body), {}
        return _error(404, "Not Found")

    def _page(self, items: list, path: str, query: dict[str, str]):
        size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
        following = f"{self.link_base or self.api}/repositories/1/{path}?{urlencode(query | {'page': page + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return 200, items[(page - 1) * size : page * size], headers

    def _pull(self, pull: StandInPull) -> dict:
        read_head = ["git", "-C", str(self.origin), "rev-parse", f"refs/pull/{pull.number}/head"]
        head = pull.head or subprocess.check_output(read_head, text=True).strip()
        source = None if pull.fork_deleted else {"id": 2 if pull.fork else 1}
        if source and pull.owner:
            source["owner"] = {"login": pull.owner}
        return {
            "number": pull.number,
            "state": "open" if pull.open else "closed",
            "title": pull.title,
            "user": pull.author and {"login": pull.author, "type": pull.author_type},
            "head": {"sha": head, "ref": pull.branch, "label": f"{pull.author}:{pull.branch}", "repo": source},
            "base": {"sha": "0" * 40, "ref": pull.base, "label": f"acme:{pull.base}", "repo": {"id": 1}},
            "labels": [{"name": name} for name in pull.labels],
            "draft": pull.draft,
        }


def forge_for(lab, *numbers: int, **details) -> StandInGitHub:
    """A stand-in that serves a lab's repository until the lab closes, with these PRs open."""
    github = lab.enter_context(StandInGitHub(lab.engine))
    lab.config["forge"] = github.config
    lab.env |= github.env
    for number in numbers:
        github.add_pull(number, **details)
    return github


def _error(status: int, message: str):
    return status, {"message": message}, {}


def _invalid(message: str):
    return 422, {"message": "Validation Failed", "errors": [{"code": "custom", "message": message}]}, {}


class _Handler(BaseHTTPRequestHandler):
    github: StandInGitHub

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        token = self.headers.get("Authorization", "").partition(" ")[2] or None
        request = Request(self.command, url.path, token, body)
        status, reply, headers = self.github.answer(request, dict(parse_qsl(url.query)))
        if status is None:
            return
        content = b"" if reply is None else json.dumps(reply).encode()
        self.send_response(status)
        usual = {"X-GitHub-Request-Id": "stand-in", "X-GitHub-Enterprise-Version": "3.15.0"}
        usual |= {"X-RateLimit-Limit": "5000"} if self.github.rate_limited else {}
        for name, value in {**usual, "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_: object) -> None:
        """Keeps the tests' output clean."""
