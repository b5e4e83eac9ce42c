"""A stand-in for a model server whose time goes into a real, memory-bound kernel. It serves one request at a time."""

import ctypes
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MIB_FOR_A_REPLY_TOKEN = 8000
MIB_FOR_A_PROMPT_TOKEN = 200

engine = ctypes.CDLL("./engine.so")
engine.load.restype = engine.sweep.restype = ctypes.c_char_p
engine.sweep.argtypes = [ctypes.c_size_t]
slot = threading.Lock()


def work(mib: int) -> None:
    if problem := engine.sweep(mib):
        raise RuntimeError(problem.decode())


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "Hello."}}]}).encode())

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not request.get("stream"):
            self.do_GET()
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        usage = {
            "prompt_tokens": len(request["messages"][0]["content"].split()),
            "completion_tokens": request["max_tokens"],
        }
        with slot:
            work(MIB_FOR_A_PROMPT_TOKEN * usage["prompt_tokens"])
            for number in range(usage["completion_tokens"]):
                work(MIB_FOR_A_REPLY_TOKEN)
                self.send_event({"choices": [{"delta": {"content": f"{number}, "}}]})
        self.send_event({"choices": [{"delta": {}, "finish_reason": "length"}], "usage": usage})

    def send_event(self, event: dict[str, object]) -> None:
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


if problem := engine.load():
    raise RuntimeError(problem.decode())
ThreadingHTTPServer(("127.0.0.1", int(os.environ["TRAIN_PORT"])), Handler).serve_forever()
