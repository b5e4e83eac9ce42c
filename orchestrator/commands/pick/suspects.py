"""Weigh the explanations of each build error against every build so far.

An error is explained by the PRs that cause it (none: the base does) and the PRs that fix it. A build that fails
without showing an error proves little, since compilers stop early: a link error hides behind any compile error.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations, permutations, takewhile
from typing import NamedTuple

Subset = frozenset[int]
"""PRs, by their place in the stack."""

_NOBODY: Subset = frozenset()
_SHARE_OF_RELATED = 0.85
_WORTH_OF_A_FIX = 0.3
_TAKES_TWO = 0.03
_NEVER_FIXED = 0.1
_HIDDEN_BY_A_LATER_FIND = 0.7
_HIDDEN_BY_AN_EARLIER_FIND = 0.05
_HIDDEN_BY_A_COMPANION = 0.02


@dataclass(frozen=True)
class Error:
    name: str
    """The same in every build that has this error."""
    located: bool = False
    author: int | None = None
    """The PR that wrote its line."""
    related: Subset = field(default=_NOBODY, compare=False)
    """PRs that touch a name in its message, or else its file. They may cause it or fix it."""


Builds = Mapping[Subset, frozenset[Error]]
"""No errors means that it built."""


class Explanation(NamedTuple):
    causes: Subset
    fixes: Subset

    def breaks(self, subset: Subset) -> bool:
        return self.causes <= subset and not (self.fixes and self.fixes <= subset)


class Outlook(NamedTuple):
    builds: float
    """The chance that it does."""
    bits: float
    """How much its build would tell."""


class Suspects:
    def __init__(self, count: int, builds: Builds) -> None:
        # Errors that always come together and point at the same PRs count as one.
        alike = {
            (tuple(error in errors for errors in builds.values()), error.author, error.related): error
            for found in builds.values()
            for error in sorted(found, key=lambda error: error.name)
        }
        beliefs = {error: _weigh(error, count, builds) for error in reversed(alike.values())}

        def times_hidden(error: Error) -> float:
            return sum(_chance_of_breaking(beliefs[error], subset) for subset in builds if error not in builds[subset])

        # In the order in which a build seems to meet them.
        self._beliefs = [beliefs[error] for error in sorted(beliefs, key=times_hidden)]
        blame = dict.fromkeys(range(count), 0.0)
        for belief in self._beliefs:
            for (causes, fixes), chance in belief.items():
                for pr in causes | fixes:
                    blame[pr] += chance if pr in causes else -chance
        self.worst_first = sorted(blame, key=lambda pr: (-round(blame[pr], 9), -pr))

    def outlook(self, subset: Subset) -> Outlook:
        builds, bits = 1.0, 0.0
        for belief in self._beliefs:
            breaks = _chance_of_breaking(belief, subset)
            # Who fixes the base matters only as far as it gets in the way of finding who breaks the stack.
            matters = sum(chance * (1 if causes else _WORTH_OF_A_FIX) for (causes, _), chance in belief.items())
            bits -= builds * matters * sum(chance * math.log2(chance) for chance in (breaks, 1 - breaks) if chance)
            builds *= 1 - breaks
        return Outlook(builds, bits)


def _chance_of_breaking(belief: dict[Explanation, float], subset: Subset) -> float:
    return min(sum(chance for explanation, chance in belief.items() if explanation.breaks(subset)), 1)


def _weigh(error: Error, count: int, builds: Builds) -> dict[Explanation, float]:
    """Empty when no explanation fits."""
    shown = [subset for subset, errors in builds.items() if error in errors]
    companions = frozenset[Error]().union(*(builds[subset] for subset in shown))
    earlier = frozenset[Error]().union(*takewhile(lambda errors: error not in errors, builds.values()))

    def chance_of_hiding(errors: frozenset[Error]) -> float:
        if errors <= companions:
            return _HIDDEN_BY_A_COMPANION if errors else 0
        return _HIDDEN_BY_AN_EARLIER_FIND if errors <= earlier | companions else _HIDDEN_BY_A_LATER_FIND

    absent = [(subset, errors) for subset, errors in builds.items() if error not in errors]
    weights = {}
    for explanation, weight in _explanations(error, count):
        if all(map(explanation.breaks, shown)):
            hidden_by = {errors for subset, errors in absent if explanation.breaks(subset)}
            if weight := weight * math.prod(map(chance_of_hiding, hidden_by)):
                weights[explanation] = weight
    total = sum(weights.values())
    return {explanation: weight / total for explanation, weight in weights.items()}


def _explanations(error: Error, count: int) -> Iterator[tuple[Explanation, float]]:
    others = [pr for pr in range(count) if pr != error.author]
    related = error.related - {error.author}
    rest = 1 - _SHARE_OF_RELATED * bool(related)
    share = {pr: rest / len(others) + (_SHARE_OF_RELATED / len(related) if pr in related else 0) for pr in others}
    only = {pr: frozenset([pr]) for pr in range(count)}
    if error.author is not None:
        author = only[error.author]
        yield Explanation(author, _NOBODY), 1
        for pr in others:
            # A line that was sound when written is often broken by a PR that changes what it uses.
            yield Explanation(author | only[pr], _NOBODY), share[pr] * (1 if pr in related else _TAKES_TWO)
            yield Explanation(author, only[pr]), share[pr] * _TAKES_TWO
        return
    yield Explanation(_NOBODY, _NOBODY), _NEVER_FIXED
    for pr in others:
        yield Explanation(only[pr], _NOBODY), share[pr]
        yield Explanation(_NOBODY, only[pr]), share[pr]
    for one, other in permutations(others, 2):
        yield Explanation(only[one], only[other]), share[one] * share[other] * _TAKES_TWO
    for one, other in combinations(others, 2):
        both, weight = only[one] | only[other], 2 * share[one] * share[other] * _TAKES_TWO
        yield Explanation(both, _NOBODY), weight
        yield Explanation(_NOBODY, both), weight
