"""A STAND-IN for merges and builds, whose faults are known: an oracle for pick's search."""

from dataclasses import dataclass, field

from orchestrator.commands.pick.search import Search
from orchestrator.commands.pick.suspects import Error


@dataclass
class Fault:
    error: Error
    causes: set = field(default_factory=set)
    fixes: set = field(default_factory=set)
    stage: int = 0


@dataclass
class World:
    """A build shows only the errors of its first failing stage."""

    count: int
    faults: list
    clashing: list = field(default_factory=list)
    under: dict = field(default_factory=dict)
    built: list = field(default_factory=list)

    def clashes(self, subset):
        return [frozenset(clash) for clash in self.clashing if clash <= subset]

    def errors(self, subset):
        active = [f for f in self.faults if f.causes <= subset and not (f.fixes and f.fixes <= subset)]
        return frozenset(f.error for f in active if f.stage == min(other.stage for other in active))

    def build(self, subset):
        assert self.is_possible(subset)
        assert subset not in self.built
        self.built.append(subset)
        return self.errors(subset)

    def is_possible(self, subset):
        return not self.clashes(subset) and all(self.under.get(pr, set()) <= subset for pr in subset)

    def works(self, subset):
        return self.is_possible(subset) and not self.errors(subset)

    def search(self):
        return Search([frozenset(self.under.get(pr, ())) for pr in range(self.count)], self).run()

    def dropped(self):
        return set(range(self.count)) - self.search()


def broken_base(first, second, stages=(0, 0)):
    return [
        Fault(Error(f"base {fixer}", True, None, frozenset([fixer])), fixes={fixer}, stage=stage)
        for fixer, stage in zip((first, second), stages, strict=True)
    ]


def line_of(author, *related):
    return Error(f"line of {author}", True, author, frozenset(related))
