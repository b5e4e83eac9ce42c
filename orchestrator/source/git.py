"""A git repository on the controller, driven through the `git` command."""

import logging
import os
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NewType

from orchestrator.errors import TrainError

CommitId = NewType("CommitId", str)
TreeId = NewType("TreeId", str)
PrNumber = NewType("PrNumber", int)

# Set when train is started from a git hook; they would aim our commands at the user's own checkout.
_CALLERS_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_WITHOUT_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}

log = logging.getLogger(__name__)


class GitError(TrainError):
    pass


@dataclass(frozen=True)
class Repo:
    path: Path

    def call(
        self,
        *args: str,
        stdin: bytes = b"",
        ok: Collection[int] = (0,),
        env: Mapping[str, str] | None = None,
        user_config: bool = False,
        timeout: float = 3600,
        stdout: IO[bytes] | int = subprocess.PIPE,
    ) -> subprocess.CompletedProcess[bytes]:
        """Run git. Only calls to the origin read the user's configuration, so merges are the same for everyone."""
        log.debug("git %s", " ".join(args))
        environment = {name: value for name, value in os.environ.items() if name not in _CALLERS_REPOSITORY}
        environment |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1"}
        environment |= {} if user_config else _WITHOUT_USER_CONFIG
        try:
            done = subprocess.run(
                ["git", f"--git-dir={self.path}", *args],
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                env=environment | dict(env or {}),
                timeout=timeout,
            )
        except FileNotFoundError:
            raise GitError("git is not installed. Install git 2.38 or newer.") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} gave no answer in {timeout:.0f} s. Check the network.") from None
        if done.returncode not in ok:
            raise GitError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done

    def text(self, *args: str, stdin: bytes = b"", ok: Collection[int] = (0,)) -> str:
        return self.call(*args, stdin=stdin, ok=ok).stdout.decode(errors="replace").rstrip("\n")

    def commit(self, name: str) -> CommitId | None:
        found = self.text("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}", ok=(0, 1, 128))
        return CommitId(found) if found else None

    def tree_of(self, commit: CommitId) -> TreeId:
        return TreeId(self.text("rev-parse", f"{commit}^{{tree}}"))

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.call("merge-base", "--is-ancestor", older, newer, ok=(0, 1, 128)).returncode == 0

    def changed_paths(self, old: str, new: str) -> list[str]:
        """Both names of a renamed file are listed."""
        return self.text("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new).split("\0")[:-1]
