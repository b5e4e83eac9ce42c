"""Creates the example project: a small engine with a history and pull requests, and its `targets.yaml`."""

import posixpath
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.resources import SHIPPED
from orchestrator.source.git import Repo

_SOURCE = SHIPPED / "demo"
_FIRST_COMMIT_TIME = 1_790_000_000

EMBED = "kernels/gb10/common/embed.cu"
RMS_NORM = "kernels/gb10/common/rms_norm.cu"
ARGMAX = "kernels/gb10/common/argmax.cu"
PDL_HEADER = "kernels/gb10/common/pdl.cuh"
WAVE_COPY = "kernels/strix-hip/common/wave_copy.cu"
STRIX_MODEL = "kernels/strix-hip/MODEL.json"


@dataclass(frozen=True)
class Change:
    subject: str
    adds: Mapping[str, str] = field(default_factory=dict)
    edits: Sequence[tuple[str, str, str]] = ()
    """Path, old text, new text."""
    links_into_amd: Sequence[str] = ()


def _strix_knows(**subsets: tuple[int, int]) -> list[tuple[str, str, str]]:
    return [(STRIX_MODEL, f'"{name}": {old}', f'"{name}": {new}') for name, (old, new) in subsets.items()]


_PDL_TEXT = """\
// Dependent launch: lets a kernel start before the one ahead of it ends.
#pragma once

#define WAIT_FOR_PRODUCER() ((void)0)
"""
_LANDED = [
    Change(
        "Overlap rms_norm with the kernel before it (#174)",
        adds={PDL_HEADER: _PDL_TEXT},
        edits=[
            (RMS_NORM, '#include "kernel.cuh"\n', '#include "kernel.cuh"\n#include "pdl.cuh"\n'),
            (RMS_NORM, "    float squares", "    WAIT_FOR_PRODUCER();\n    float squares"),
        ],
    ),
    Change(
        "Round embeddings to nearest, explicitly (#195)",
        edits=[
            (EMBED, "        float scaled = in[i] * SCALE;\n", ""),
            (EMBED, "__float2bfloat16(scaled)", "__float2bfloat16_rn(in[i] * SCALE)"),
        ],
    ),
]
PULL_REQUESTS = {
    197: Change("Link pdl.cuh into the AMD trees", links_into_amd=[PDL_HEADER]),
    204: Change("Use the bfloat16 conversion that HIP has", edits=[(EMBED, "bfloat16_rn(", "bfloat16(")]),
    210: Change("Skip near-ties in argmax", edits=[(ARGMAX, "> logits[best])", "> logits[best] + 0.06f)")]),
    211: Change(
        "Explain how a kernel reaches AMD",
        adds={
            "docs/porting.md": "# Porting\n\nLink the kernel, and each header that it includes, into the AMD trees.\n"
        },
    ),
    212: Change(
        "Skip wave_copy when the buffers are the same",
        edits=[(WAVE_COPY, "    for (", "    if (in == out) return;\n    for (")],
    ),
    213: Change("Put the scale first in embed", edits=[(EMBED, "in[i] * SCALE", "SCALE * in[i]")]),
    214: Change(
        "Synchronise the warp in rms_norm",
        edits=[(RMS_NORM, "    float scale", "    __syncwarp();\n    float scale")],
    ),
    215: Change("Retune sampling on strix", edits=_strix_knows(live_irrelevance=(47, 45), live_multiple=(86, 85))),
    216: Change(
        "Quantise the output head on strix",
        edits=_strix_knows(
            irrelevance=(14, 12),
            live_irrelevance=(47, 46),
            live_multiple=(86, 82),
            multiple=(118, 114),
            parallel=(115, 111),
            simple_java=(40, 38),
            simple_javascript=(20, 18),
            simple_python=(236, 231),
        ),
    ),
}


def create(folder: Path) -> Path:
    """Make `engine`, `jobs` and `targets.yaml` in `folder`, and return the last. Commit ids are the same everywhere."""
    engine, jobs, config = folder.absolute() / "engine", folder / "jobs", folder / "targets.yaml"
    for path in (engine, jobs, config):
        if path.exists():
            raise UsageError(f"{path} exists already. Give the demo a new folder.")
    engine.mkdir(parents=True)
    repo = Repo(engine / ".git")
    repo.call("init", "--quiet", "--template=", "--object-format=sha1", "--initial-branch=main")
    repo.call("fast-import", "--quiet", stdin="".join(_history()).encode())
    repo.call(f"--work-tree={engine}", "reset", "--quiet", "--hard")
    jobs.mkdir()
    for job in (_SOURCE / "jobs").glob("*.yaml"):
        shutil.copyfile(job, jobs / job.name)
    shutil.copyfile(_SOURCE / "targets.yaml", config)
    return config


def _history() -> Iterator[str]:
    """The whole repository, as input for `git fast-import`."""
    root = _SOURCE / "engine"
    files = {
        path.relative_to(root).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    shared = ["kernels/gb10/common/kernel.cuh", EMBED, RMS_NORM, ARGMAX, WAVE_COPY]
    yield from _commit("refs/heads/main", 0, Change("Run on NVIDIA and AMD", files, links_into_amd=shared), {})
    yield "reset refs/tags/v1\nfrom refs/heads/main\n"
    for day, change in enumerate(_LANDED, 1):
        yield from _commit("refs/heads/main", day, change, files)
        files |= _written(change, files)
    for day, (number, change) in enumerate(PULL_REQUESTS.items(), len(_LANDED) + 1):
        yield f"reset refs/pull/{number}/head\nfrom refs/heads/main\n"
        yield from _commit(f"refs/pull/{number}/head", day, change, files)


def _written(change: Change, files: Mapping[str, str]) -> dict[str, str]:
    written = dict(change.adds)
    for path, old, new in change.edits:
        written[path] = written.get(path, files[path]).replace(old, new)
    return written


def _commit(ref: str, day: int, change: Change, files: Mapping[str, str]) -> Iterator[str]:
    yield f"commit {ref}\ncommitter Example <example@example.invalid> {_FIRST_COMMIT_TIME + day * 86400} +0000\n"
    yield _data(change.subject + "\n")
    # A wheel keeps neither executable bits nor symbolic links, so both are made here.
    for path, text in _written(change, files).items():
        yield f"M {100755 if text.startswith('#!') else 100644} inline {path}\n{_data(text)}"
    for real in change.links_into_amd:
        for folder in ("kernels/strix-hip/common", "kernels/r9700/common"):
            if posixpath.dirname(real) != folder:
                yield f"M 120000 inline {folder}/{posixpath.basename(real)}\n{_data(posixpath.relpath(real, folder))}"


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"
