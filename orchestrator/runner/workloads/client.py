"""A job whose requests one of train's own clients sends, in a process of its own."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar, cast

from orchestrator.contract.files import read_json, write_json
from orchestrator.contract.settings import JobSettings
from orchestrator.contract.stopping import StopRules
from orchestrator.runner.endings import Trouble
from orchestrator.runner.entry import module_command
from orchestrator.runner.failure_cause import judge_by_tail, signs_in
from orchestrator.runner.serving.chat import ChatError
from orchestrator.runner.serving.endpoint import USUAL_CONTEXT, Endpoint
from orchestrator.runner.workloads.base import Workload

_RESULT_FILE = "result.json"


class ClientSettings(JobSettings):
    request_timeout: float


Settings = TypeVar("Settings", bound=ClientSettings)
Found = TypeVar("Found")


class Order(NamedTuple):
    """What a client is told, as one JSON file."""

    url: str
    model: str
    job: ClientSettings
    files: str
    out: str
    profile_context: int | None
    stop_rules: StopRules

    @property
    def server(self) -> Endpoint:
        return Endpoint(self.url, self.model, self.job["request_timeout"])

    def context(self) -> int:
        return self.profile_context or self.server.reported_context() or USUAL_CONTEXT


class ClientWorkload(Workload[Settings], Generic[Settings, Found]):
    """`Found` is what its client returns."""

    def run_client(self, module: str) -> Found:
        attempt, variables = self.attempt, self.attempt.shell.variables
        context = attempt.step.profile["context"] if attempt.step.profile else None
        order = Order(
            variables["TRAIN_URL"],
            variables["TRAIN_MODEL"],
            self.job,
            str(self.files),
            str(attempt.out),
            context,
            self.stop_rules(),
        )
        write_json(self.files / "order.json", order._asdict())
        process = self.execute(shlex.join(module_command(module, str(self.files / "order.json"))))
        if process.code:
            tail = process.log.tail()
            cause = judge_by_tail("train's client", process.code, tail)
            if isinstance(cause, Trouble) or "Traceback (most recent call last)" in process.log.tail(200):
                raise Trouble(str(cause), tail, cause.retry)
            raise signs_in(tail).failure(process.log.tail(1), tail)
        if not (found := read_json(attempt.out / _RESULT_FILE)):
            raise Trouble("the result of train's client cannot be read", retry=True)
        return cast(Found, found)


def serve_order(measure: Callable[[Order], object]) -> None:
    """The `main` of a client. It leaves what `measure` returns, unless a request failed."""
    order = Order(**read_json(Path(sys.argv[-1])))
    try:
        write_json(Path(order.out, _RESULT_FILE), measure(order))
    except ChatError as error:
        sys.exit(str(error))


def show_progress(what: str, done: int, total: int) -> None:
    print(f"{what} · {done}/{total}", file=sys.stderr, flush=True)
