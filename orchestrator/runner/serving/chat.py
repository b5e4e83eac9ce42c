"""One request to an OpenAI-compatible chat server."""

import http.client
import json
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from orchestrator.contract.formats.replies import Reply, joined_reply, whole_reply

MAX_REPLY_BYTES = 16 << 20

_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_REFUSALS = (400, 413, 422)
_GAVE_UP = {"error": "", "abort": "", "timeout": "; if it is only slow, raise the server's own request timeout"}
# How the error begins when a server cannot parse what its model wrote: Ollama's, llama.cpp's, then vLLM's.
_MALFORMED_CALL = re.compile(
    r"error parsing tool call|failed to parse JSON|XML syntax error|invalid character '|unexpected end of JSON input"
    r"|Failed to parse input at pos|The model produced output that does not match|Invalid diff: "
    r"|Unexpected token \d+ while expecting start token|unexpected tokens remaining in message header"
)


class ChatError(Exception):
    """The server gave no usable reply. The message is one line."""


class MalformedCall(ChatError):
    """The server works, and could not parse the call that the model wrote."""


class Refused(ChatError):
    """The server does not take this request: it is too long, or has a field that the server lacks."""


class StreamCut(ChatError):
    """The stream ended early, and gave no reason."""


@dataclass(frozen=True)
class Completion:
    """A reply with all that came with it."""

    reply: Reply
    choices: list[dict[str, Any]]
    """As the server sent them: one, or one for each piece of a stream."""
    usage: dict[str, Any]
    arrivals: list[float]
    """For a stream: the seconds from the request to each piece that held output."""

    @property
    def finish_reason(self) -> str:
        return next((str(choice["finish_reason"]) for choice in self.choices if choice.get("finish_reason")), "")


@dataclass
class Received:
    """A response's body, with the time at which each part of it came."""

    payload: bytearray = field(default_factory=bytearray)
    ends: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def add(self, part: bytes, seconds: float) -> None:
        self.payload += part
        self.ends.append(len(self.payload))
        self.times.append(seconds)

    def events(self) -> Iterator[tuple[bytes, float]]:
        for event in re.finditer(rb"(?m)(?:^|\r)data:([^\r\n]*)", self.payload):
            if event[1].strip() not in (b"", b"[DONE]"):
                yield bytes(event[1].strip()), self.times[bisect_left(self.ends, event.end())]


def complete(url: str, body: dict[str, object], timeout: float, api_key: str | None = None) -> Reply:
    return exchange(url, body, timeout, api_key).reply


def exchange(url: str, body: dict[str, object], timeout: float, api_key: str | None = None) -> Completion:
    """Post `body` to the server at `url`."""
    response, received = request(url.rstrip("/") + "/v1/chat/completions", body, timeout, api_key)
    return parse(response.status, response.headers.get_content_type(), received)


def request(
    url: str, body: dict[str, object] | None, timeout: float, api_key: str | None
) -> tuple[http.client.HTTPResponse, Received]:
    """A POST, or with no body a GET. http.client follows no redirect and knows no proxy."""
    address = urlsplit(url)
    connect = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
    content = None if body is None else json.dumps(body).encode()
    began = time.monotonic()
    try:
        with closing(connect(address.netloc, timeout=timeout)) as connection:
            connection.request("POST" if content else "GET", address.path, content, headers)
            with connection.getresponse() as response:
                return response, _read(response, began, timeout)
    except TimeoutError as error:
        raise ChatError(f"the server did not answer within {timeout:g} s") from error
    except (OSError, http.client.HTTPException) as error:
        raise ChatError(f"the request failed: {error!r}") from error


def parse(status: int, content_type: str, received: Received) -> Completion:
    payload = bytes(received.payload)
    if status != 200:
        kind = _kind_of_error(payload) if status == 500 else Refused if status in _REFUSALS else ChatError
        raise kind(f"the server answered HTTP {status}: {_excerpt(payload)}")
    try:
        if content_type == "text/event-stream":
            return _streamed(received)
        whole = json.loads(payload)
        choice = whole["choices"][0]
        _refuse_if_given_up(choice)
        return Completion(whole_reply(choice["message"]), [choice], dict(whole.get("usage") or {}), [])
    except _WRONG_SHAPE as error:
        raise ChatError(f"the server's reply is not a chat completion: {_excerpt(payload)}") from error


def _read(response: http.client.HTTPResponse, began: float, timeout: float) -> Received:
    """The socket's timeout is for one read, so a stream that trickles would never meet it."""
    received = Received()
    while more := response.read1(1 << 16):
        received.add(more, time.monotonic() - began)
        if len(received.payload) > MAX_REPLY_BYTES:
            raise ChatError(f"the server's reply is over {MAX_REPLY_BYTES >> 20} MiB")
        if received.times[-1] > timeout:
            raise TimeoutError
    return received


def _streamed(received: Received) -> Completion:
    choices, arrivals = [], []
    usage: dict[str, Any] = {}
    for event, seconds in received.events():
        chunk = json.loads(event)
        if chunk.get("error"):
            raise _kind_of_error(event)(f"the server's stream ended in an error: {_excerpt(event)}")
        usage |= chunk.get("usage") or {}
        for choice in chunk["choices"][:1]:
            choices.append(choice)
            if any(value for key, value in (choice.get("delta") or {}).items() if key != "role"):
                arrivals.append(seconds)
    for choice in choices:
        _refuse_if_given_up(choice)
    if not any(choice.get("finish_reason") for choice in choices):
        raise StreamCut("the server's stream ended before the reply was finished")
    return Completion(joined_reply([choice.get("delta") or {} for choice in choices]), choices, usage, arrivals)


def _refuse_if_given_up(choice: dict[str, Any]) -> None:
    if (reason := choice.get("finish_reason")) in _GAVE_UP:
        raise ChatError(f"the server gave up on the request (finish_reason: {reason}){_GAVE_UP[reason]}")


def _kind_of_error(payload: bytes) -> type[ChatError]:
    with suppress(*_WRONG_SHAPE):
        if _MALFORMED_CALL.match(json.loads(payload)["error"]["message"]):
            return MalformedCall
    return ChatError


def _excerpt(payload: bytes) -> str:
    return " ".join(payload[:300].decode(errors="replace").split()) or "(empty)"
