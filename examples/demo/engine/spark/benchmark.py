"""`spark benchmark run`: parameters in; a printed result, a saved record and an exit code out."""

import json
import signal
import sys
import time
from argparse import Namespace

from spark import agentic, bfcl, faults, ttft
from spark.built import VERSION
from spark.run import HOME, REQUEST_ERRORS, Cancelled, Run, failed

WORKLOADS = {"bfcl-subset": bfcl, "agentic-webserver": agentic, "ttft-cold-gate": ttft, "ttft-warm-gate": ttft}
HARDWARE_STATE = {"before": {"machine": {"hostname": "stand-in"}}, "postcheck": {"validity": "unknown"}}


def parse_params(given: list[str], schema: dict[str, tuple]) -> dict:
    params = {name: default for name, (default, _, _) in schema.items()}
    for pair in given:
        name, _, text = pair.partition("=")
        try:
            default, least, most = schema[name]
            params[name] = [*map(float, text.split(","))] if isinstance(default, list) else float(text)
        except (KeyError, ValueError):
            sys.exit(f"Error: bad parameter {pair}; give a number for one of {', '.join(schema)}")
        if not all(least <= value <= most for value in as_list(params[name])):
            sys.exit(f"Error: {name} must be from {least} to {most}")
    return params


def as_list(value: float | list[float]) -> list[float]:
    return value if isinstance(value, list) else [value]


def run_benchmark(args: Namespace) -> int:
    workload = WORKLOADS[args.id]
    params = parse_params(args.param, workload.PARAMS)
    if workload is agentic and not args.yes:
        sys.exit("Error: agentic-webserver runs model-written commands; pass --yes to allow that")
    run = Run(args.url, args.model, params, silent=args.quiet or args.format == "json")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(run, "cancelled", True))
    with faults.ledger("benchmark", args.id) as entry:
        frame = measure(run, args)
        if faults.knobs.no_record:
            return 0
        record = record_of(frame, run, args)
        publish(record, args)
        entry["run_id"] = record["run_id"] if frame["status"] == "Completed" else None
    if frame["status"] == "Failed":
        return 1
    return 2 if frame["verdict"]["kind"] == "Fail" and not args.no_fail_on_verdict else 0


def measure(run: Run, args: Namespace) -> dict:
    print(f"{WORKLOADS[args.id].NAME} → {args.url} · {args.model}", file=sys.stderr, flush=True)
    try:
        run.request("GET", "/v1/models")
    except REQUEST_ERRORS as error:
        sys.exit(f"Error: no server at {args.url}: {error}")
    try:
        for question in () if args.skip_coherence_probe else ("What is 2 + 2?", "Name a colour."):
            run.ask("coherence probe", question, [])
        return WORKLOADS[args.id].measure(run)
    except Cancelled:
        return failed("cancelled")


def record_of(frame: dict, run: Run, args: Namespace) -> dict:
    now = time.time_ns()
    secs, nanos = divmod(int((time.monotonic() - run.started) * 1e9), 10**9)
    return {
        "schema": 1,
        "run_id": "" if args.no_save else f"run-{now}",
        "recorded_at": now // 10**9,
        "benchmark_id": args.id,
        "benchmark_name": WORKLOADS[args.id].NAME,
        "target_url": args.url,
        "target_model": args.model,
        "params": {name: ", ".join(f"{n:g}" for n in as_list(value)) for name, value in sorted(run.params.items())},
        "source": "cli",
        "atlas_version": VERSION,
        "frame": frame | {"elapsed": {"secs": secs, "nanos": nanos}, "hardware_state": HARDWARE_STATE},
    }


def publish(record: dict, args: Namespace) -> None:
    text = json.dumps(record, indent=2)
    print(text if args.format == "json" else as_text(record["frame"]), flush=True)
    if args.no_save:
        return
    path = HOME / "runs" / args.id / f"{record['run_id']}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")
    if args.format == "text":
        print(f"recorded as {path}", file=sys.stderr)


def as_text(frame: dict) -> str:
    lines = [f"{item['label']}: {item['value']}" for item in frame["summary"]]
    if table := frame["table"]:
        widths = [column["width"] for column in table["columns"]]
        rows = [[column["title"] for column in table["columns"]]]
        rows += [[cell["text"] for cell in row] for row in table["rows"]]
        lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, f"{frame['verdict']['kind']}: {frame['verdict']['reason']}"])
