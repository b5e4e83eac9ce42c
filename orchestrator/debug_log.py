"""The controller's calls and transitions: always kept in the state folder, and on stderr with --verbose."""

import logging
import logging.handlers
import os
import re
import shlex
import sys
from functools import cache
from pathlib import Path

from orchestrator.contract.secrets import redact, secrets_in

FILE_NAME = "debug.log"
MAX_BYTES = 5_000_000
_LONGEST_ENTRY = 4000
# A token may be given as the user's name.
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+@")

_log = logging.getLogger("orchestrator")
_log.setLevel(logging.DEBUG)
# A full disk must not turn each entry into a traceback.
logging.raiseExceptions = False


class _Redacting(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s [%(process)d] %(message)s")
        self._secrets = secrets_in(os.environ)

    def format(self, record: logging.LogRecord) -> str:
        text = _LOGIN_IN_URL.sub("[redacted]@", super().format(record))
        entry = redact(text.encode(errors="replace"), self._secrets)
        return entry[:_LONGEST_ENTRY].decode(errors="replace")


def show_on_stderr() -> None:
    _add(logging.StreamHandler())


@cache
def keep_in(state: Path) -> None:
    """Log to this folder from now on. One older file is kept beside the newest."""
    _add(logging.handlers.RotatingFileHandler(state / FILE_NAME, "a", MAX_BYTES, 1, "utf-8", delay=True))
    _log.debug("train %s", shlex.join(sys.argv[1:]))


def _add(handler: logging.Handler) -> None:
    handler.setFormatter(_Redacting())
    _log.addHandler(handler)
