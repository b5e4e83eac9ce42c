"""Recognise credentials, so that none is configured for a box or kept in a log."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

_PREFIXES = (b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"github_pat_", b"hf_", b"glpat-")
_TOKEN = re.compile(rb"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|hf_[A-Za-z0-9]{30,}|glpat-[\w-]{20,}")
_URL_PASSWORD = re.compile(rb"://[^/\s:@]{1,200}:[^/\s@]{1,500}@")
_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)$", re.IGNORECASE)
_SHORTEST_SECRET = 12
_PIECE = 1 << 20


def secrets_in(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET}


def redact(data: bytes, env: Mapping[str, str]) -> bytes:
    """Hide what looks like a token, and the values of `env`'s secret variables."""
    for value in secrets_in(env).values():
        data = data.replace(value.encode(errors="replace"), b"[redacted]")
    # Substring tests first: they are many times faster than the patterns, and logs run to gigabytes.
    if any(prefix in data for prefix in _PREFIXES):
        data = _TOKEN.sub(b"[redacted]", data)
    return _URL_PASSWORD.sub(b"://[redacted]@", data) if b"@" in data else data


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    """A megabyte or two at a time, cut at line ends so that no secret is split."""
    while piece := file.read(_PIECE) + file.readline(_PIECE):
        yield piece


def redact_file(path: Path, secrets: Mapping[str, str]) -> None:
    with path.open("rb") as file:
        if not any(value.encode(errors="replace") in piece for piece in pieces(file) for value in secrets.values()):
            return
        path.unlink()
        file.seek(0)
        with path.open("wb") as clean:
            clean.writelines(redact(piece, secrets) for piece in pieces(file))


def holds_token(text: str) -> bool:
    data = text.encode(errors="replace")
    return redact(data, {}) != data
