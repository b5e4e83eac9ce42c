"""The GPU time of `--fast` against the full gates, at Atlas's durations. Calculated: no GPU is used.

Run from the repository's root: python -m benchmarks.fast_budget
The screen's and the speed's own clients send their requests to stand-ins that count tokens, at 4 characters a token
or one a word. Rates are the slowest known, no prompt is taken as cached, and each job loads a server of its own.
"""

import contextlib
import io
import json
import random
import tempfile
import threading
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from benchmarks import stopping
from benchmarks.against_script import REAL_SECONDS
from orchestrator.config.load import load
from orchestrator.contract import screening
from orchestrator.contract.formats.replies import Reply
from orchestrator.runner.serving.chat import Completion
from orchestrator.runner.workloads import speed_client
from orchestrator.runner.workloads.client import Order
from orchestrator.runner.workloads.screen import client as screen_client
from orchestrator.runner.workloads.screen import memory
from tests.rigs.screen_server import ScreenServer

MATRIX = load(Path(__file__).parents[1] / "targets.yaml")
PREFILL_AND_DECODE = {"sparky": (1050, 30), "strix": (140, 10)}
TEMPLATE_TOKENS = 60
CHANCE_FLIPS = 12


class Request(NamedTuple):
    prompt: int
    reply: int
    limit: int


class CountingServer(ScreenServer):
    def __init__(self, context: int) -> None:
        super().__init__(context=context)
        self.counted: list[Request] = []

    def complete(self, request: dict[str, Any]) -> Any:
        choice, usage = super().complete(request)
        tools, calls = (
            len(json.dumps(part)) // 4 for part in (request.get("tools"), choice["message"].get("tool_calls"))
        )
        self.counted.append(
            Request(usage["prompt_tokens"] + tools, usage["completion_tokens"] + calls, request["max_tokens"])
        )
        return choice, usage


class CountingStream:
    def __init__(self) -> None:
        self.counted: list[Request] = []

    def ask(self, body: dict[str, Any]) -> Completion:
        prompt, reply = TEMPLATE_TOKENS + len(body["messages"][0]["content"].split()), body["max_tokens"]
        self.counted.append(Request(prompt, reply, reply))
        usage = {"prompt_tokens": prompt, "completion_tokens": reply}
        return Completion(Reply("1, 2", "", []), [], usage, [1.0, 2.0])


def screen_requests(context: int, folder: str) -> list[Request]:
    """Without BFCL's, whose duration is known."""
    Path(folder, screening.BFCL_FILE).write_text("[]")
    Path(folder, memory.WATCHED_FILE).write_text(json.dumps(memory.Watched(pids=[], vendor=None, arch="")))
    job = MATRIX.jobs["screen"].model_dump() | {"bfcl_samples": 0}
    with CountingServer(context) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        screen_client.measure(Order(server.url, "m", job, folder, folder, context, {}))
        server.shutdown()
    return server.counted


def speed_requests(context: int, folder: str) -> list[Request]:
    stream = CountingStream()

    class Counted(Order):
        server = stream

    speed_client.measure(Counted("", "m", MATRIX.jobs["speed"].model_dump(), folder, folder, context, {}))
    return stream.counted


def samples_drawn() -> int:
    """The median, when answers flip both ways by chance and none is lost on balance."""
    rng, reference = random.Random(995), stopping.reference_run()
    candidates = (stopping.candidate_run(reference, 0, CHANCE_FLIPS, rng) for _ in range(300))
    stops = (stopping.stop_of(reference, each, stopping.shuffled(reference, rng), "no_drop") for each in candidates)
    return median_high(count for _, count in stops)


def print_budget(target: str, drawn: int) -> None:
    real, (prefill, decode) = REAL_SECONDS[target], PREFILL_AND_DECODE[target]
    context = MATRIX.settings.profiles[MATRIX.settings.targets[target].checks[0].profile].context
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        own, timed = screen_requests(context, folder), speed_requests(context, folder)
    bfcl = MATRIX.jobs["screen"].bfcl_samples

    def seconds(requests: list[Request]) -> float:
        return real["load"] + sum(request.prompt / prefill + request.reply / decode for request in requests)

    screen, speed = seconds(own) + bfcl * real["sample"], seconds(timed)
    thinking = sum(request.limit - request.reply for request in own) / decode
    draw, agentic = real["load"] + drawn * real["sample"], real["load"] + 10 * real["iteration"]
    full = 2 * real["load"] + 995 * real["sample"] + 50 * real["iteration"]
    print(f"\n{target}: BFCL and agentic in full take {full / 60:.0f} min.")
    for job, requests, more, total in (("screen", own, bfcl, screen), ("speed", timed, 0, speed)):
        read, written = sum(each.prompt for each in requests), sum(each.reply for each in requests)
        asked = f"{len(requests)} requests of {read:,} prompt and {written:,} reply tokens, and {more} of BFCL's"
        print(f"{job} takes {total / 60:.1f} min: {asked}.")
    print("\n| Case | Minutes | Share of the full gates | Goal |\n|---|--:|--:|--:|")
    cheap = screen + speed
    for case, total, goal in (
        ("No answer changed", cheap, 12),
        ("The same, if each of the screen's own replies runs to its limit", cheap + thinking, 12),
        ("The same, with the base's screen and speed to measure", 2 * cheap, 12),
        ("Answers changed harmlessly", cheap + draw + agentic, 3),
        ("The same, with the base's screen, speed and 10 iterations to measure", 2 * (cheap + agentic) + draw, 3),
    ):
        print(f"| {case} | {total / 60:.1f} | 1/{full / total:.1f} | 1/{goal} |")


def main() -> None:
    drawn = samples_drawn()
    print("Calculated, not measured. Builds, and further starts to confirm a speed, are left out.")
    print(f"With {CHANCE_FLIPS} chance flips, the draw stops after a median of {drawn} samples (simulated).")
    for target in PREFILL_AND_DECODE:
        print_budget(target, drawn)


if __name__ == "__main__":
    main()
