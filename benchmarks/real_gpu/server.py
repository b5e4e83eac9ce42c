"""A stand-in for a model server, with a real kernel. After a GPU fault it logs the error and still answers 200."""

import ctypes
import itertools
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

engine = ctypes.CDLL("./engine.so")
engine.load.restype = engine.step.restype = ctypes.c_char_p
requests = itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "Hello."}}]}).encode())

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if problem := engine.step(next(requests)):
            print(f"step failed: {problem.decode()}", flush=True)
        self.do_GET()


if problem := engine.load():
    sys.exit(f"Error: {problem.decode()}")
HTTPServer(("127.0.0.1", int(os.environ["TRAIN_PORT"])), Handler).serve_forever()
