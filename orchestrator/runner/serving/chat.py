"""One request to an OpenAI-compatible chat server."""

import http.client
import json
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from orchestrator.contract.formats.replies import Reply, parse_call, text_in

MAX_REPLY_BYTES = 16 << 20


class ChatError(Exception):
    """The server gave no usable reply. The message is one line."""


def complete(url: str, body: dict[str, object], timeout: float, api_key: str | None = None) -> Reply:
    """Post `body` to the server at `url`. http.client follows no redirect and knows no proxy."""
    address = urlsplit(url.rstrip("/") + "/v1/chat/completions")
    connect = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
    try:
        with closing(connect(address.netloc, timeout=timeout)) as connection:
            connection.request("POST", address.path, json.dumps(body).encode(), headers)
            with connection.getresponse() as response:
                payload = response.read(MAX_REPLY_BYTES + 1)
    except TimeoutError as error:
        raise ChatError(f"the server did not answer within {timeout:g} s") from error
    except (OSError, http.client.HTTPException) as error:
        raise ChatError(f"the request failed: {error!r}") from error
    if response.status != 200:
        raise ChatError(f"the server answered HTTP {response.status}: {_excerpt(payload)}")
    if len(payload) > MAX_REPLY_BYTES:
        raise ChatError(f"the server's reply is over {MAX_REPLY_BYTES >> 20} MiB")
    try:
        return _reply(json.loads(payload)["choices"][0])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ChatError(f"the server's reply is not a chat completion: {_excerpt(payload)}") from error


def _reply(choice: dict[str, Any]) -> Reply:
    if choice.get("finish_reason") in ("error", "abort"):
        raise ChatError(f"the server gave up on the request (finish_reason: {choice['finish_reason']})")
    message = choice["message"]
    if not message.keys() & {"role", "content", "tool_calls"}:
        raise ValueError("an empty message")
    return Reply(
        text=text_in(message.get("content")),
        reasoning=text_in(message.get("reasoning_content") or message.get("reasoning")),
        calls=[parse_call(call["function"]) for call in message.get("tool_calls") or []],
    )


def _excerpt(payload: bytes) -> str:
    return " ".join(payload[:300].decode(errors="replace").split()) or "(empty)"
