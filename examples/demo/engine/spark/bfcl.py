"""`bfcl-subset`: the real draw rule and scoring formula, over made-up samples."""

import json

from spark import faults, samples
from spark.run import HOME, Run, completed, table

NAME = "BFCL subset (stand-in)"
# Default, least, most.
PARAMS = {
    "non_live_pct": (62, 1, 100),
    "live_pct": (10, 1, 100),
    "hallucination_pct": (10, 1, 100),
    "subset_floor": (25, 0, 10000),
    "max_new_tokens": (1024, 1, 32768),
    "temperature": (0, 0, 2),
    "request_timeout_s": (600, 1, 100000),
    "min_overall": (0, 0, 100),
    "min_normalized": (0, 0, 100),
}


def draw(params: dict[str, float]) -> list[tuple[str, int]]:
    drawn = []
    for subset, (category, size) in samples.SUBSETS.items():
        count = size if size <= params["subset_floor"] else max(1, int(size * params[f"{category}_pct"] / 100))
        drawn += [(subset, index) for index in range(count)]
    return drawn[: faults.knobs.samples]


def percent(marks: list[bool]) -> float:
    return 100 * mean(marks)


def mean(values: list) -> float:
    return sum(values) / max(1, len(values))


def category_scores(marks: dict[str, list[bool]]) -> dict[str, float]:
    rate = {subset: percent(subset_marks) for subset, subset_marks in marks.items()}
    simple = mean([rate["simple_java"], rate["simple_javascript"], rate["simple_python"]])
    return {
        "hallucination": mean([rate["irrelevance"], rate["live_irrelevance"]]),
        "live": percent([mark for subset in marks if samples.SUBSETS[subset][0] == "live" for mark in marks[subset]]),
        "non_live": mean([simple, rate["multiple"], rate["parallel"], rate["parallel_multiple"]]),
    }


def measure(run: Run) -> dict:
    drawn = samples.dataset() or [samples.made_up(*place, number) for number, place in enumerate(draw(run.params), 1)]
    marks: dict[str, list[bool]] = {subset: [] for subset in samples.SUBSETS}
    responses = []
    run.phase("draw", 0, len(drawn))
    for number, row in enumerate(drawn, 1):
        name, subset = row["sample_id"], row["subset"]
        calls = run.chat(f"sample {name}", row["messages"], row["tools"])
        parsed = [call | {"arguments": json.loads(call["arguments"])} for call in calls]
        marks[subset].append(parsed == row["calls"])
        responses.append({"sample_id": name, "subset": subset, "has_tool_calls": bool(calls), "tool_calls": calls})
        run.say(f"{subset} · {number}/{len(drawn)}")
    run.phase("scoring", len(drawn), len(drawn))
    folder = HOME / "artifacts/bfcl"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "responses.jsonl").write_text("".join(json.dumps(response) + "\n" for response in responses))
    return score(marks, run.params)


def score(marks: dict[str, list[bool]], params: dict[str, float]) -> dict:
    every_mark = [mark for subset_marks in marks.values() for mark in subset_marks]
    categories = category_scores(marks)
    overall, normalized = round(percent(every_mark), 2), round(mean(list(categories.values())), 2)
    if not params["min_overall"] and not params["min_normalized"]:
        verdict = "Info"
    else:
        verdict = "Pass" if overall >= params["min_overall"] and normalized >= params["min_normalized"] else "Fail"
    rows = [[subset, samples.SUBSETS[subset][0], f"{percent(marks[subset]):.2f}"] for subset in marks]
    rows += [[f"▸ {category}", "", f"{value:.2f}"] for category, value in categories.items()]
    metrics = {"overall_accuracy": overall, "normalized_single_turn_score": normalized, "samples": len(every_mark)}
    reason = f"overall {overall:.2f}, normalized {normalized:.2f}"
    return completed(len(every_mark), metrics, verdict, reason, table("Subsets", ["Subset", "Category", "%"], rows))
