"""The controller's bare mirror of the origin, and the only code that talks to the origin."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.contract.files import locked
from orchestrator.errors import TrainError, UsageError
from orchestrator.source.git import CommitId, GitError, Repo
from orchestrator.source.stack.shallow import cuts
from orchestrator.source.stack.spec import Part

_OLDEST_GIT = (2, 38)
_FETCH = ("-c", "gc.autoDetach=false", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120", "fetch")
_FETCH_OPTIONS = ("-q", "--no-tags", "--no-recurse-submodules", "--update-shallow", "--no-write-fetch-head")
_ALL_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/origin/heads/*", "+refs/tags/*:refs/origin/tags/*")


class Mirror:
    def __init__(self, state: Path, origin: str) -> None:
        self.repo = Repo(state / "mirror.git")
        self.origin = origin
        self._lock = state / "mirror.lock"
        with locked(self._lock):
            if not (self.repo.path / "objects").is_dir():
                version = re.findall(r"\d+", self.repo.text("version"))
                if tuple(map(int, version[:2])) < _OLDEST_GIT:
                    raise TrainError(
                        f"git {'.'.join(version[:3])} cannot merge in a bare mirror. Install 2.38 or newer."
                    )
                self.repo.call("init", "-q", "--bare", "--template=")

    def tips(self, parts: Sequence[Part], timeout: float = 3600) -> list[CommitId | None]:
        """Fetch these PRs, branches and tags in one round trip. None stands for one that the origin lacks."""
        # A pattern, unlike a name, may match nothing; the `*` sits where it is least likely to match more.
        patterns = sorted({f"{ref[:-1]}*{ref[-1]}" for part in parts for ref in _refs_of(part)})
        with locked(self._lock):
            self._fetch(self.origin, [f"+refs/{ref}:refs/origin/{ref}" for ref in patterns], timeout=timeout)
            listing = self.repo.text("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/origin")
        found = {words[0].removeprefix("refs/origin/"): words[-1] for words in map(str.split, listing.splitlines())}
        return [next((CommitId(found[ref]) for ref in _refs_of(part) if ref in found), None) for part in parts]

    def resolve(self, parts: Sequence[Part]) -> list[CommitId]:
        commits = [self._resolved(part, tip) for part, tip in zip(parts, self.tips(parts), strict=True)]
        self.keep(commits, "seen")
        return commits

    def keep(self, commits: Iterable[CommitId], why: str) -> None:
        """Hold commits against garbage collection, whatever happens to their branches."""
        commands = "".join(f"update refs/{why}/{commit} {commit}\n" for commit in set(commits))
        with locked(self._lock):
            self._clear_stale_locks()
            self.repo.call("update-ref", "--stdin", stdin=commands.encode())

    def fetch_submodule(self, url: str, commit: CommitId) -> None:
        # The URL comes from the PR under test: it may name the controller's own disk only if the origin is there too.
        trusted = "1" if self.origin.startswith(("/", "file:")) else "0"
        env = {"GIT_PROTOCOL_FROM_USER": trusted}
        with locked(self._lock):
            try:
                self._fetch(url, [f"{commit}:refs/submodules/{commit}"], env=env)
            except GitError:
                self._fetch(url, [f"+refs/heads/*:refs/submodule-branches/{commit}/*"], env=env)
        if not self.repo.commit(commit):
            raise TrainError(f"The submodule {url} has no commit {commit[:12]}. Push it there first.")

    def _resolved(self, part: Part, tip: CommitId | None) -> CommitId:
        if part.pin:
            return self._pinned(part, part.pin, tip)
        if tip:
            return tip
        if part.number:
            raise UsageError(
                f"There is no PR #{part.number}: the origin has no refs/pull/{part.number}/head. Check the number."
            )
        if re.fullmatch(r"[0-9a-fA-F]{7,40}", part.name) and (commit := self._find_commit(part.name.lower())):
            return commit
        raise UsageError(f"The origin has no branch, tag or commit `{part.name}`. Check the name, or give a full hash.")

    def _pinned(self, part: Part, pin: str, tip: CommitId | None) -> CommitId:
        commit = self.repo.commit(pin) or self._find_commit(pin)
        if commit and (
            len(pin) == len(commit)
            or (tip and self.repo.is_ancestor(commit, tip))
            or self.repo.commit(f"refs/seen/{commit}")
        ):
            return commit
        raise UsageError(f"{pin} is not a commit of {part.number or part.name}. Check it, or give the full hash.")

    def _find_commit(self, prefix: str) -> CommitId | None:
        attempts = [[*_ALL_BRANCHES_AND_TAGS], [f"{prefix}:refs/seen/{prefix}"] if len(prefix) == 40 else []]
        for refspecs in filter(None, attempts):
            if self.repo.commit(prefix):
                break
            with locked(self._lock):
                self._fetch(self.origin, refspecs, ok=(0, 1, 128))
        return self.repo.commit(prefix)

    def _fetch(
        self,
        url: str,
        refspecs: Sequence[str],
        ok: Sequence[int] = (0,),
        env: dict[str, str] | None = None,
        timeout: float = 3600,
    ) -> None:
        self._clear_stale_locks()
        # A plain fetch never goes behind a cut, even once the origin has that history.
        deepen = ["--unshallow"] if url == self.origin and cuts(self.repo) else []
        try:
            arguments = (*_FETCH, *_FETCH_OPTIONS, *deepen, "--prune", "--", url, *refspecs)
            self.repo.call(*arguments, ok=ok, env=env, user_config=True, timeout=timeout)
        except GitError as error:
            cause = str(error).partition("failed: ")[2].partition("\n")[0] or str(error)
            if url == self.origin and url.startswith("/") and "not appear to be a git repository" in cause:
                raise UsageError(f"There is no git repository at {url}. Correct `repo` in targets.yaml.") from None
            if url == self.origin and "lazy fetching" in cause:
                raise UsageError(f"{url} is a partial clone. Point `repo` at a whole one, or at its origin.") from None
            raise GitError(
                f"Cannot fetch {url}: {cause.rstrip('. ')}. Check that `git ls-remote` reaches it."
            ) from None

    def _clear_stale_locks(self) -> None:
        """Refs change only under the mirror's lock, so git's own lock files are left by a killed controller."""
        for stale in (*self.repo.path.glob("*.lock"), *self.repo.path.glob("refs/**/*.lock")):
            stale.unlink(missing_ok=True)


def _refs_of(part: Part) -> list[str]:
    if part.number:
        return [f"pull/{part.number}/head"]
    if part.name.startswith(("refs/heads/", "refs/tags/")):
        return [part.name.removeprefix("refs/")]
    return [f"heads/{part.name}", f"tags/{part.name}"]
