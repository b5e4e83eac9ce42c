"""The box's store of git trees. It holds no history, and never talks to the origin."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import IO

from orchestrator.contract.files import locked
from orchestrator.contract.reads import DIFF_COMMAND
from orchestrator.runner.endings import Trouble

_MAX_PACKS = 40


def git(*args: str | Path, stdin: bytes | IO[bytes] = b"", cwd: Path | None = None, **env: str) -> str:
    """Run git with none of the box's own git settings, so that every box checks out the same bytes."""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    clean |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C", **env}
    data, stream = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    try:
        done = subprocess.run(["git", *args], input=data, stdin=stream, capture_output=True, cwd=cwd, env=clean)
    except FileNotFoundError:
        raise Trouble("git is not installed on the box; install it") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise Trouble(f"git failed on the box: {said[-300:] or f'exit {done.returncode}'}", retry=True)
    return done.stdout.decode(errors="surrogateescape")


class Store:
    def __init__(self, workdir: Path) -> None:
        self.path = workdir / "store.git"
        self._lock = workdir / "store.lock"

    def receive(self, run: str, trees: Collection[str], pack: IO[bytes] | None) -> list[str] | None:
        """Hold `trees` for a run. If objects are missing, returns the trees that the store does have."""
        with locked(self._lock):
            if not (self.path / "objects/pack").is_dir():
                git("init", "-q", "--bare", "--template=", self.path)
            for cut_short in self.path.glob("objects/pack/tmp_*"):
                cut_short.unlink(missing_ok=True)
            if pack:
                self._git("index-pack", "--stdin", stdin=pack)
            held = set(self._refs().values())
            try:
                if new := set(trees) - held:
                    self._git("rev-list", "--objects", "--quiet", *new)
            except Trouble:
                return sorted(held)
            self._update([f"update refs/runs/{run}/{tree} {tree}" for tree in set(trees)])
        return None

    def forget(self, runs: Collection[str]) -> None:
        with locked(self._lock):
            self._update([f"delete {ref}" for ref in self._refs() if ref.split("/")[2] in runs])
            if len(list(self.path.glob("objects/pack/*.pack"))) > _MAX_PACKS:
                self._git("repack", "-adq", "--no-write-bitmap-index")

    def compare(self, one: str, other: str) -> str:
        return self._git(*DIFF_COMMAND, one, other)

    def _refs(self) -> dict[str, str]:
        listing = self._git("for-each-ref", "--format=%(refname) %(objectname)", "refs/runs")
        return dict(map(str.split, listing.splitlines()))

    def _update(self, commands: list[str]) -> None:
        for stale in (*self.path.glob("refs/**/*.lock"), *self.path.glob("*.lock")):
            stale.unlink()
        self._git("update-ref", "--stdin", stdin="".join(f"{command}\n" for command in commands).encode())

    def _git(self, *args: str, stdin: bytes | IO[bytes] = b"") -> str:
        return git(f"--git-dir={self.path}", *args, stdin=stdin)
