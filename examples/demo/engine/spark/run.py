"""One run of a benchmark: its connection, its progress lines and the shape of its result."""

import http.client
import json
import os
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from spark.built import RELEASE

# Not ~/.atlas, where made-up records would mix with real ones.
HOME = Path(os.environ.get("ATLAS_HOME") or RELEASE.parent / "atlas").absolute()
REQUEST_ERRORS = (OSError, http.client.HTTPException)


class Cancelled(Exception):
    pass


class Run:
    def __init__(self, url: str, model: str, params: dict, silent: bool) -> None:
        self.model = model
        self.params = params
        self.silent = silent
        self.started = time.monotonic()
        self.cancelled = False
        self.connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=params["request_timeout_s"])

    def say(self, text: str) -> None:
        if not self.silent:
            sys.stderr.write(f"  {text}\n")

    def phase(self, name: str, done: int, total: int) -> None:
        self.say(f"[{time.monotonic() - self.started:6.1f}s] {name} [{done}/{total}]")

    def request(self, method: str, path: str, body: bytes | None = None) -> str:
        try:
            self.connection.request(method, path, body, {"Content-Type": "application/json"})
            response = self.connection.getresponse()
            text = response.read().decode()
        except REQUEST_ERRORS:
            self.connection.close()
            raise
        if response.status != 200:
            raise http.client.HTTPException(f"HTTP {response.status} {response.reason}")
        return text

    def ask(self, label: str, prompt: str, tools: list[dict]) -> list[dict]:
        return self.chat(label, [{"role": "user", "content": prompt}], tools)

    def chat(self, label: str, messages: list[dict], tools: list[dict]) -> list[dict]:
        """The tool calls in the reply. As in the real client, a failed request warns and counts as no call."""
        if self.cancelled:
            raise Cancelled
        body = {"model": self.model, "messages": messages, "tools": tools, "temperature": 0, "stream": True}
        try:
            events = self.request("POST", "/v1/chat/completions", json.dumps(body).encode())
        except REQUEST_ERRORS as error:
            self.say(f"Warn: {label}: {error}")
            return []
        chunks = [json.loads(line[5:]) for line in events.splitlines() if line.startswith("data: {")]
        calls: dict[int, dict] = {}
        for piece in (piece for chunk in chunks for piece in chunk["choices"][0]["delta"].get("tool_calls", [])):
            call = calls.setdefault(piece["index"], {"name": "", "arguments": ""})
            for key, text in piece["function"].items():
                call[key] += text
        return list(calls.values())


def table(title: str, columns: list[str], rows: list[list[str]]) -> dict:
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    return {
        "title": title,
        "columns": [{"title": c, "align": "Left", "width": w} for c, w in zip(columns, widths, strict=True)],
        "rows": [[{"text": text, "style": "Neutral"} for text in row] for row in rows],
    }


def completed(count: int, metrics: dict[str, float], verdict: str, reason: str, rows: dict) -> dict:
    return {
        "status": "Completed",
        "phase": "done",
        "progress": [count, count],
        "metrics": {name: float(value) for name, value in metrics.items()},
        "verdict": {"kind": verdict, "reason": reason},
        "summary": [{"label": k, "value": f"{v:g}", "unit": "", "style": "Neutral"} for k, v in metrics.items()],
        "table": rows,
        "log": [{"level": "Info", "text": "measured on a stand-in"}],
    }


def failed(reason: str) -> dict:
    return {
        "status": "Failed",
        "phase": "failed",
        "progress": None,
        "verdict": {"kind": "Fail", "reason": reason},
        "summary": [],
        "table": None,
        "log": [{"level": "Error", "text": reason}],
    }
