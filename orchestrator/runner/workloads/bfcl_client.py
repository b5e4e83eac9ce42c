"""Asks a server every sample of a bundle, and stops once the answer is known."""

import argparse
import hashlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypedDict

from orchestrator.contract import paired
from orchestrator.contract.bfcl import subsets
from orchestrator.contract.bfcl.archive import Bundle, Row, unpack
from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.files import write_json
from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.contract.paired import Samples
from orchestrator.contract.result import EarlyStop
from orchestrator.contract.secrets import API_KEY_VARIABLE
from orchestrator.runner.serving.chat import ChatError, MalformedCall, StreamCut, complete

# Wrong in every subset: where no tool fits, the model has still tried to call one.
_MALFORMED = ToolCall(name="(malformed)", arguments="")


class DrawResult(TypedDict):
    metrics: dict[str, float]
    subsets: dict[str, float]
    samples: Samples
    total: int
    stopped: EarlyStop | None
    malformed: int


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    max_tokens: int
    request_timeout: float
    api_key: str | None

    def ask(self, row: Row) -> Reply:
        body: dict[str, object] = {
            "model": self.model,
            "stream": True,
            "temperature": 0,
            "max_tokens": self.max_tokens,
            "messages": row["messages"],
        }
        if row["tools"]:
            body |= {"tools": row["tools"], "tool_choice": "auto"}
        try:
            return self._stream(body)
        except MalformedCall as error:
            return Reply(text=str(error), reasoning="", calls=[_MALFORMED])
        except ChatError as error:
            raise ChatError(f"sample {row['id']}: {error}") from error

    def _stream(self, body: dict[str, object]) -> Reply:
        try:
            return complete(self.url, body, self.request_timeout, self.api_key)
        except StreamCut:
            # Ollama drops an error's text once a stream has begun. Ask again for the reason, never for an answer.
            complete(self.url, body | {"stream": False}, self.request_timeout, self.api_key)
            raise


def measure(bundle: Bundle, server: Endpoint, journal: TextIO, reference: Samples, fast: bool) -> DrawResult:
    """Run the draw. An empty reference never stops it; a failed request raises ChatError."""
    checker = Checker(bundle.sources)
    total = len(bundle.rows)
    samples: Samples = {}
    stopped, malformed = None, 0
    for row in sorted(bundle.rows, key=_shuffled_position):
        if stopped := _reason_to_stop(reference, samples, total, fast):
            break
        reply = server.ask(row)
        malformed += reply.calls == [_MALFORMED]
        sample = samples[row["id"]] = checker.mark(row, reply)
        calls = [call._asdict() for call in reply.calls]
        print(json.dumps({"id": row["id"], **sample, **reply._asdict(), "calls": calls}), file=journal, flush=True)
        print(f"{row['subset']} · {len(samples)}/{total}", file=sys.stderr, flush=True)
    return DrawResult(
        metrics={"samples": len(samples)} if stopped else subsets.metrics(samples),
        subsets=subsets.subset_scores(samples),
        samples=samples,
        total=total,
        stopped=stopped,
        malformed=malformed,
    )


def _shuffled_position(row: Row) -> bytes:
    return hashlib.sha256(row["id"].encode()).digest()


def _reason_to_stop(reference: Samples, samples: Samples, total: int, fast: bool) -> EarlyStop | None:
    lost, gained = paired.flips(reference, samples)
    if paired.regression_certain(len(lost), len(gained)):
        return "regression"
    if fast and len(samples) == paired.identical_needed(total) and samples.items() <= reference.items():
        return "identical"
    return None


def main() -> None:
    """Leaves answers.jsonl and, unless a request failed, result.json."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--url", required=True, help="the server, without /v1")
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--max-tokens", type=int, required=True)
    parser.add_argument("--request-timeout", type=float, required=True, metavar="SECONDS")
    parser.add_argument("--reference", type=Path, help="an earlier result's samples: stop at a certain regression")
    parser.add_argument("--fast", action="store_true", help="also stop once enough answers equal the reference's")
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    result_file = options.out / "result.json"
    result_file.unlink(missing_ok=True)
    bundle = unpack(options.bundle.read_bytes())
    reference = json.loads(options.reference.read_bytes()) if options.reference else {}
    api_key = os.environ.get(API_KEY_VARIABLE)
    server = Endpoint(options.url, options.model, options.max_tokens, options.request_timeout, api_key)
    with (options.out / "answers.jsonl").open("w", encoding="utf-8") as journal:
        try:
            result = measure(bundle, server, journal, reference, options.fast)
        except ChatError as error:
            sys.exit(str(error))
    write_json(result_file, result)
