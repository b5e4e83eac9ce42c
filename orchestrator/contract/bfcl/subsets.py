"""BFCL's single-turn subsets, and the scores that are made of them."""

from collections import defaultdict
from statistics import fmean

from orchestrator.contract.paired import Samples

# Subset: its number of rows in the pinned data.
SIMPLE = {"simple_python": 400, "simple_java": 100, "simple_javascript": 50}
COMPOUND = {"multiple": 200, "parallel": 200, "parallel_multiple": 200}
NON_LIVE = SIMPLE | COMPOUND
LIVE = {"live_simple": 258, "live_multiple": 1053, "live_parallel": 16, "live_parallel_multiple": 24}
HALLUCINATION = {"irrelevance": 240, "live_irrelevance": 884}


def metrics(samples: Samples) -> dict[str, float]:
    """The scores of a whole draw, in percent."""
    marks = _marks(samples)
    simple = fmean(fmean(marks[subset]) for subset in SIMPLE)
    non_live = fmean([simple, *(fmean(marks[subset]) for subset in COMPOUND)])
    live = fmean(mark for subset in LIVE for mark in marks[subset])
    hallucination = fmean(fmean(marks[subset]) for subset in HALLUCINATION)
    return {
        "overall_accuracy": _percent(fmean(sample["right"] for sample in samples.values())),
        "normalized_single_turn_score": _percent(fmean([non_live, live, hallucination])),
        "samples": len(samples),
    }


def subset_scores(samples: Samples) -> dict[str, float]:
    """The percentage right in each subset that has an answer."""
    return {subset: _percent(fmean(marks)) for subset, marks in sorted(_marks(samples).items())}


def _marks(samples: Samples) -> dict[str, list[bool]]:
    marks = defaultdict(list)
    for sample in samples.values():
        marks[sample["subset"]].append(sample["right"])
    return marks


def _percent(rate: float) -> float:
    return round(100 * rate, 2)
