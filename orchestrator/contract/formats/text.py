"""Plain text out of what programs print."""

import re

_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


def uncoloured(data: bytes) -> bytes:
    return _COLOUR.sub(b"", data) if b"\x1b" in data else data
