"""Statistics for two runs of the same samples.

Only flipped samples carry information. If nothing regressed, each flip is a loss or a gain like the toss of a coin.
"""

from math import comb
from typing import Literal, NamedTuple, TypedDict

SIGN_TEST_LEVEL = 0.005
STOPPING_RATIO = 200
FAST_CONFIDENCE = 0.95
FAST_CHANGED_PERCENT = 1


State = Literal["sound", "unclear", "flawed"]


class _Screened(TypedDict, total=False):
    """What a screen keeps of a reply besides."""

    position: int
    asked: str  # the end of the request, to be read
    prompt: str  # a digest of its messages
    text: str  # the start of the reply, to be read
    logprobs: list[str]  # a digest for each token; absent unless they are real
    state: State
    flaw: str  # why it is not sound
    plain: bool  # whether the flaw is one that chance does not cause
    of_recall: bool  # whether the flaw is in what it recalls, and not in its form
    unrepeated: bool  # the same request had given another text
    context: int  # for a prompt that was sized by it
    reported_context: int | None


class _Relayed(TypedDict, total=False):
    mended: bool  # the server's reply was wrong, and the benchmark's own client made it right


class Sample(_Screened, _Relayed):
    subset: str
    right: bool
    answer: str  # a digest of the text, the reasoning and the calls


Samples = dict[str, Sample]


class Flips(NamedTuple):
    lost: list[str]
    gained: list[str]

    def describe(self) -> str:
        return f"{len(self.lost)} samples turned wrong and {len(self.gained)} turned right"


def flips(reference: Samples, candidate: Samples) -> Flips:
    """The ids, among those that both runs answered, that went from right to wrong and from wrong to right."""
    flipped = sorted(key for key in reference.keys() & candidate if reference[key]["right"] != candidate[key]["right"])
    return Flips(
        lost=[key for key in flipped if reference[key]["right"]],
        gained=[key for key in flipped if candidate[key]["right"]],
    )


def sign_test_fires(lost: int, gained: int) -> bool:
    """The one-sided exact sign test. Valid for one look, at the end of a run."""
    tosses = lost + gained
    return _outcomes_up_to(gained, tosses) / (1 << tosses) <= SIGN_TEST_LEVEL


def regression_certain(lost: int, gained: int) -> bool:
    """A test that may be asked after every sample: chance alone makes it fire in at most 1 run of STOPPING_RATIO.

    It takes the likelihood ratio of a loss rate p against one half, averaged over p uniform in (1/2, 1). That is a
    martingale under chance, so Ville's inequality gives the bound. The integral reduces to these whole numbers.
    """
    tosses = lost + gained
    return _outcomes_up_to(lost, tosses + 1) >= STOPPING_RATIO * (tosses + 1) * comb(tosses, lost)


def certainly_worse(samples: Samples, than: Samples) -> bool:
    lost, gained = flips(than, samples)
    return regression_certain(len(lost), len(gained))


def changed_ruled_out(total: int) -> int:
    """How many changed answers `identical_needed` rules out: 10 of 995."""
    return -(-total * FAST_CHANGED_PERCENT // 100)


def identical_needed(total: int) -> int:
    """How many answers of a shuffled draw must be identical to rule out `changed_ruled_out` changed ones."""
    changed = changed_ruled_out(total)
    all_missed = 1.0
    for seen in range(total):
        if all_missed <= 1 - FAST_CONFIDENCE:
            return seen
        all_missed *= (total - changed - seen) / (total - seen)
    return total


def _outcomes_up_to(heads: int, tosses: int) -> int:
    """Of the 2**tosses outcomes, the number with at most this many heads."""
    outcomes = exactly = 1
    for count in range(heads):
        exactly = exactly * (tosses - count) // (count + 1)
        outcomes += exactly
    return outcomes
