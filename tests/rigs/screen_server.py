"""A chat server that answers the screen's requests soundly, but for the faults that it is given.

As a program: `screen_server.py PORT FILE`, where the file names its faults.
"""

import itertools
import json
import random
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WORDS = "one day an old fox found some bread near her quiet river and ran home under tall green trees to sleep".split()  # noqa: SIM905
ARGUMENTS = {
    "set_freezer": {"degrees": -18.5, "minutes": 240},
    "find_route": {"origin": "Zürich", "destination": "São Paulo"},
    "print_text": {"text": "first line\nsecond line"},
    "book_room": {"hotel": "Hotel Aurora", "nights": 12},
}
MARKUP = "```\n# @everyone <img src=x> [a](b) \x1b[2J \ud83d </details>"


class Refusal(Exception):
    pass


class ScreenServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, faults=(), port=0, context=2048, characters_per_token=4.0):
        super().__init__(("127.0.0.1", port), Handler)
        self.faults, self.context, self.characters_per_token = set(faults), context, characters_per_token
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests, self.held, self.copies = [], [], itertools.count()
        self.together = threading.Barrier(4)

    def prompt_tokens(self, request):
        return 20 + int(sum(len(message["content"]) for message in request["messages"]) / self.characters_per_token)

    def answer(self, request):
        """The text, and the calls."""
        faults, messages = self.faults, request["messages"]
        last = messages[-1]["content"]
        if request.get("tools"):
            return "", [self.call(request)]
        if "full name" in last:
            return "I have none." if "no_system" in faults else messages[0]["content"].split(".")[0], []
        if "Repeat this line" in last:
            return self.copy(request, last.partition(": ")[2]), []
        if "about the ship" in last:
            forgets = "forgets" in faults and self.prompt_tokens(request) > self.context / 2
            return "It does not say." if forgets else " ".join(re.findall(r"The ship[^.]*\.", last)), []
        seed = request.get("seed") if request["temperature"] and "greedy" not in faults else 0
        if "noisy" in faults or (seed and "no_seed" in faults):
            seed = len(self.requests)
        story = " ".join(random.Random(seed).choices(WORDS, k=300))
        return f"{MARKUP} {story}" if "markup" in faults else story, []

    def copy(self, request, line):
        if "crosstalk" in self.faults and re.search("walrus|giraffe|penguin|leopard", line):
            if 4 <= next(self.copies) < 8:
                self.together.wait(30)
                return f"{line} dolphin"
            return line
        if "bad_sampler" in self.faults and request["temperature"]:
            return "Then of by a."
        return f"Here: {line}" if "wordy" in self.faults else line

    def call(self, request):
        name, messages = request["tools"][0]["function"]["name"], request["messages"]
        arguments = ARGUMENTS.get(name, {})
        if name == "send_parcel":
            person, city = ("Martha", "Chicago") if messages[-1]["role"] == "tool" else ("Oliver", "Lisbon")
            stale = "stale_cache" in self.faults and len(messages) > 2
            arguments = {"person": "Nobody", "city": "Nowhere"} if stale else {"person": person, "city": city}
        text = json.dumps(arguments)
        return {"name": name, "arguments": text.replace("\\n", "\n") if "bad_escape" in self.faults else text}

    def complete(self, request):
        """One choice, and the usage."""
        faults, prompt_tokens = self.faults, self.prompt_tokens(request)
        self.requests.append(request)
        if "leak" in faults or ("one_allocation" in faults and len(self.requests) == 27):
            self.held.append(b"x" * (2 << 20 if "leak" in faults else 40 << 20))
        if prompt_tokens + request["max_tokens"] > self.context / (2 if "refuses_long" in faults else 1):
            raise Refusal("the prompt is too long")
        if request.get("logprobs") and "refuses_logprobs" in faults:
            raise Refusal("logprobs is not supported")
        text, calls = self.answer(request)
        if not request.get("tools"):
            text = "!" * 40 if "one_token" in faults else "\ufffd\x01ab" * 9 if "garbage" in faults else text
        for stop in () if "no_stop" in faults else request.get("stop", ()):
            text = text.partition(stop)[0]
        thinks = "thinks_long" in faults
        tokens = re.findall(r"\s*\S+", " ".join(random.Random(0).choices(WORDS, k=999)) if thinks else text)
        limit = 100 if "no_limit" in faults else request["max_tokens"]
        finish = "length" if len(tokens) > limit else "tool_calls" if calls else "stop"
        tokens = tokens[:limit]
        message = {"role": "assistant", "reasoning_content" if thinks else "content": "".join(tokens)}
        if calls and not thinks:
            message["tool_calls"] = [{"id": f"id{random.random()}", "function": call} for call in calls]
        choice = {"message": message, "finish_reason": finish, "logprobs": self.logprobs(request, len(tokens) or 9)}
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": len(tokens)}
        return choice, None if "no_usage" in faults else usage

    def logprobs(self, request, tokens):
        if not request.get("logprobs") or "null_logprobs" in self.faults:
            return None
        values = [-0.01 * place - 1e-6 * ("rounding" in self.faults and place >= 3) for place in range(1, tokens + 1)]
        values = [0] * tokens if "zero_logprobs" in self.faults else values
        return {"content": [{"token": "t", "logprob": value, "top_logprobs": []} for value in values]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, json.dumps({"data": [{"id": "m", "max_model_len": self.server.context}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "http_503" in self.server.faults and len(self.server.requests) > 10:
            return self.reply(503, "{}")
        try:
            choice, usage = self.server.complete(request)
        except Refusal as refusal:
            return self.reply(400, json.dumps({"error": {"message": str(refusal)}}))
        if not request.get("stream"):
            return self.reply(200, json.dumps({"choices": [choice], "usage": usage}))
        delta = choice.pop("message")
        if "stream_drops" in self.server.faults:
            delta["content"] = delta["content"][1:]
        events = [{"choices": [{"delta": delta}]}, {"choices": [choice | {"delta": {}}]}]
        return self.reply(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream")

    def reply(self, status, body, content_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    ScreenServer(Path(sys.argv[2]).read_text().split(), int(sys.argv[1])).serve_forever()
