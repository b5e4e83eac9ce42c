"""What travels to a box: the runner, and git objects."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import IO

import orchestrator
from orchestrator.contract.plan import Source
from orchestrator.source.git import CommitId, Repo
from orchestrator.source.stack.model import Submodule

_PACKAGES = ("contract", "runner")
INSTALLER = (
    "import io,os,shutil,sys,zipfile;"
    "sys.version_info<(3,10) and sys.exit('Python 3.10 or newer is needed; name one with `python` in targets.yaml');"
    "home=sys.argv[1];draft=home+'.'+str(os.getpid());"
    "zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read())).extractall(draft);"
    "os.spawnlp(os.P_WAIT,'mv','mv','-T',draft,home);shutil.rmtree(draft,True)"
)


@cache
def _runner_files() -> dict[str, bytes]:
    root = Path(orchestrator.__file__).parents[1]
    modules = [path for package in _PACKAGES for path in (root / "orchestrator" / package).rglob("*.py")]
    files = {str(path.relative_to(root)): path.read_bytes() for path in modules}
    entry = b"from orchestrator.runner.main import main\n\nmain()\n"
    return {**dict(sorted(files.items())), "orchestrator/__init__.py": b"", "__main__.py": entry}


@cache
def runner_version() -> str:
    return hashlib.sha256(repr(_runner_files()).encode()).hexdigest()[:16]


def runner_zip() -> bytes:
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in _runner_files().items():
                archive.writestr(name, content)
        return buffer.getvalue()


def sources_of(repo: Repo, commit: CommitId, submodules: Sequence[Submodule]) -> list[Source]:
    sources = []
    for place in (Submodule("", commit), *submodules):
        raw = repo.call("cat-file", "commit", place.commit).stdout
        sources.append(Source(place.path, place.commit, raw.split()[1].decode(), base64.b64encode(raw).decode()))
    return sources


def write_pack(repo: Repo, trees: Collection[str], held: Collection[str], file: IO[bytes]) -> None:
    """The files of `trees` that are not in `held`, with no history."""
    kinds = repo.text("cat-file", "--batch-check", stdin="".join(f"{tree}\n" for tree in held).encode())
    shared = [f"^{line.split()[0]}" for line in kinds.splitlines() if " tree " in line]
    revisions = "".join(f"{revision}\n" for revision in (*trees, *shared)).encode()
    file.flush()
    repo.call("pack-objects", "--revs", "--stdout", "-q", "--delta-base-offset", stdin=revisions, stdout=file)
