"""The example's PRs to llama.cpp. Authors and dates are fixed, so the same edits always give the same commit."""

import os
import subprocess
import tempfile
from pathlib import Path

# A file, a text that it holds exactly once, and the text to put in its place.
Edit = tuple[str, str, str]

PARSER = "common/chat-peg-parser.cpp"
KERNELS = "ggml/src/ggml-cpu/ops.cpp"

PULL_REQUESTS: dict[int, tuple[str, list[Edit]]] = {
    # Harmless.
    1: (
        "Reserve more room for escapes in the tool-call parser",
        [(PARSER, "reserve(input.size() + 16)", "reserve(input.size() + 64)")],
    ),
    # Faulty: it cuts at the last comma, trailing or not, so a call with several arguments loses one.
    2: (
        "Drop a trailing comma from a tool call's arguments",
        [(PARSER, "args_target() = std::string(text);", "args_target() = text.substr(0, text.rfind(','));")],
    ),
    # Faulty: it loses the factor of 2, so positions are rotated by the wrong angles.
    3: (
        "Simplify the frequency step in the RoPE kernel",
        [(KERNELS, "powf(freq_base, -2.0f/n_dims)", "1.0f/powf(freq_base, 1.0f/n_dims)")],
    ),
}

GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in {"NAME": "Example", "EMAIL": "example@example.com", "DATE": "2026-01-01T00:00:00Z"}.items()
}


def git(folder: Path, *args: str | Path) -> str:
    env = os.environ | GIT_SETTINGS
    return subprocess.check_output(["git", "-C", folder, *args], env=env, text=True).strip()


def add_pull_request(repo: Path | str, number: int, title: str, edits: list[Edit], start: str = "main") -> str:
    """Commit the edits on top of `start` as refs/pull/NUMBER/head. The repository's working copy is left alone."""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        git(copy, "clone", "--quiet", "--shared", "--no-checkout", Path(repo).absolute(), ".")
        git(copy, "update-ref", "HEAD", git(Path(repo), "rev-parse", "--verify", start))
        git(copy, "read-tree", "HEAD")
        git(copy, "checkout-index", "--", *{file for file, _, _ in edits})
        for file, old, new in edits:
            text = (copy / file).read_bytes().decode()
            if text.count(old) != 1:
                raise ValueError(f"#{number}: {file} must hold {old!r} once, and holds it {text.count(old)} times")
            (copy / file).write_bytes(text.replace(old, new).encode())
            git(copy, "update-index", "--", file)
        git(copy, "commit", "-m", title)
        git(copy, "push", "--quiet", "--force", "origin", f"HEAD:refs/pull/{number}/head")
        return git(copy, "rev-parse", "HEAD")
