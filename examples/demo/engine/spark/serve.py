"""`spark serve`: an OpenAI-compatible server in front of the pretend model."""

import itertools
import json
import signal
import sys
import time
from argparse import Namespace
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from spark import faults, phrases, samples
from spark.log import log
from spark.model import Model, Token

USUAL_MAX_TOKENS = 256
TEMPLATE_TOKENS = 4  # for each message
TOKENS_PER_CALL = 8
SECONDS_PER_TOKEN = 0.01
EVENTS = "text/event-stream"


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, args: Namespace, model: Model) -> None:
        super().__init__((args.bind, args.port), Handler)
        self.name = args.model
        self.request_timeout = args.request_timeout
        self.model = model
        self.other_samples = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self.reply(200, json.dumps({"object": "list", "data": [{"id": self.server.name, "object": "model"}]}))
        elif self.path in ("/health", "/health/live"):
            self.reply(200, json.dumps({"status": "ok"}))
        else:
            self.refuse(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/v1/chat/completions":
            self.refuse(404)
            return
        try:
            request = json.loads(body)
            prompt = str(request["messages"][-1]["content"])
        except (ValueError, LookupError, TypeError):
            self.refuse(400)
            return
        tools = request.get("tools") or []
        began = time.monotonic()
        status = faults.status_for(*self.position(prompt, tools))
        if status != 200:
            self.refuse(status)
            return
        if 0 < self.server.request_timeout < time.monotonic() - began:
            log("WARN", "scheduler", "Request TIMEOUT: response TRUNCATED by the server deadline")
            self.complete(request, [Token("I am a")], [], "timeout")
            return
        calls = [] if faults.knobs.mute else self.server.model.calls(request["messages"], tools)
        words, reason = ([], "stop") if calls or faults.knobs.mute else self.words(request)
        log("INFO", "api", f"chat completion: {len(prompt)} characters in, {len(calls)} tool calls out")
        self.complete(request, words, calls, "tool_calls" if calls else reason)

    def words(self, request: dict) -> tuple[list[Token], str]:
        """A reply in words, and why it ended."""
        limit, stops = request.get("max_tokens") or USUAL_MAX_TOKENS, request.get("stop") or []
        seed = request.get("seed", time.time_ns()) if request.get("temperature") else None
        words = self.server.model.words(request["messages"], limit, seed)
        for place, word in enumerate(words[:limit]):
            if any(stop in word.text for stop in ([stops] if isinstance(stops, str) else stops)):
                return words[:place], "stop"
        return words[:limit], "length" if words[limit:] else "stop"

    def position(self, prompt: str, tools: list[dict]) -> tuple[str | None, int]:
        for unit, pattern in (("sample", samples.SAMPLE_TAG), ("iteration", samples.ITERATION_TAG)):
            if tag := pattern.match(prompt):
                return unit, int(tag["number"])
        return ("sample", next(self.server.other_samples)) if tools else (None, 0)

    def complete(self, request: dict, words: list[Token], calls: list[dict], reason: str) -> None:
        message: dict = {"role": "assistant", "content": "".join(word.text for word in words)}
        if calls:
            functions = [call | {"arguments": json.dumps(call["arguments"])} for call in calls]
            message["tool_calls"] = [
                {"index": index, "id": f"call_{time.time_ns()}", "type": "function", "function": function}
                for index, function in enumerate(functions)
            ]
        finish: dict = {"index": 0, "finish_reason": reason}
        if request.get("logprobs"):
            finish["logprobs"] = {"content": [{"token": word.text, "logprob": word.logprob} for word in words]}
        read = sum(TEMPLATE_TOKENS + len(text.split()) for text in phrases.contents(request["messages"]))
        written = len(words) + TOKENS_PER_CALL * len(calls)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        head = {"id": "chatcmpl-standin", "created": int(time.time()), "model": self.server.name}
        if request.get("stream"):
            # Only a client that times its reply sends `ignore_eos`; no other is kept waiting.
            is_timed = request.get("ignore_eos") and words
            pieces = [{"content": word.text} for word in words] if is_timed else deltas(message)
            head["object"] = "chat.completion.chunk"
            chunks = [head | {"choices": [{"index": 0, "delta": d, "finish_reason": None}]} for d in pieces]
            last = head | {"choices": [finish | {"delta": {}}], "usage": usage}
            events = (*map(json.dumps, chunks), json.dumps(last), "[DONE]")
            lines = [f"data: {event}\n\n" for event in events]
            if is_timed:
                self.trickle(lines, len(words))
            else:
                self.reply(200, "".join(lines), EVENTS)
        else:
            whole = {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage}
            self.reply(200, json.dumps(head | whole))

    def refuse(self, status: int) -> None:
        self.reply(status, json.dumps({"error": {"message": self.responses[status][0], "code": status}}))

    def reply(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.wfile.write(f"{self.head(status, content_type, len(body))}{body}".encode("ascii"))

    def trickle(self, lines: list[str], tokens: int) -> None:
        """The first `tokens` lines each take a token's time."""
        self.wfile.write(self.head(200, EVENTS, sum(map(len, lines))).encode("ascii"))
        for place, line in enumerate(lines):
            if place < tokens:
                time.sleep(SECONDS_PER_TOKEN)
            self.wfile.write(line.encode("ascii"))

    def head(self, status: int, content_type: str, length: int) -> str:
        first = f"HTTP/1.1 {status} {self.responses[status][0]}"
        return f"{first}\r\nContent-Type: {content_type}\r\nContent-Length: {length}\r\n\r\n"


def deltas(message: dict) -> list[dict]:
    """As in a real stream, a call's name comes first and its arguments follow in pieces."""
    parts = [{"role": "assistant", "content": message["content"]}]
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        parts.append({"tool_calls": [call | {"function": {"name": name, "arguments": arguments[:4]}}]})
        parts.append({"tool_calls": [{"index": call["index"], "function": {"arguments": arguments[4:]}}]})
    return parts


def on_stop_signal(handler: object) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def serve(args: Namespace) -> int:
    on_stop_signal(signal.default_int_handler)
    with faults.ledger("serve"):
        try:
            load_and_listen(args)
        except KeyboardInterrupt:
            on_stop_signal(signal.SIG_IGN)
            log("INFO", "shutdown", "Draining requests")
            time.sleep(faults.knobs.shutdown_seconds)
            log("INFO", "shutdown", "Shutdown complete")
    return 0


def load_and_listen(args: Namespace) -> None:
    name, host, port = args.model, args.bind, args.port
    log("INFO", "main", f"Loading {name}: a stand-in, with no GPU and no weights")
    # A healthy server says these too, and a careless search for faults trips over them.
    log("INFO", "main", "OOM watchdog started (threshold: 2 GB, interval: 2s)")
    log("INFO", "config", "lm-head dtype: default; row cache: 0 faults, 0 errors")
    log("WARN", "loader", "weights are PAGE-LOCKED; vision tower is a PLACEHOLDER")
    faults.during_load()
    model = Model()
    log("INFO", "kv", f"KV cache ready: {faults.knobs.kv_tokens} max KV tokens")
    if args.dflash:
        log("INFO", "main", "DFlash speculative decoding: ENABLED (γ=8, a stand-in)")
    try:
        server = Server(args, model)
    except OSError as error:
        sys.exit(f"Error: cannot bind {host}:{port}: {error.strerror}")
    with server:
        log("INFO", "main", f"Server live and ready at {host}:{server.server_address[1]} running {name}")
        server.serve_forever()
