"""Find the token meant for one forge, and no other's."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import UsageError
from orchestrator.forge.address import Address

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True)
class Token:
    source: str
    secret: str = field(repr=False)


def find_token(address: Address, in_variables: bool = True) -> Token | None:
    for source, text in _candidates(address, in_variables):
        if secret := text.strip():
            if not re.fullmatch(r"[!-~]+", secret):
                raise UsageError(f"{source} holds spaces or odd characters. Put the token there and nothing else.")
            return Token(source, secret)
    return None


def how_to_give_token(address: Address) -> str:
    login = f", run `gh auth login --hostname {address.host}`" if address.kind == "github" else ""
    return f"Set {_variables(address)[0]}{login} or save a token in ~/.config/train/tokens/{address.host}."


def _variables(address: Address) -> tuple[str, ...]:
    if address.kind == "gitea":
        return ("GITEA_TOKEN",)
    return _CLOUD_VARIABLES if address.is_github_cloud else _ENTERPRISE_VARIABLES


def _candidates(address: Address, in_variables: bool) -> Iterator[tuple[str, str]]:
    for name in ("TRAIN_TOKEN", *_variables(address)) if in_variables else ():
        yield f"${name}", os.environ.get(name, "")
    yield f"the token file for {address.host}", _saved(address.host)
    if address.kind == "github":
        yield "`gh auth token`", _ask_gh(address.host)


def _saved(host: str) -> str:
    """cron passes on no variables and often cannot open gh's keyring, but it can read a file."""
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "train", "tokens", host)
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Make it a file that you can read.") from None


def _ask_gh(host: str) -> str:
    # In a Codespace, gh would hand out GITHUB_TOKEN for any host.
    environment = {name: value for name, value in os.environ.items() if name not in _CLOUD_VARIABLES}
    try:
        done = subprocess.run(
            ["gh", "auth", "token", "--hostname", host],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout if done.returncode == 0 else ""
