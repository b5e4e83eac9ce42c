"""A real Gitea on loopback."""

import os
import pwd
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.rigs.daemon import output_of, running, wait_for
from tests.rigs.sshd import free_port
from tests.rigs.tools import tool


class Gitea:
    """Made by `real_gitea()`. A `repo` is OWNER/NAME, and calls act as its owner unless `user` says otherwise."""

    def __init__(self, folder: Path, port: int, command: Sequence[object], account: dict) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self.api = f"{self.url}/api/v1"
        self.log = folder / "gitea.log"
        self.tokens: dict[str, str] = {}
        self._command = command
        self._account = account

    def add_user(self, name: str, scopes: str = "all") -> str:
        """Returns the user's token."""
        output = output_of(
            *self._command,
            *("admin", "user", "create", "--username", name, "--email", f"{name}@example.invalid"),
            *("--password", secrets.token_hex(), "--must-change-password=false"),
            *("--access-token", "--access-token-scopes", scopes),
            **self._account,
        )
        self.tokens[name] = next(line for line in output.splitlines() if "Access token" in line).split()[-1]
        return self.tokens[name]

    def call(self, user: str, method: str, path: str, **body):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        response = httpx.request(method, f"{self.api}/{path}", json=body or None, headers=headers, timeout=60)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def in_repo(self, repo: str, method: str, path: str, user: str | None = None, **body):
        return self.call(user or _owner(repo), method, f"repos/{repo}/{path}".rstrip("/"), **body)

    def clone_url(self, repo: str) -> str:
        return f"{self.url}/{repo}.git"

    def create_repo(self, repo: str, source: Path, branch: str = "main", private: bool = False) -> None:
        """From one branch of a local repository. The owner is created when new."""
        owner, name = repo.split("/")
        self._ensure_user(owner)
        self.call(owner, "POST", "user/repos", name=name, default_branch=branch, private=private)
        self.push(repo, source, branch)

    def fork(self, repo: str, user: str) -> str:
        """Returns the fork's OWNER/NAME. The user is created when new."""
        self._ensure_user(user)
        return self.in_repo(repo, "POST", "forks", user, name=repo.split("/")[1])["full_name"]

    def push(self, repo: str, source: Path, branch: str, commit: str | None = None) -> str:
        """Set `branch` to `commit` (default: the local branch of that name), and wait for its PRs to follow."""
        head = output_of("git", "-C", source, "rev-parse", commit or branch)
        self.git_push(_owner(repo), repo, source, f"+{head}:refs/heads/{branch}")
        wait_for("the branch", lambda: self._branch_heads(repo).get(branch) == head, self.log)
        home = self.in_repo(repo, "GET", "").get("parent", {}).get("full_name", repo)
        for pull in self._all(home, "pulls"):
            if pull["head"]["label"] == branch and pull["head"]["repo"]["full_name"] == repo:
                self._wait_for_head(home, pull["number"], head)
        return head

    def git_push(self, user: str, repo: str, source: Path, *arguments: str) -> None:
        output_of("git", "-C", source, *self._git_login(user), "push", self.clone_url(repo), *arguments)

    def open_pull(
        self, repo: str, branch: str, title: str = "", base: str = "main", fork: str = "", labels: Sequence[str] = ()
    ) -> int:
        """From a pushed branch of `repo`, or of `fork` and then by the fork's owner. Returns its number."""
        author = _owner(fork or repo)
        head = f"{author}:{branch}" if fork else branch
        pull = self.in_repo(repo, "POST", "pulls", author, head=head, base=base, title=title or branch)
        self._wait_for_head(repo, pull["number"], pull["head"]["sha"])
        for name in labels:
            self.label(repo, pull["number"], name)
        return pull["number"]

    def label(self, repo: str, number: int, name: str) -> None:
        if name not in {label["name"] for label in self._all(repo, "labels")}:
            self.in_repo(repo, "POST", "labels", name=name, color="#00aabb")
        self.in_repo(repo, "POST", f"issues/{number}/labels", labels=[name])

    def comments(self, repo: str, number: int) -> list[dict]:
        """Gitea's own JSON, oldest first: `id`, `body`, `user`, `updated_at`."""
        return self.in_repo(repo, "GET", f"issues/{number}/comments")

    def statuses(self, repo: str, sha: str) -> list[dict]:
        """Every status ever set, in Gitea's own JSON, oldest first: `context`, `status`, `description`."""
        return sorted(self._all(repo, f"commits/{sha}/statuses", "&sort=highestindex"), key=lambda status: status["id"])

    def writes(self) -> list[str]:
        """Each API request so far that was not a GET and was not refused as invalid, from Gitea's access log."""
        lines = self.log.with_name("access.log").read_text().splitlines()
        calls = [line.strip() for line in lines if " /api/v1/" in line]
        return [call for call in calls if not call.startswith("GET ") and not call.endswith(" 422")]

    def is_up(self) -> bool:
        try:
            return httpx.get(f"{self.url}/api/healthz").is_success
        except httpx.TransportError:
            return False

    def _ensure_user(self, name: str) -> None:
        if name not in self.tokens:
            self.add_user(name)

    def _all(self, repo: str, path: str, query: str = "") -> list[dict]:
        found, page = [], 1
        while more := self.in_repo(repo, "GET", f"{path}?page={page}{query}"):
            found, page = found + more, page + 1
        return found

    def _branch_heads(self, repo: str) -> dict[str, str]:
        return {branch["name"]: branch["commit"]["id"] for branch in self._all(repo, "branches")}

    def _git_login(self, user: str) -> tuple[str, str]:
        return "-c", f"http.extraHeader=Authorization: token {self.tokens[user]}"

    def _wait_for_head(self, repo: str, number: int, head: str) -> None:
        ask = ("git", *self._git_login(_owner(repo)), "ls-remote", self.clone_url(repo), f"refs/pull/{number}/head")
        wait_for(f"the head of PR {number}", lambda: output_of(*ask).startswith(head), self.log)


@contextmanager
def real_gitea(settings: Mapping[str, Mapping[str, object]] | None = None) -> Iterator[Gitea]:
    """`settings` adds to app.ini, by section."""
    # Gitea refuses root, and another user can enter neither root's tool cache nor pytest's folders.
    with tempfile.TemporaryDirectory(prefix="train-gitea-") as name:
        folder, port = Path(name), free_port()
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        account = {"cwd": folder, "env": {"HOME": name, "USER": user.pw_name, "PATH": "/usr/local/bin:/usr/bin:/bin"}}
        if os.geteuid() == 0:
            account |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        ini = folder / "app.ini"
        ini.write_text(_ini(folder, port, settings or {}))
        for path in (folder, ini):
            os.chown(path, user.pw_uid, -1)
        command = [shutil.copy(tool("gitea/bin/gitea"), folder), "--work-path", folder, "--config", ini]
        gitea = Gitea(folder, port, command, account)
        with running([*command, "web"], gitea.log, **account):
            wait_for("Gitea to start", gitea.is_up, gitea.log)
            yield gitea


def _owner(repo: str) -> str:
    return repo.split("/")[0]


def _ini(folder: Path, port: int, extra: Mapping[str, Mapping[str, object]]) -> str:
    sections = {
        "server": {
            "HTTP_ADDR": "127.0.0.1",
            "HTTP_PORT": port,
            "ROOT_URL": f"http://127.0.0.1:{port}/",
            "LOCAL_ROOT_URL": f"http://127.0.0.1:{port}/",
            "DISABLE_SSH": True,
            "OFFLINE_MODE": True,
        },
        "database": {"DB_TYPE": "sqlite3", "PATH": folder / "gitea.db", "SQLITE_JOURNAL_MODE": "WAL"},
        "security": {"INSTALL_LOCK": True},
        "cron.update_checker": {"ENABLED": False},
        "actions": {"ENABLED": False},
        "log": {
            "logger.access.MODE": "requests",
            "ACCESS_LOG_TEMPLATE": "{{.Ctx.Req.Method}} {{.Ctx.Req.URL.Path}} {{.ResponseWriter.Status}}",
        },
        "log.requests": {"MODE": "file", "FILE_NAME": folder / "access.log", "FLAGS": "none"},
    }
    return "".join(
        f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in {**sections.get(name, {}), **extra.get(name, {})}.items())
        for name in {**sections, **extra}
    )
