"""One request to an OpenAI-compatible chat server."""

import http.client
import json
import re
import time
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from orchestrator.contract.formats.replies import Reply, joined_reply, whole_reply

MAX_REPLY_BYTES = 16 << 20

_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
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


class StreamCut(ChatError):
    """The stream ended early, and gave no reason."""


def complete(url: str, body: dict[str, object], timeout: float, api_key: str | None = None) -> Reply:
    """Post `body` to the server at `url`. http.client follows no redirect and knows no proxy."""
    address = urlsplit(url.rstrip("/") + "/v1/chat/completions")
    connect = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
    deadline = time.monotonic() + timeout
    try:
        with closing(connect(address.netloc, timeout=timeout)) as connection:
            connection.request("POST", address.path, json.dumps(body).encode(), headers)
            with connection.getresponse() as response:
                payload = _read(response, deadline)
    except TimeoutError as error:
        raise ChatError(f"the server did not answer within {timeout:g} s") from error
    except (OSError, http.client.HTTPException) as error:
        raise ChatError(f"the request failed: {error!r}") from error
    if response.status != 200:
        kind = _kind_of_error(payload) if response.status == 500 else ChatError
        raise kind(f"the server answered HTTP {response.status}: {_excerpt(payload)}")
    try:
        if response.headers.get_content_type() == "text/event-stream":
            return _streamed(payload)
        choice = json.loads(payload)["choices"][0]
        _refuse_if_given_up(choice)
        return whole_reply(choice["message"])
    except _WRONG_SHAPE as error:
        raise ChatError(f"the server's reply is not a chat completion: {_excerpt(payload)}") from error


def _read(response: http.client.HTTPResponse, deadline: float) -> bytes:
    """The socket's timeout is for one read, so a stream that trickles would never meet it."""
    payload = bytearray()
    while more := response.read1(1 << 16):
        payload += more
        if len(payload) > MAX_REPLY_BYTES:
            raise ChatError(f"the server's reply is over {MAX_REPLY_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError
    return bytes(payload)


def _streamed(payload: bytes) -> Reply:
    events = [line.removeprefix(b"data:").strip() for line in payload.splitlines() if line.startswith(b"data:")]
    choices = []
    for event in (event for event in events if event not in (b"", b"[DONE]")):
        chunk = json.loads(event)
        if chunk.get("error"):
            raise _kind_of_error(event)(f"the server's stream ended in an error: {_excerpt(event)}")
        choices += chunk["choices"][:1]
    for choice in choices:
        _refuse_if_given_up(choice)
    if not any(choice.get("finish_reason") for choice in choices):
        raise StreamCut("the server's stream ended before the reply was finished")
    return joined_reply([choice.get("delta") or {} for choice in choices])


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
