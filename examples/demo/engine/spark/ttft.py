"""`ttft-cold-gate` and `ttft-warm-gate`: one real request per sample, and made-up times."""

import statistics

from spark.run import Run, completed, table

NAME = "TTFT Regression Gate (stand-in)"
# Default, least, most.
PARAMS = {
    "prompt_lengths": ([256, 1024, 4096], 16, 131072),
    "repeats": (12, 1, 200),
    "request_timeout_s": (300, 10, 3600),
}
MS_PER_TOKEN = 0.4


def measure(run: Run) -> dict:
    lengths, repeats = run.params["prompt_lengths"], int(run.params["repeats"])
    times = []
    for number, length in enumerate(lengths, 1):
        for _ in range(repeats):
            run.ask(f"sample {length:g}", "Say one word.", [])
            times.append(length * MS_PER_TOKEN)
        run.phase(f"{length:g} tok", number, len(lengths))
    metrics = {"median_ms": statistics.median(times), "p90_ms": max(times), "samples": len(times)}
    rows = [[f"{length:g}", str(repeats)] for length in lengths]
    return completed(len(lengths), metrics, "Info", "no baseline", table("TTFT", ["Prompt tok", "n"], rows))
