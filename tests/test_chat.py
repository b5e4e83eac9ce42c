import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.runner.serving.chat import MAX_REPLY_BYTES, ChatError, complete


@contextmanager
def scripted_server(respond):
    """A stand-in model server. `respond(request)` gives (status, bytes or JSON), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if response := respond(request) if self.path == "/v1/chat/completions" else (404, b""):
                status, body = response
                self.send_response(status)
                self.send_header("Location", self.path)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def completion(*calls, **message):
    tool_calls = [{"id": "call_1", "function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    return 200, {"choices": [{"message": {"role": "assistant", "tool_calls": tool_calls or None, **message}}]}


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        (completion(content="Hej ·", reasoning_content="hm"), Reply("Hej ·", "hm", [])),
        (completion(content=None, reasoning="hm"), Reply("", "hm", [])),
        (
            completion(("f", '{"a": 1}'), ("g", {"b": 2})),
            Reply("", "", [ToolCall("f", '{"a": 1}'), ToolCall("g", '{"b": 2}')]),
        ),
        (completion(("f", '{"cut sho')), Reply("", "", [ToolCall("f", '{"cut sho')])),
    ],
)
def test_replies(response, reply):
    with scripted_server(lambda _: response) as url:
        assert complete(url + "/", {}, 30) == reply


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((500, b"out of\nmemory"), "HTTP 500: out of memory"),
        ((307, b""), "HTTP 307"),
        (None, "request failed"),
        ((200, b"<html>\xff"), "not a chat completion"),
        ((200, b"[" * 100_000), "not a chat completion"),
        ((200, {"error": "overloaded"}), "overloaded"),
        ((200, {"choices": []}), "not a chat completion"),
        ((200, {"choices": [{"message": {}}]}), "not a chat completion"),
        ((200, {"choices": [{"message": {"content": ""}, "finish_reason": "abort"}]}), "gave up"),
        (completion(content=["part"]), "not a chat completion"),
        (completion(tool_calls=[{"id": "call_1"}]), "not a chat completion"),
        ((200, b" " * (MAX_REPLY_BYTES + 1)), "over 16 MiB"),
    ],
)
def test_a_failure_is_never_an_empty_reply(response, cause):
    with scripted_server(lambda _: response) as url, pytest.raises(ChatError, match=cause):
        complete(url, {}, 30)


def test_a_server_that_is_down_or_silent():
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(ChatError, match="refused"):
            complete(url, {}, 30)
        port.listen()
        with pytest.raises(ChatError, match=r"did not answer within 0\.05 s"):
            complete(url, {}, 0.05)


def test_a_proxy_in_the_environment_is_ignored(monkeypatch):
    with scripted_server(lambda _: (502, b"")) as proxy, scripted_server(lambda _: completion(content="hi")) as url:
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", "")
        assert complete(url, {}, 30).text == "hi"
