"""A fresh model server for one check."""

from __future__ import annotations

import contextlib
import http.client
import random
import signal
import socket
import threading
import time
from pathlib import Path

from orchestrator.contract.files import read_json, write_json
from orchestrator.contract.formats.replies import Reply
from orchestrator.contract.secrets import API_KEY_VARIABLE, SHORTEST_API_KEY, as_secrets, secrets_in
from orchestrator.contract.settings import ProfileSettings
from orchestrator.runner.attempt import LiveAttempt, target_shell
from orchestrator.runner.box import processes
from orchestrator.runner.box.shell import SETUP_FAILED
from orchestrator.runner.endings import Ended, Failed, Hung, Stalled, Trouble
from orchestrator.runner.failure_cause import UNUSABLE_GPU, signs_in
from orchestrator.runner.folder import RunFolder
from orchestrator.runner.serving import chat
from orchestrator.runner.serving.faults import FaultScan

_SMOKE_TOOL = {
    "name": "get_weather",
    "description": "Get the current weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
_SMOKE_REQUEST = {
    "messages": [{"role": "user", "content": "What is the weather in Paris? Use the get_weather function."}],
    "tools": [{"type": "function", "function": _SMOKE_TOOL}],
    "tool_choice": "auto",
    "temperature": 0,
    "max_tokens": 1024,
}
_STARVED_KV_TOKENS = 4096
_DRAIN_SECONDS = 30
_WARM_LINE_SECONDS = 10
_SILENCE_AFTER_AN_ERROR = 180
_REQUIRED_LINE_SECONDS = 2
_CRASHES = {
    128 + each: each.name for each in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
}


def free_port() -> int:
    """Below the kernel's own range, so that no outgoing connection takes it while the model loads."""
    for port in random.SystemRandom().sample(range(20000, 32000), 200):
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port
    raise Trouble("no loopback port between 20000 and 32000 is free", retry=True)


def is_out_of_memory(ended: Ended) -> bool:
    return FaultScan().says_out_of_memory(f"{ended}\n{ended.excerpt}")


def run_stop_command(run: RunFolder) -> None:
    """Run the profile's `stop`. It is on disk while its server may be up, so that it is run even after a crash."""
    note = run.path / "serving.json"
    if serving := read_json(note):
        shell = target_shell(run, Path(serving["checkout"]))
        shell.variables = serving["variables"]
        with contextlib.suppress(Ended, OSError):
            environment = shell.environment(serving["env"])
            keys = {name: environment[name] for name in run.plan.key_variables if name in environment}
            shell.secrets = secrets_in({**environment, **as_secrets(keys)})
        with contextlib.suppress(Ended, OSError):
            shell.finish(
                shell.start(serving["stop"], Path(serving["log"]), serving["env"]), serving["timeout"], "`stop`"
            )
        shell.close()
        note.unlink()


def _api_key(attempt: LiveAttempt, profile: ProfileSettings) -> str | None:
    name, key = profile["api_key_env"], attempt.api_key
    if name and not key:
        raise Trouble(f"`api_key_env` names ${name}, which is not set on the box; export it in `setup`")
    if key and not (key.isascii() and key.isprintable()):
        raise Trouble(f"${name} holds a line break or another character that no API key has; correct it on the box")
    if key and len(key) < SHORTEST_API_KEY:
        attempt.result.notes.append(f"${name} has under {SHORTEST_API_KEY} characters, so it is not hidden in the logs")
    return key


class ModelServer:
    def __init__(self, attempt: LiveAttempt, profile: ProfileSettings) -> None:
        self._attempt, self._shell, self._profile = attempt, attempt.shell, profile
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        faults = profile["faults"]
        self._scan = FaultScan(faults["count"], faults["allow"], faults["require"], profile["servers"])
        attempt.result.faults, attempt.result.start_errors = self._scan.counts, self._scan.start_errors
        self._key = _api_key(attempt, profile)
        self._healthy_since: float | None = None
        self._shell.variables |= {
            "TRAIN_MODEL": profile["model"],
            "TRAIN_PORT": str(self._port),
            "TRAIN_URL": self._url,
        }
        if profile["stop"]:
            where = {"checkout": str(self._shell.checkout), "log": str(attempt.folder / "stop.log")}
            how = {"variables": self._shell.variables, "env": profile["env"], "timeout": profile["timeouts"]["stop"]}
            write_json(attempt.run.path / "serving.json", {"stop": profile["stop"], **where, **how})
        # Only now, so that it is not written down with the other variables.
        if self._key:
            self._shell.variables[API_KEY_VARIABLE] = self._key
        attempt.phase("starting the server")
        self._process = self._shell.start(
            profile["serve"], attempt.folder / "server.log", profile["env"], self._scan.feed
        )

    @property
    def says_it_is_on_the_gpu(self) -> bool:
        return self._scan.shows_the_gpu

    def check(self) -> None:
        lines = self._scan.lines
        if self._scan.hang:
            raise Hung(f"the GPU hung: {self._scan.hang}", "\n".join(lines))
        if lines:
            # The cause of a crash is often on later lines that have no level.
            later = self._process.log.tail().splitlines() if self._scan.counts["panic"] else []
            excerpt = [*(line for line in lines if line not in later), *later]
            raise Failed(f"the server logged a fault: {lines[0]}", "\n".join(excerpt))
        if (code := self._process.code) is not None:
            name = f" ({_CRASHES[code]})" if code in _CRASHES else ""
            raise Failed(f"the server exited with {code}{name}", self._process.log.tail())

    def wait_until_ready(self) -> None:
        limit = self._profile["timeouts"]["ready"]
        if not self._shell.wait(self._answers, limit):
            self._scan.uphold_start_errors(self._process.log.tail())
            if self._scan.lines:
                raise Stalled(f"the server was not ready after {limit:g} s")
            reason = (
                f"the server was not ready on $TRAIN_PORT after {limit:g} s; check `serve`, or raise `timeouts.ready`"
            )
            raise Trouble(reason, self._process.log.tail())
        self._shell.drain()
        self._scan.serving = True
        self._refuse_the_cpu()
        needed, pool = self._profile["min_kv_tokens"], self._scan.kv_tokens
        if needed and pool is None:
            self._attempt.result.notes.append("the server did not log the size of its KV pool, so that was not checked")
        elif pool is not None and pool < needed:
            reason = (
                f"the KV pool is starved: {pool} tokens of the {needed} needed; give it more memory, or fewer slots"
            )
            raise Trouble(reason, retry=True)

    def smoke_test(self, needs_call: bool) -> None:
        """One real request: a server can list its model and still fail every completion."""
        self._attempt.phase("sending a first request")
        limit = self._profile["timeouts"]["smoke"]
        body: dict[str, object] = {"model": self._profile["model"], **_SMOKE_REQUEST}
        answers: list[Reply | chat.ChatError] = []

        def ask() -> None:
            try:
                answers.append(chat.complete(self._url, body, limit + 5, self._key))
            except chat.ChatError as error:
                answers.append(error)

        threading.Thread(target=ask, daemon=True).start()
        if not self._shell.wait(lambda: answers, limit):
            raise Stalled(f"the server did not answer its first request in {limit:g} s")
        if isinstance(reply := answers[0], chat.ChatError):
            if "answered HTTP 401" in str(reply):
                raise self._refusal()
            self._shell.wait(lambda: False, 0.05)
            raise Failed(f"the first request failed: {reply}", self._process.log.tail())
        self._end_the_start()
        if not (reply.calls or reply.text.strip() or reply.reasoning.strip()):
            if (pool := self._scan.kv_tokens) is not None and pool < _STARVED_KV_TOKENS:
                raise Trouble(f"the model is mute, and its KV pool is starved: {pool} tokens", retry=True)
            raise Failed("the model is mute: its first reply was empty")
        if needs_call and not reply.calls:
            raise Failed("the model called no tool in its first reply, though it was asked to", reply.text[:300])

    def settle(self) -> None:
        """Catch a fault that the last request caused."""
        self._shell.wait(lambda: False, 0.05)
        self._shell.drain()
        self.check()

    def explain(self, failure: Failed) -> Ended:
        """A failed request is often only the first sign that the server has died, or was killed."""
        self._shell.wait(self._exited, 0.3, guards=False)
        if self._scan.serving and not self._scan.lines and not self._accepts():
            self._shell.wait(self._exited, _DRAIN_SECONDS, guards=False)
        self._shell.drain()
        tail = self._process.log.tail()
        if self._exited() and not self._scan.answered:
            self._scan.uphold_start_errors(tail)
        serving, gpu_fault = self._scan.serving, self._scan.counts["illegal_address"] or self._scan.hang
        code = None if gpu_fault or self._scan.counts["panic"] else self._process.code
        if code == SETUP_FAILED:
            return Trouble("`setup` or the container engine failed before the server started", tail)
        if code == 0 and not self._scan.lines:
            hint = "was stopped from outside train" if serving else "exited; `serve` must stay in the foreground"
            return Trouble(f"the server {hint}", tail, retry=serving)
        # A server that has logged why it cannot go on may take its time to exit.
        said = tail if code else "\n".join(self._scan.lines)
        signs = signs_in("" if gpu_fault else said, loading_a_model=not serving)
        if not gpu_fault and isinstance(killed := signs.judge("the server", code or 1, said), Trouble):
            return killed
        try:
            self.check()
        except Hung as hung:
            return hung
        except Failed as deeper:
            deeper.lasting &= failure.lasting
            failure = deeper
        explained = signs.failure(str(failure), failure.excerpt, code or 1)
        explained.lasting &= failure.lasting
        if failure.sign and not explained.sign:
            explained.sign, explained.retry = failure.sign, failure.retry
        if not serving and self._scan.says_out_of_memory(f"{failure}\n{failure.excerpt}"):
            explained.sign, explained.retry = "the model did not fit in the memory that was free", True
        return explained

    def stop(self) -> None:
        self._attempt.phase("stopping the server")
        run_stop_command(self._attempt.run)
        group = self._process.popen.pid
        self._process.terminate()
        checked = 0.0

        def gone() -> bool:
            nonlocal checked
            if time.monotonic() - checked < 0.02:
                return False
            checked = time.monotonic()
            return self._exited() and all(proc.group != group for proc in processes.everyone())

        can_drain = self._scan.serving and not self._scan.hang
        self._shell.wait(gone, self._profile["timeouts"]["stop"] if can_drain else 5, guards=False)

    def _end_the_start(self) -> None:
        """Some servers load their model only for the first request, so the log is judged after it."""
        self._shell.wait(lambda: not self._scan.missing, _REQUIRED_LINE_SECONDS)
        self._shell.drain()
        self._scan.answered = True
        self._refuse_the_cpu()
        if self._scan.cpu_line:
            self._attempt.result.notes.append("the server ran on the CPU, which `gpu.probe: false` allows")
        if self._scan.missing:
            raise Failed(
                f"the server logged no line that matches `{self._scan.missing[0]}`, which `faults.require` asks for"
            )

    def _refuse_the_cpu(self) -> None:
        """A target with no probe may mean to use the CPU. A server that tried to open the GPU did not."""
        line, tried = self._scan.cpu_line, bool(self._scan.gpu_failure)
        if line and (tried or self._attempt.target["gpu"]["probe"]):
            sign = (
                UNUSABLE_GPU if tried else "the server uses no GPU; check `serve`, or set `gpu.probe: false` for a CPU"
            )
            raise Failed(f"the server ran on the CPU, not on the GPU: {line}", line, retry=tried, sign=sign)

    def _refusal(self) -> Ended:
        if name := self._profile["api_key_env"]:
            return Failed(
                "the server refused its API key (HTTP 401)", sign=f"check that ${name} holds the server's key"
            )
        return Trouble("the server wants an API key (HTTP 401); name its variable in the profile's `api_key_env`")

    def _exited(self) -> bool:
        return self._process.code is not None

    def _accepts(self) -> bool:
        with socket.socket() as probe:
            probe.settimeout(2)
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _answers(self) -> bool:
        # A server whose worker has died may neither exit nor get ready.
        if time.monotonic() - self._process.last_output > _SILENCE_AFTER_AN_ERROR:
            self._scan.uphold_start_errors(self._process.log.tail(1))
            if self._scan.lines:
                raise Stalled("the server fell silent after an error")
        if not self._accepts():
            return False
        ours = processes.started_by(self._attempt.run.path, self._attempt.supervisor)
        # A container's listener belongs to its engine, which is why `stop` exists.
        if not self._profile["stop"] and processes.listens_on(self._port, ours) is False:
            # A server that listens while it loads may have failed and gone in between.
            if not self._accepts():
                return False
            raise Trouble(f"another program took port {self._port}", retry=True)
        status = self._status_of(self._profile["ready"])
        if status == 401:
            raise self._refusal()
        return status == 200 and self._is_warm()

    def _is_warm(self) -> bool:
        """Some servers list their model before they can use it."""
        self._shell.drain()
        if any(self._status_of(path) == 503 for path in self._scan.health_paths):
            self._healthy_since = None
            return False
        # The line may have been reworded, or be under the log's level.
        self._healthy_since = self._healthy_since or time.monotonic()
        return not self._scan.is_warming_up or time.monotonic() - self._healthy_since > _WARM_LINE_SECONDS

    def _status_of(self, path: str) -> int | None:
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=2)) as connection:
            try:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().status
            except (OSError, http.client.HTTPException):
                return None
