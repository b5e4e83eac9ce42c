"""Finds the HTTP exchanges in a copy of the relay's traffic."""

from __future__ import annotations

import http.client
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from orchestrator.runner.workloads.atlas.relay import Piece


@dataclass
class Exchange:
    request: bytearray = field(default_factory=bytearray)
    response: bytearray = field(default_factory=bytearray)


class Message(NamedTuple):
    first_line: list[str]
    content_type: str
    body: bytes


def exchanges(pieces: Iterable[Piece]) -> Iterator[Exchange]:
    """Each one as its response begins. The response grows as later ones are taken."""
    current: dict[int, Exchange] = {}
    for connection, from_client, data in pieces:
        if not data:
            current.pop(connection, None)
            continue
        if connection not in current or (from_client and current[connection].response):
            current[connection] = Exchange()
        exchange = current[connection]
        begins = not from_client and not exchange.response
        (exchange.request if from_client else exchange.response).extend(data)
        if begins:
            yield exchange


def message(raw: bytearray) -> Message:
    stream = io.BytesIO(raw)
    first_line = stream.readline().decode("latin-1").split()
    headers = http.client.parse_headers(stream)
    chunked = "chunked" in headers.get("Transfer-Encoding", "").lower()
    return Message(first_line, headers.get_content_type(), b"".join(_chunks(stream)) if chunked else stream.read())


def _chunks(stream: io.BytesIO) -> Iterator[bytes]:
    """The last, empty one may be missing: Atlas's client hangs up at `[DONE]`."""
    while size := int(stream.readline().partition(b";")[0].strip() or b"0", 16):
        yield stream.read(size)
        stream.readline()
