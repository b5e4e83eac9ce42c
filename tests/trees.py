"""Real git trees from a mapping of paths, for the tests of reach and findings."""

import os
from dataclasses import dataclass

from orchestrator.source.git import Repo, TreeId
from orchestrator.source.reach import Scope, Survey


@dataclass(frozen=True)
class Link:
    target: str


SUBMODULE = object()
GB10 = Scope("sparky", "nvidia", "sm_121", ("kernels/gb10",))
STRIX = Scope("strix", "amd", "gfx1151", ("kernels/strix-hip",), ("crates/kernels/compat",))
R9700 = Scope("r9700", "amd", "gfx1201", ("kernels/strix-hip",), ("crates/kernels/compat",))


def bare_repo(folder):
    repo = Repo(folder / "mirror.git")
    repo.call("init", "-q", "--bare")
    return repo


def write_tree(repo, files):
    """A value of None leaves its path out."""
    stream = [b"commit refs/heads/scratch\ncommitter t <t@example.invalid> 0 +0000\ndata 0\n"]
    for path, value in files.items():
        name = b'"' + b"".join(b"\\%03o" % byte for byte in os.fsencode(path)) + b'"'
        if value is SUBMODULE:
            stream.append(b"M 160000 %s %s\n" % (b"1" * 40, name))
        elif value is not None:
            mode, data = (b"120000", value.target) if isinstance(value, Link) else (b"100644", value)
            data = os.fsencode(data)
            stream.append(b"M %s inline %s\ndata %d\n%s\n" % (mode, name, len(data), data))
    repo.call("fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return TreeId(repo.text("rev-parse", "scratch^{tree}"))


def survey_of(repo, scopes=(GB10, STRIX, R9700), ignore=("docs/**", "*.md")):
    return Survey(repo, scopes, ignore)
