"""A folder that train owns, holding exactly one tree."""

from __future__ import annotations

import base64
import contextlib
import itertools
import os
import shutil
import time
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from orchestrator.contract.files import open_lock, try_lock
from orchestrator.contract.plan import Plan, Source
from orchestrator.runner.box.observer import folders_under
from orchestrator.runner.box.store import Store, git
from orchestrator.runner.endings import Trouble

_CONFIG = "[core]\nrepositoryformatversion = 0\nbare = false\nfilemode = true\nsymlinks = true\ntrustctime = false\n"
_CONFIG += "[gc]\nauto = 0\n"
_EXACT_BYTES = "* -text -eol -filter -ident -working-tree-encoding\n"


@contextlib.contextmanager
def claim(workdir: Path, plan: Plan, use: str) -> Iterator[Path]:
    """Take the first folder that no live run has. It is nearly always the same, which keeps objects reproducible."""
    for slot in itertools.count():
        folder = workdir / "checkouts" / f"{plan.project}-{plan.name}-{use}{slot or ''}"
        with open_lock(lock_of(folder)) as lock:
            if try_lock(lock):
                lock_of(folder).touch()
                yield folder
                return


def lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")


def check_out(folder: Path, workdir: Path, sources: Sequence[Source], keep: Sequence[str]) -> None:
    try:
        _update(folder, workdir, sources, keep)
    except (Trouble, OSError):
        remove(folder)
        _update(folder, workdir, sources, keep)


def remove(folder: Path) -> None:
    # Some tools (Go, Bazel) leave read-only folders behind.
    for parent, _, _ in os.walk(folder):
        with contextlib.suppress(OSError):
            os.chmod(parent, 0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _update(folder: Path, workdir: Path, sources: Sequence[Source], keep: Sequence[str]) -> None:
    for source in sources:
        root = folder / source.path
        inside = [os.path.relpath(path, source.path or ".") for path in keep]
        _point_at(root / ".git", Store(workdir).path, source)
        before = _entries(root)
        git("read-tree", "--reset", "-u", "--no-recurse-submodules", source.commit, cwd=root)
        after = _entries(root)
        for path in before.keys() - after.keys():
            if before[path].startswith("160000"):
                remove(root / path)
        git("clean", "-qffdx", *(f"--exclude=/{path}" for path in inside if not path.startswith("..")), cwd=root)
        _verify(root, source)
        _trust_the_index(root)


def touch_all(folder: Path, sources: Sequence[Source]) -> None:
    """A cache outside the checkout, such as ccache, does not open a file whose times it knows, which hides a read."""
    for source in sources:
        root = folder / source.path
        for path, entry in _entries(root).items():
            if entry.startswith("100"):
                os.utime(f"{root}/{path}")
        git("update-index", "-q", "--ignore-submodules", "--refresh", cwd=root)
        _trust_the_index(root)


def _trust_the_index(root: Path) -> None:
    """git reads a file again when it is no older than the index, and a build's `git status` would seem to need it."""
    os.utime(root / ".git/index", (time.time() + 2,) * 2)


def tracked_files(folder: Path, sources: Sequence[Source]) -> dict[str, str]:
    """The mode and object of each file of the tree and its submodules, by path."""
    return {
        os.path.join(source.path, path): entry
        for source in sources
        for path, entry in _entries(folder / source.path).items()
    }


def other_files(folder: Path, tracked: Container[str]) -> dict[str, tuple[int, int]]:
    """The size and time of each file that is not the tree's own, by path."""
    found = {}
    for place in folders_under(folder):
        with contextlib.suppress(OSError), os.scandir(folder / place) as entries:
            for entry in entries:
                path = os.path.join(place, entry.name)
                if path not in tracked and not entry.is_dir(follow_symlinks=False):
                    facts = entry.stat(follow_symlinks=False)
                    found[path] = facts.st_size, facts.st_mtime_ns
    return found


def _point_at(git_dir: Path, store: Path, source: Source) -> None:
    files = {
        "config": _CONFIG,
        "HEAD": f"{source.commit}\n",
        "shallow": f"{source.commit}\n",
        "info/attributes": _EXACT_BYTES,
        "objects/info/alternates": f"{store / 'objects'}\n",
        "refs/.keep": "",
    }
    for name, text in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_text(text)
    git(
        f"--git-dir={git_dir}",
        "hash-object",
        "-w",
        "-t",
        "commit",
        "--stdin",
        stdin=base64.b64decode(source.commit_object),
    )


def _entries(root: Path) -> dict[str, str]:
    lines = git("ls-files", "-sz", cwd=root).split("\0")[:-1]
    return {path: entry for entry, _, path in (line.partition("\t") for line in lines)}


def _verify(root: Path, source: Source) -> None:
    """Read every file: a new index has no timestamps that could vouch for one."""
    index = root / ".git/verify-index"
    index.unlink(missing_ok=True)
    git("read-tree", source.tree, cwd=root, GIT_INDEX_FILE=str(index))
    differing = git("diff", "--name-only", "--ignore-submodules", cwd=root, GIT_INDEX_FILE=str(index))
    if differing:
        names = ", ".join(differing.splitlines()[:5])
        raise Trouble(f"the checkout is not tree {source.tree[:12]} ({names}); `workdir` needs a POSIX file system")
