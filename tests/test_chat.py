import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from orchestrator.contract.formats.replies import Reply, ToolCall, joined_reply
from orchestrator.runner.serving.chat import MAX_REPLY_BYTES, ChatError, MalformedCall, Refused, StreamCut, complete


@contextmanager
def scripted_server(respond, api_key=None):
    """A stand-in model server. `respond(request)` gives (status, bytes or JSON or events), or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != (api_key and f"Bearer {api_key}"):
                self.answer(401, b"")
            elif response := respond(request) if self.path == "/v1/chat/completions" else (404, b""):
                status, body = response
                is_a_completion = status == 200 and isinstance(body, dict)
                self.answer(status, events_of(body) if is_a_completion and request.get("stream") else body)

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Location", self.path)
            if isinstance(body, bytes | dict):
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())
                return
            self.send_header("Content-Type", "text/event-stream; charset=utf-8")
            self.end_headers()
            with suppress(ConnectionError):
                for event in body:
                    self.wfile.write(event if isinstance(event, bytes) else f"data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


DONE = b"data: [DONE]\n\n"


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def piece(index, **function):
    return chunk(tool_calls=[{"index": index, "function": function}])


def events_of(body):
    (choice,) = body["choices"]
    yield chunk(**choice["message"] | {"tool_calls": None})
    for index, call in enumerate(choice["message"].get("tool_calls") or []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield piece(index, name=name)
        yield piece(index, arguments=arguments if isinstance(arguments, str) else json.dumps(arguments))
    yield from (chunk(choice.get("finish_reason", "stop")), DONE)


def error(message):
    return {"error": {"message": message, "type": "api_error"}}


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
        ((200, {"choices": [{"message": {"content": "It"}, "finish_reason": "timeout"}]}), "request timeout"),
        (completion(content=["part"]), "not a chat completion"),
        (completion(tool_calls=[{"id": "call_1"}]), "not a chat completion"),
        ((200, b" " * (MAX_REPLY_BYTES + 1)), "over 16 MiB"),
    ],
)
def test_a_failure_is_never_an_empty_reply(response, cause):
    with scripted_server(lambda _: response) as url, pytest.raises(ChatError, match=cause):
        complete(url, {}, 30)


def streamed(*events, timeout=30):
    with scripted_server(lambda _: (200, events)) as url:
        return complete(url, {"stream": True}, timeout)


def test_a_stream_is_joined_by_each_calls_index():
    reply = streamed(
        b": keep-alive\n\n",
        chunk(role="assistant", content=None, reasoning_content="h"),
        chunk(reasoning_content="m"),
        'data:{"choices": [{"delta": {"content": "a\u2028"}}]}\r\n\r\n'.encode(),
        chunk(content="b"),
        piece(0, name="f", arguments=""),
        piece(1, name="g", arguments='{"b"'),
        piece(0, name=None, arguments='{"a": 1}'),
        piece(1, arguments=": 2}"),
        chunk("tool_calls"),
        {"choices": [], "usage": {"completion_tokens": 9}},
        DONE,
    )
    assert reply == Reply("a\u2028b", "hm", [ToolCall("f", '{"a": 1}'), ToolCall("g", '{"b": 2}')])


@pytest.mark.parametrize(
    ("events", "kind", "cause"),
    [
        ([chunk("timeout"), DONE], ChatError, "finish_reason: timeout"),
        ([chunk("error"), DONE], ChatError, "gave up"),
        ([error("KV cache exhausted"), chunk("stop"), DONE], ChatError, "KV cache exhausted"),
        ([error("Failed to parse input at pos 12: <tool_call>{")], MalformedCall, "at pos 12"),
        ([b"data: {broken\n\n", chunk("stop"), DONE], ChatError, "not a chat completion"),
        ([], StreamCut, "ended before"),
        ([DONE], StreamCut, "ended before"),
    ],
)
def test_a_stream_that_goes_wrong_is_never_an_answer(events, kind, cause):
    with pytest.raises(ChatError, match=cause) as raised:
        streamed(chunk(content="It is"), *events)
    assert raised.type is kind


def test_a_stream_that_trickles_meets_the_timeout():
    def trickle():
        for _ in range(500):
            time.sleep(0.01)
            yield chunk(content="and")

    with scripted_server(lambda _: (200, trickle())) as url, pytest.raises(ChatError, match="did not answer within"):
        complete(url, {"stream": True}, 0.3)


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (500, "error parsing tool call: raw='{\"a\": 1}]', err=invalid character ']'", MalformedCall),
        (500, "failed to parse JSON: unexpected end of JSON input", MalformedCall),
        (500, "XML syntax error on line 3: unexpected EOF", MalformedCall),
        (500, "invalid character ']' after object key:value pair", MalformedCall),
        (500, "The model produced output that does not match the expected peg-native format", MalformedCall),
        (500, "model runner has unexpectedly stopped", ChatError),
        (500, "the runner's reply: invalid character '<' looking for beginning of value", ChatError),
        (400, "invalid character '}' looking for beginning of value", Refused),
    ],
)
def test_only_a_call_that_does_not_parse_is_the_models_error(status, message, kind):
    with scripted_server(lambda _: (status, error(message))) as url, pytest.raises(ChatError) as raised:
        complete(url, {}, 30)
    assert raised.type is kind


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


def test_streamed_calls_that_share_an_index_are_told_apart_by_their_ids():
    pieces = [{"index": 0, "id": name, "function": {"name": "add", "arguments": "{"}} for name in "ab"]
    deltas = [{"tool_calls": [piece]} for piece in (*pieces, {"index": 0, "function": {"arguments": "}"}})]
    assert joined_reply(deltas).calls == [("add", "{"), ("add", "{}")]
