"""Reading blobs in bulk, and remembering what was worked out from them."""

import contextlib
import marshal
import os
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from orchestrator.source.git import GitError, Repo

MAX_BLOB_BYTES = 32 << 20
_BATCH_BYTES = 32 << 20
_MAX_REMEMBERED = 1_000_000

Fact = TypeVar("Fact")


def as_text(data: bytes) -> str:
    """Bytes that are not UTF-8 stay distinct from each other, and printable."""
    return data.decode(errors="backslashreplace")


def read_blobs(repo: Repo, blobs: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
    """Each blob with its content, or with None if it is over the size limit."""
    if not blobs:
        return
    sizes = _cat_file(repo, "--batch-check=%(objectsize)", blobs).splitlines()
    batch: dict[str, int] = {}
    held = 0
    for blob, size in zip(blobs, sizes, strict=True):
        if not size.isdigit():
            raise GitError(f"The mirror {repo.path} lacks the object {blob}. Delete the mirror and run again.")
        if int(size) > MAX_BLOB_BYTES:
            yield blob, None
            continue
        batch[blob] = int(size)
        held += int(size)
        if held > _BATCH_BYTES:
            yield from _contents(repo, batch)
            batch, held = {}, 0
    yield from _contents(repo, batch)


def _cat_file(repo: Repo, mode: str, blobs: Iterable[str]) -> bytes:
    return repo.call("cat-file", "--buffer", mode, stdin="\n".join(blobs).encode()).stdout


def _contents(repo: Repo, sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
    output = _cat_file(repo, "--batch=", sizes)
    start = 1
    for blob, size in sizes.items():
        yield blob, output[start : start + size]
        start += size + 2


class BlobFacts(Generic[Fact]):
    """The results of a pure function of a blob, kept in the mirror between runs. Deleting the file is always safe."""

    def __init__(self, repo: Repo, name: str, learn: Callable[[bytes | None], Fact], settings: str = "") -> None:
        self._repo = repo
        self._learn = learn
        self._file = repo.path / "train-cache" / name
        # Editing the module that learns the facts, or its settings, forgets them.
        code = Path(str(sys.modules[learn.__module__].__file__)).read_bytes()
        self._recipe = zlib.crc32(code + f"{settings}{sys.version}".encode())
        self._unsaved = 0
        self.known: dict[str, Fact] = self._load()

    def learn(self, blobs: Iterable[str]) -> None:
        """Make sure that `known` holds these blobs."""
        known = self.known
        new = dict.fromkeys([blob for blob in blobs if blob not in known])
        for blob, content in read_blobs(self._repo, new):
            known[blob] = self._learn(content)
        self._unsaved += len(new)
        if self._unsaved > len(known) // 100:
            self._save()

    def _seal(self, body: bytes) -> bytes:
        return zlib.crc32(body, self._recipe).to_bytes(4)

    def _load(self) -> dict[str, Fact]:
        try:
            saved = self._file.read_bytes()
        except OSError:
            return {}
        known: dict[str, Fact] = marshal.loads(saved[4:]) if saved[:4] == self._seal(saved[4:]) else {}
        return known if len(known) <= _MAX_REMEMBERED else {}

    def _save(self) -> None:
        self._unsaved = 0
        body = marshal.dumps(self.known)
        draft = self._file.with_suffix(f".{os.getpid()}")
        with contextlib.suppress(OSError):  # A full or read-only disk only costs time.
            self._file.parent.mkdir(exist_ok=True)
            try:
                draft.write_bytes(self._seal(body) + body)
                draft.replace(self._file)
            finally:
                draft.unlink(missing_ok=True)
