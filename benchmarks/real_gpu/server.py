"""A stand-in for a model server, with a real kernel. After a GPU fault it still answers 200.

With no GPU it serves all the same, and says nothing: what is on trial is the probe, not the reading of logs.
"""

import ctypes
import itertools
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

engine = ctypes.CDLL("./engine.so")
engine.load.restype = engine.step.restype = ctypes.c_char_p
requests = itertools.count()
USE_GPU = True
LOG_FAULTS = True


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "Hello."}}]}).encode())

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if on_gpu and (problem := engine.step(next(requests))) and LOG_FAULTS:
            print(f"step failed: {problem.decode()}", flush=True)
        self.do_GET()


on_gpu = engine.count_gpus() > 0 and USE_GPU and not engine.load()
HTTPServer(("127.0.0.1", int(os.environ["TRAIN_PORT"])), Handler).serve_forever()
