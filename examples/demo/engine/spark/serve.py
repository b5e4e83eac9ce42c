"""`spark serve`: an OpenAI-compatible server in front of the pretend model."""

import itertools
import json
import signal
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from spark import faults, samples
from spark.log import log
from spark.model import Model


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], name: str, model: Model) -> None:
        super().__init__(address, Handler)
        self.name = name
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
        status = faults.status_for(*self.position(prompt, tools))
        if status != 200:
            self.refuse(status)
            return
        calls = [] if faults.knobs.mute else self.server.model.calls(prompt, tools)
        text = "" if calls or faults.knobs.mute else "I am a stand-in, and I am well."
        log("INFO", "api", f"chat completion: {len(prompt)} characters in, {len(calls)} tool calls out")
        self.complete(text, calls, stream=bool(request.get("stream")))

    def position(self, prompt: str, tools: list[dict]) -> tuple[str | None, int]:
        for unit, pattern in (("sample", samples.SAMPLE_TAG), ("iteration", samples.ITERATION_TAG)):
            if tag := pattern.match(prompt):
                return unit, int(tag["number"])
        return ("sample", next(self.server.other_samples)) if tools else (None, 0)

    def complete(self, text: str, calls: list[dict], stream: bool) -> None:
        message: dict = {"role": "assistant", "content": text}
        if calls:
            functions = [call | {"arguments": json.dumps(call["arguments"])} for call in calls]
            message["tool_calls"] = [
                {"index": index, "id": f"call_{time.time_ns()}", "type": "function", "function": function}
                for index, function in enumerate(functions)
            ]
        finish = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        tokens = len(text.split()) + 8 * len(calls)
        usage = {"prompt_tokens": 32, "completion_tokens": tokens, "total_tokens": 32 + tokens}
        head = {"id": "chatcmpl-standin", "created": int(time.time()), "model": self.server.name}
        if stream:
            head["object"] = "chat.completion.chunk"
            first = head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
            last = head | {"choices": [finish | {"delta": {}}], "usage": usage}
            events = (json.dumps(first), json.dumps(last), "[DONE]")
            self.reply(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")
        else:
            whole = {"object": "chat.completion", "choices": [finish | {"message": message}], "usage": usage}
            self.reply(200, json.dumps(head | whole))

    def refuse(self, status: int) -> None:
        self.reply(status, json.dumps({"error": {"message": self.responses[status][0], "code": status}}))

    def reply(self, status: int, body: str, content_type: str = "application/json") -> None:
        head = f"HTTP/1.1 {status} {self.responses[status][0]}\r\nContent-Type: {content_type}\r\n"
        self.wfile.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode("ascii"))


def on_stop_signal(handler: object) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handler)


def serve(name: str, host: str, port: int) -> int:
    on_stop_signal(signal.default_int_handler)
    with faults.ledger("serve"):
        try:
            load_and_listen(name, host, port)
        except KeyboardInterrupt:
            on_stop_signal(signal.SIG_IGN)
            log("INFO", "shutdown", "Draining requests")
            time.sleep(faults.knobs.shutdown_seconds)
            log("INFO", "shutdown", "Shutdown complete")
    return 0


def load_and_listen(name: str, host: str, port: int) -> None:
    log("INFO", "main", f"Loading {name}: a stand-in, with no GPU and no weights")
    # A healthy server says these too, and a careless search for faults trips over them.
    log("INFO", "main", "OOM watchdog started (threshold: 2 GB, interval: 2s)")
    log("INFO", "config", "lm-head dtype: default; row cache: 0 faults, 0 errors")
    log("WARN", "loader", "weights are PAGE-LOCKED; vision tower is a PLACEHOLDER")
    faults.during_load()
    model = Model()
    log("INFO", "kv", f"KV cache ready: {faults.knobs.kv_tokens} max KV tokens")
    try:
        server = Server((host, port), name, model)
    except OSError as error:
        sys.exit(f"Error: cannot bind {host}:{port}: {error.strerror}")
    with server:
        log("INFO", "main", f"Server live and ready at {host}:{server.server_address[1]} running {name}")
        server.serve_forever()
