"""When a draw may stop before its last sample."""

from __future__ import annotations

from math import ceil
from typing import Literal, TypedDict

from orchestrator.contract import paired
from orchestrator.contract.paired import Sample, Samples
from orchestrator.contract.result import EarlyStop

DROP_RULED_OUT = 2
"""In points of the share of right answers."""
EarlyPass = Literal["identical", "no_drop"]

# The share of the wealth that a lost sample costs. This one wins soonest at about 12 chance flips in 995.
_STAKE = 0.8


class StopRules(TypedDict):
    reference: Samples
    """Stop once the answers are certainly worse than these."""
    early_pass: EarlyPass | None
    to_outdo: Samples
    """For a control: stop once the answers are certainly better than these, which are the stack's."""


class Stopper:
    def __init__(self, rules: StopRules, total: int) -> None:
        self.samples: Samples = {}
        self._rules, self._total = rules, total
        self._drop_to_come = ceil(total * DROP_RULED_OUT / 100)
        self._wealth = 1.0
        self._all_identical = True
        self._identical_needed = paired.identical_needed(total)

    def add(self, name: str, sample: Sample) -> EarlyStop | None:
        """Returns why the draw may stop here. Passing early needs the samples to come in a shuffled order."""
        before = self._rules["reference"].get(name)
        self._all_identical = self._all_identical and sample == before
        self._bet(lost=int(before["right"] if before else True) - int(sample["right"]))
        self.samples[name] = sample
        return self._reason(name) if len(self.samples) < self._total else None

    def _bet(self, lost: int) -> None:
        """Bet that this sample loses less than the rest must on average, if the whole draw drops that far.

        If it does drop that far, no bet gains on average. So by Ville's inequality, the wealth grows twentyfold in at
        most 1 draw of 20, however often one looks.
        """
        # Expecting less than the true average is always safe. Expecting more is not, even where that is below zero.
        expected = min(self._drop_to_come / (self._total - len(self.samples)), 0.5)
        self._wealth *= 1 + _STAKE * (expected - lost) / (1 - expected)
        self._drop_to_come -= lost

    def _reason(self, name: str) -> EarlyStop | None:
        rules = self._rules
        if self._flipped(name, rules["reference"]) and paired.certainly_worse(self.samples, than=rules["reference"]):
            return "regression"
        if self._flipped(name, rules["to_outdo"]) and paired.certainly_worse(rules["to_outdo"], than=self.samples):
            return "outlasted"
        if rules["early_pass"] == "identical" and self._all_identical and len(self.samples) == self._identical_needed:
            return "identical"
        if rules["early_pass"] == "no_drop" and self._wealth * (1 - paired.FAST_CONFIDENCE) >= 1:
            return "no_drop"
        return None

    def _flipped(self, name: str, other: Samples) -> bool:
        return name in other and other[name]["right"] != self.samples[name]["right"]
