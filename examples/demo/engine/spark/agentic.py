"""`agentic-webserver`: one real request per iteration. No code is written, and every duration is simulated."""

import os

from spark import faults, samples
from spark.built import MODEL
from spark.run import Run, completed, table

NAME = "Agentic Webserver Test (stand-in)"
# Default, least, most.
PARAMS = {
    "iterations": (10, 1, 50),
    "wall_budget_s": (1000, 1, 100000),
    "s_per_turn_budget": (0, 0, 100000),
    "max_turns": (40, 1, 1000),
    "max_tokens": (8192, 1, 131072),
    "command_timeout_s": (180, 1, 100000),
    "build_timeout_s": (600, 1, 100000),
    "serve_timeout_s": (30, 1, 100000),
    "request_timeout_s": (900, 1, 100000),
}
STEPS = ("wrote_project", "wrote_tests", "ran_tests", "ran_server", "curled", "tore_down")
COLUMNS = ["Run", "wall s", "ws_ok", "steps", "turns", "tools", "note"]
TURNS = 5
TOKENS_PER_TURN = 300
SCORER_SECONDS = 4


def measure(run: Run) -> dict:
    total = int(run.params["iterations"])
    s_per_turn = faults.knobs.s_per_turn or MODEL["s_per_turn"]
    able = total if faults.knobs.agentic_ok is None else faults.knobs.agentic_ok
    wall = TURNS * s_per_turn + SCORER_SECONDS
    rows, ok = [], 0
    run.say(f"Info: a real task would listen on port {os.environ.get('ATLAS_HARNESS_PORT', 3001)}")
    run.say("Warn: this stand-in only says that it executes model-authored shell")
    run.phase("probe", 0, total)
    for number in range(1, total + 1):
        calls = run.ask(f"iteration {number}", samples.iteration_prompt(number), samples.TOOLS)
        passed = bool(calls) and number <= able
        ok += passed
        outcome = ["pass", "6/6"] if passed else ["FAIL", "0/6"]
        rows.append([str(number), f"{wall:.1f}", *outcome, str(TURNS), str(len(calls)), "" if passed else "no pong"])
        run.say(f"Info: run {number - 1}: {outcome[0]} · {outcome[1]} steps · {wall:.1f}s · {TURNS} turns")
        run.phase(f"run {number - 1}", number, total)
    turns = total * TURNS
    metrics = {
        "iterations": total,
        "webserver_ok": ok,
        "followed_directions": ok,
        **{f"step:{step}": ok for step in STEPS},
        "sum_wall_s": total * wall,
        "sum_agent_wall_s": turns * s_per_turn,
        "sum_turns": turns,
        "sum_tool_calls": ok * len(STEPS),
        "sum_completion_tokens": turns * TOKENS_PER_TURN,
        "s_per_turn": s_per_turn,
        "decode_tps": TOKENS_PER_TURN / s_per_turn,
    }
    budget = run.params["wall_budget_s"]
    in_time = total * wall <= budget and s_per_turn <= (run.params["s_per_turn_budget"] or s_per_turn)
    reason = f"{ok}/{total} web servers, wall {total * wall:.0f}s of {budget:g}s, {s_per_turn:g} s/turn"
    verdict = "Pass" if ok == total and in_time else "Fail"
    return completed(total, metrics, verdict, reason, table("Iterations", COLUMNS, rows))
