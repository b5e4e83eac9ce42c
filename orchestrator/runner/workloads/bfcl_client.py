"""Asks a server every sample of a bundle, and stops once the answer is known."""

import hashlib
import json
from pathlib import Path
from typing import TypedDict, cast

from orchestrator.contract.bfcl import subsets
from orchestrator.contract.bfcl.archive import BUNDLE_FILE, Row, unpack
from orchestrator.contract.bfcl.checker import Checker
from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.contract.paired import Samples
from orchestrator.contract.result import EarlyStop
from orchestrator.contract.stopping import EarlyPass, Stopper
from orchestrator.runner.serving.chat import ChatError, MalformedCall, StreamCut
from orchestrator.runner.serving.endpoint import Endpoint
from orchestrator.runner.workloads.client import ClientSettings, Order, serve_order, show_progress

# Wrong in every subset: where no tool fits, the model has still tried to call one.
_MALFORMED = ToolCall(name="(malformed)", arguments="")


class BfclSettings(ClientSettings):
    non_live_pct: float
    live_pct: float
    hallucination_pct: float
    subset_floor: int
    max_tokens: int
    early_pass: EarlyPass


class DrawResult(TypedDict):
    metrics: dict[str, float]
    subsets: dict[str, float]
    samples: Samples
    total: int
    stopped: EarlyStop | None
    malformed: int


def measure(order: Order) -> DrawResult:
    """Run the draw, and leave each reply in answers.jsonl. A failed request raises ChatError."""
    bundle = unpack(Path(order.files, BUNDLE_FILE).read_bytes())
    checker, total = Checker(bundle.sources), len(bundle.rows)
    stopper = Stopper(order.stop_rules, total)
    stopped, malformed = None, 0
    with Path(order.out, "answers.jsonl").open("w", encoding="utf-8") as journal:
        for done, row in enumerate(sorted(bundle.rows, key=_shuffled_position), 1):
            reply = _ask(order.server, row, cast(BfclSettings, order.job)["max_tokens"])
            malformed += reply.calls == [_MALFORMED]
            sample = checker.mark(row, reply)
            calls = [call._asdict() for call in reply.calls]
            print(json.dumps({"id": row["id"], **sample, **reply._asdict(), "calls": calls}), file=journal, flush=True)
            show_progress(row["subset"], done, total)
            if stopped := stopper.add(row["id"], sample):
                break
    samples = stopper.samples
    return DrawResult(
        metrics={"samples": len(samples)} if stopped else subsets.metrics(samples),
        subsets=subsets.subset_scores(samples),
        samples=samples,
        total=total,
        stopped=stopped,
        malformed=malformed,
    )


def _ask(server: Endpoint, row: Row, max_tokens: int) -> Reply:
    body: dict[str, object] = {"stream": True, "temperature": 0, "max_tokens": max_tokens, "messages": row["messages"]}
    if row["tools"]:
        body |= {"tools": row["tools"], "tool_choice": "auto"}
    try:
        return _stream(server, body)
    except MalformedCall as error:
        return Reply(text=str(error), reasoning="", calls=[_MALFORMED])
    except ChatError as error:
        raise ChatError(f"sample {row['id']}: {error}") from error


def _stream(server: Endpoint, body: dict[str, object]) -> Reply:
    try:
        return server.ask(body).reply
    except StreamCut:
        # Ollama drops an error's text once a stream has begun. Ask again for the reason, never for an answer.
        server.ask(body | {"stream": False})
        raise


def _shuffled_position(row: Row) -> bytes:
    return hashlib.sha256(row["id"].encode()).digest()


def main() -> None:
    serve_order(measure)
