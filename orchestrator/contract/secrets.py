"""Recognise credentials, so that none is configured for a box or kept in a log."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, quote_plus

API_KEY_VARIABLE = "TRAIN_API_KEY"
"""Where commands find the key that a profile's `api_key_env` names."""
SHORTEST_API_KEY = 8
"""Hiding a shorter one would garble the log that is scanned for faults."""

_PREFIXES = (b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"github_pat_", b"hf_", b"glpat-")
_TOKEN = re.compile(rb"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|hf_[A-Za-z0-9]{30,}|glpat-[\w-]{20,}")
_URL_PASSWORD = re.compile(rb"://[^/\s:@]{1,200}:[^/\s@]{1,500}@")
_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY)$", re.IGNORECASE)
_SHORTEST_SECRET = 12
_PIECE = 1 << 20


def secrets_in(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _SECRET_NAME.search(name) and len(value) >= _shortest(name)}


def as_secrets(api_keys: Mapping[str, str]) -> dict[str, str]:
    """The same values, under names that have them redacted."""
    return {f"{name}_{API_KEY_VARIABLE}": key for name, key in api_keys.items()}


def _shortest(name: str) -> int:
    return SHORTEST_API_KEY if name.endswith(API_KEY_VARIABLE) else _SHORTEST_SECRET


def redact(data: bytes, env: Mapping[str, str]) -> bytes:
    """Hide what looks like a token, and the values of `env`'s secret variables."""
    for spelling in _spellings(secrets_in(env)):
        data = data.replace(spelling, b"[redacted]")
    # Substring tests first: they are many times faster than the patterns, and logs run to gigabytes.
    if any(prefix in data for prefix in _PREFIXES):
        data = _TOKEN.sub(b"[redacted]", data)
    return _URL_PASSWORD.sub(b"://[redacted]@", data) if b"@" in data else data


def redact_all(value: Any, env: Mapping[str, str]) -> Any:
    """Redact every text in some JSON, keys included."""
    if isinstance(value, str):
        return redact(value.encode(errors="replace"), env).decode(errors="replace")
    if isinstance(value, dict):
        return {redact_all(key, env): redact_all(inner, env) for key, inner in value.items()}
    if isinstance(value, list):
        return [redact_all(inner, env) for inner in value]
    return value


def _spellings(secrets: Mapping[str, str]) -> list[bytes]:
    """Each value as it is, and as it stands in XML, JSON and URLs. Longest first, since one may hold another."""
    texts = {text for value in secrets.values() for text in (value, *_in_xml(value), json.dumps(value)[1:-1])}
    texts |= {quoted for value in secrets.values() for quoted in (quote(value), quote(value, ""), quote_plus(value))}
    return sorted((text.encode(errors="replace") for text in texts), key=len, reverse=True)


def _in_xml(value: str) -> tuple[str, str]:
    text = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text, text.replace('"', "&quot;")


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    """A megabyte or two at a time, cut at line ends so that no secret is split."""
    while piece := file.read(_PIECE) + file.readline(_PIECE):
        yield piece


def redact_file(path: Path, secrets: Mapping[str, str]) -> None:
    with path.open("rb") as file:
        if not any(spelling in piece for piece in pieces(file) for spelling in _spellings(secrets)):
            return
        path.unlink()
        file.seek(0)
        with path.open("wb") as clean:
            clean.writelines(redact(piece, secrets) for piece in pieces(file))


def holds_token(text: str) -> bool:
    data = text.encode(errors="replace")
    return redact(data, {}) != data
