"""Hold a screen's replies against its control's: whether they are identical, and whether any was harmed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypedDict

from orchestrator.contract.paired import Sample, Samples

REVISION = 1
"""Raise this with any change to the requests, their order or the marking: it retires stored results."""
OWN_REQUESTS = 46
"""Besides BFCL's."""
BFCL_FILE = "bfcl-requests.json"
SCREEN = "screen"
"""The name under which harm counts as a regression."""
LONGEST_TEXT = 4000

# Chance moves a weak model in and out of a loop, so weak flaws count only if there are several, nearly all one way.
_LEAST_WEAK_LOSSES = 4
_LOSSES_PER_GAIN = 4
_MOST_NAMED = 3
_BEFORE, _AFTER = 80, 160


class BfclRequest(TypedDict):
    id: str
    messages: list[dict[str, str]]
    tools: list[object]
    wants_call: bool


@dataclass(frozen=True)
class Difference:
    request: str
    asked: str
    what: str
    before: str | None = None
    """The control's reply around the place where the two part. None if they read the same."""
    after: str | None = None


@dataclass(frozen=True)
class Screening:
    repeats: bool
    """Whether each of the two servers gave the same text for the same request."""
    differing: list[str]
    first_difference: Difference | None
    harmed: list[str]
    """The requests that fail the screen."""
    problem: str | None

    @property
    def identical(self) -> bool | None:
        return not self.differing if self.repeats else None


def is_screen(samples: Samples) -> bool:
    return any("state" in sample for sample in samples.values())


def repeats_itself(samples: Samples) -> bool:
    return not any(sample.get("unrepeated") for sample in samples.values())


def screen(control: Samples, ours: Samples) -> Screening:
    both = control | ours
    names = sorted(both, key=lambda name: (both[name].get("position", 0), name))
    differences = [found for name in names if (found := _difference(name, control.get(name), ours.get(name)))]
    pairs = {name: (control[name], ours[name]) for name in names if _comparable(control.get(name), ours.get(name))}
    harmed = _harmed(pairs)
    # A harmed reply says more than an earlier one that merely differs, and other words say more than other odds.
    differences.sort(key=lambda found: (found.request not in harmed, found.before is None))
    return Screening(
        repeats=repeats_itself(control) and repeats_itself(ours),
        differing=[found.request for found in differences],
        first_difference=differences[0] if differences else None,
        harmed=harmed,
        problem=_problem(harmed, ours) if harmed else None,
    )


def _comparable(before: Sample | None, after: Sample | None) -> bool:
    """A prompt that was sized for another context is another question."""
    return before is not None and after is not None and before.get("context") == after.get("context")


def _harmed(pairs: dict[str, tuple[Sample, Sample]]) -> list[str]:
    lost = {name: after for name, (before, after) in pairs.items() if _fell(before, after)}
    gained = [after for before, after in pairs.values() if _fell(after, before)]
    # The same prompt is asked several times, and chance moves those replies together.
    losses, gains = (len({sample.get("prompt") for sample in side}) for side in (lost.values(), gained))
    plain = [name for name, sample in lost.items() if sample.get("plain") or _has_the_same_odds(*pairs[name])]
    if losses >= max(_LEAST_WEAK_LOSSES, _LOSSES_PER_GAIN * gains):
        return plain + [name for name in lost if name not in plain]
    return plain


def _has_the_same_odds(before: Sample, after: Sample) -> bool:
    """Then the model wrote the same tokens, and no rounding explains a flaw."""
    return bool(before.get("logprobs")) and before.get("logprobs") == after.get("logprobs")


def _fell(before: Sample, after: Sample) -> bool:
    if before.get("state") == "unclear" and before.get("of_recall"):
        # Its recall was in doubt, but its form was sound.
        return after.get("plain", False) and not after.get("of_recall")
    return before.get("state") == "sound" and after.get("state") not in ("sound", "unclear")


def _problem(harmed: list[str], ours: Samples) -> str:
    named = "; ".join(f"{name} {ours[name].get('flaw', 'is unmarked')}" for name in harmed[:_MOST_NAMED])
    more = f"; and {len(harmed) - _MOST_NAMED} more" if harmed[_MOST_NAMED:] else ""
    count = "1 reply that was" if len(harmed) == 1 else f"{len(harmed)} replies that were"
    return f"{count} sound in the control went wrong: {named}{more}"


def _difference(name: str, before: Sample | None, after: Sample | None) -> Difference | None:
    if not before or not after:
        return Difference(name, "", "only one of the two was asked this")
    asked = after.get("asked", "")
    for key, words in (("context", "the context"), ("reported_context", "the context that the server reports")):
        if before.get(key) != after.get(key):
            was, now = before.get(key) or "unknown", after.get(key) or "unknown"
            return Difference(name, asked, f"{words} was {was} tokens, and is {now}")
    if before["answer"] != after["answer"]:
        return _in_words(name, asked, before.get("text", ""), after.get("text", ""))
    if before.get("prompt") != after.get("prompt"):
        return Difference(name, asked, "the prompt has another length, since the server counts its tokens otherwise")
    odds_before, odds_after = before.get("logprobs", []), after.get("logprobs", [])
    if bool(odds_before) != bool(odds_after):
        return Difference(name, asked, "the reply is the same, but only one of the two has real log-probabilities")
    if odds_before != odds_after:
        token = shared_start(odds_before, odds_after) + 1
        return Difference(name, asked, f"only the log-probabilities differ, from token {token} of {len(odds_after)}")
    if before.get("state") != after.get("state"):
        return Difference(name, asked, f"the reply reads the same, but was {before['state']} and is {after['state']}")
    return None


def _in_words(name: str, asked: str, before: str, after: str) -> Difference:
    if before == after:
        return Difference(name, asked, f"the replies part after the {len(after)} characters that are stored")
    place = shared_start(before, after)
    what = f"the replies part at character {place + 1}"
    return Difference(name, asked, what, _around(before, place), _around(after, place))


def shared_start(one: str | list[str], other: str | list[str]) -> int:
    unlike = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unlike, min(len(one), len(other)))


def _around(text: str, place: int) -> str:
    start, end = max(place - _BEFORE, 0), place + _AFTER
    return f"{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}"
