"""A stand-in for any model server, which logs what a JSON file tells it to: `scripted_server.py SCRIPT`.

start, first, later  lines to log before it listens, at the first request, and at each later one
warm                 a line that it logs half a second after it listens; until then /health is 503 and chat is 500
key                  the API key that chat wants; with `key_for_models`, /v1/models wants it too
exit, never_listens  how the start ends
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

script = json.loads(Path(sys.argv[1]).read_text())
warm = threading.Event()


def log(lines):
    for line in lines:
        print(line.replace("PID", str(os.getpid())), flush=True)


def warm_up():
    if "warm" in script:
        time.sleep(0.5)
        log([script["warm"]])
    warm.set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/health":
            self.reply(200 if warm.is_set() or script.get("always_healthy") else 503)
        else:
            self.reply(401 if script.get("key_for_models") and not self.has_the_key() else 200)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        log(script.pop("first", []) if "first" in script else script.get("later", []))
        self.reply(401 if not self.has_the_key() else 200 if warm.is_set() else 500)

    def has_the_key(self):
        return "key" not in script or self.headers["Authorization"] == f"Bearer {script['key']}"

    def reply(self, status):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": "Sunny."}}]}).encode())

    def log_message(self, *_):
        pass


script.setdefault("first", [])
log(script.get("start", []))
if "exit" in script:
    sys.exit(script["exit"])
if script.get("never_listens"):
    time.sleep(60)
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["TRAIN_PORT"])), Handler)
threading.Thread(target=warm_up).start()
server.serve_forever()
