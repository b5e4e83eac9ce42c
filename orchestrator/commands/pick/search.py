"""Choose which subsets to build. Pure: the world is an oracle, and equal answers give an equal search."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, islice, product
from typing import Protocol

from orchestrator.commands.pick.suspects import Error, Outlook, Subset, Suspects

_WORTH_A_BUILD = 0.01
_WORTH_OF_A_PASS = 0.5
_MOST_SUBSETS_LISTED = 5000


class Oracle(Protocol):
    def clashes(self, subset: Subset) -> Iterable[Subset]:
        """Groups within `subset` that do not merge together. Costs no build."""

    def build(self, subset: Subset) -> frozenset[Error]: ...


def most_builds(count: int) -> int:
    """Before anything has built. Enough to try every subset of five PRs."""
    return 2 * count + 22


class Search:
    """`under[pr]` holds the PRs whose commits `pr` contains: it cannot be kept without them."""

    def __init__(self, under: Sequence[Subset], oracle: Oracle) -> None:
        self._under, self._oracle = under, oracle
        self._count = len(under)
        self._everything = frozenset(range(self._count))
        self._clashes: set[Subset] = set()
        self.builds: dict[Subset, frozenset[Error]] = {}

    def run(self) -> Subset | None:
        """A subset that has built, and that no other PR can join. None when nothing that was tried builds."""
        self._follow_the_errors()
        if self._best is None:
            self._try_blindly()
        if self._best is not None:
            self._add_back()
        return self._best

    @property
    def _best(self) -> Subset | None:
        return max((subset for subset, errors in self.builds.items() if not errors), key=len, default=None)

    @property
    def _may_build(self) -> bool:
        return len(self.builds) < most_builds(self._count)

    def _builds(self, subset: Subset) -> bool:
        if subset not in self.builds:
            if any(clash <= subset for clash in self._clashes):
                return False
            if clashes := set(self._oracle.clashes(subset)):
                self._clashes |= clashes
                return False
            self.builds[subset] = self._oracle.build(subset)
        return not self.builds[subset]

    def _follow_the_errors(self) -> None:
        while self._may_build and (subset := self._most_telling()) is not None:
            self._builds(subset)

    def _most_telling(self) -> Subset | None:
        """Take out the worst suspects, then move single PRs in or out for as long as that promises more."""
        suspects, best = Suspects(self._count, self.builds), self._best
        order = suspects.worst_first
        outlooks: dict[Subset, Outlook] = {}

        def worth(subset: Subset) -> float:
            """In bits: what its build would tell, and how much nearer to the whole stack a pass would be."""
            nearer = math.log2((self._count - len(best or ()) + 1) / (self._count - len(subset) + 1)) + (best is None)
            return round(outlooks[subset].bits + outlooks[subset].builds * nearer * _WORTH_OF_A_PASS, 9)

        choice = None
        near = [
            *(frozenset(order[size:]) for size in range(self._count + 1)),
            *(self._everything - {pr} for pr in order),
        ]
        while True:
            for wanted, spare_most in product(near, (True, False)):
                subset = self._mergeable(self._without(wanted, ()), order, spare_most)
                if subset not in outlooks and subset not in self.builds and (best is None or len(subset) > len(best)):
                    outlooks[subset] = suspects.outlook(subset)
            better = max(outlooks, key=worth, default=None)
            if better is None or better == choice:
                return choice if any(outlook.builds > _WORTH_A_BUILD for outlook in outlooks.values()) else None
            choice, near = better, [better ^ {pr} for pr in order]

    def _without(self, subset: Subset, removed: Iterable[int]) -> Subset:
        left = subset.difference(removed)
        return frozenset(pr for pr in left if self._under[pr] <= left)

    def _mergeable(self, subset: Subset, worst_first: list[int], spare_most: bool) -> Subset:
        while clashing := Counter(pr for clash in self._clashes if clash <= subset for pr in clash):
            involved = [pr for pr in worst_first if pr in clashing]
            victim = max(involved, key=clashing.__getitem__) if spare_most else involved[0]
            subset = self._without(subset, [victim])
        return subset

    def _try_blindly(self) -> None:
        """For errors that all look alike, or that have no simple explanation."""
        for subset in islice(chain([frozenset()], self._largest_first()), _MOST_SUBSETS_LISTED):
            if not self._may_build or self._builds(subset):
                return

    def _largest_first(self) -> Iterator[Subset]:
        # A line that fails in every build, the base's own included, can be helped only by PRs that bear on it.
        stubborn = [error for error in frozenset.intersection(*self.builds.values()) if error.located]
        movable = min((error.related for error in stubborn), key=len, default=self._everything)
        for size in range(1, len(movable) + 1):
            for removal in combinations(sorted(movable, reverse=True), size):
                yield self._without(self._everything, removal)

    def _add_back(self) -> None:
        """By halves, until each PR that is left out has failed beside exactly those that are kept."""
        kept = None
        while kept != self._best:
            kept = self._best
            self._add(sorted(self._everything.difference(kept or ())))

    def _add(self, prs: list[int]) -> None:
        kept = self._best or frozenset()
        if not prs or self._builds(kept.union(prs, *(self._under[pr] for pr in prs))) or len(prs) == 1:
            return
        self._add(prs[: len(prs) // 2])
        self._add(prs[len(prs) // 2 :])
