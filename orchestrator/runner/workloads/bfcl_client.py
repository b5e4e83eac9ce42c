"""Asks a server every sample of a bundle, and stops once the answer is known."""

import hashlib
import json
import sys
from dataclasses import dataclass
from typing import Any, Literal, TextIO, TypedDict

from orchestrator.contract import paired
from orchestrator.contract.bfcl import subsets
from orchestrator.contract.bfcl.archive import Bundle, Row
from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.paired import Samples
from orchestrator.runner.serving.chat import ChatError, Reply, complete

Stop = Literal["regression", "identical"]


class DrawResult(TypedDict):
    metrics: dict[str, float]
    subsets: dict[str, float]
    samples: Samples
    total: int
    stopped: Stop | None


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    max_tokens: int
    request_timeout: float

    def ask(self, row: Row) -> Reply:
        body: dict[str, Any] = {
            "model": self.model,
            "messages": row["messages"],
            "temperature": 0,
            "seed": 42,
            "max_tokens": self.max_tokens,
        }
        if row["tools"]:
            body |= {"tools": row["tools"], "tool_choice": "auto"}
        try:
            return complete(self.url, body, self.request_timeout)
        except ChatError as error:
            raise ChatError(f"sample {row['id']}: {error}") from error


def measure(bundle: Bundle, server: Endpoint, journal: TextIO, reference: Samples, fast: bool) -> DrawResult:
    """Run the draw. An empty reference never stops it; a failed request raises ChatError."""
    checker = Checker(bundle.sources)
    total = len(bundle.rows)
    samples: Samples = {}
    stopped = None
    for row in sorted(bundle.rows, key=_shuffled_position):
        if stopped := _reason_to_stop(reference, samples, total, fast):
            break
        reply = server.ask(row)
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
    )


def _shuffled_position(row: Row) -> bytes:
    return hashlib.sha256(row["id"].encode()).digest()


def _reason_to_stop(reference: Samples, samples: Samples, total: int, fast: bool) -> Stop | None:
    lost, gained = paired.flips(reference, samples)
    if paired.regression_certain(len(lost), len(gained)):
        return "regression"
    if fast and len(samples) == paired.identical_needed(total) and samples.items() <= reference.items():
        return "identical"
    return None
