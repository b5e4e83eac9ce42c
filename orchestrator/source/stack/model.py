"""A stack once every name in it is resolved to a commit."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from orchestrator.source.git import CommitId, PrNumber, TreeId
from orchestrator.source.stack.spec import Part, Spec


@dataclass(frozen=True)
class Pr:
    number: PrNumber | None
    branch: str | None
    head: CommitId
    pinned: bool
    subject: str
    state: Literal["merged", "already-in", "conflict"]
    note: str = ""
    conflicts: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"#{self.number}" if self.number else str(self.branch)

    @property
    def is_a_commit(self) -> bool:
        return len(self.branch or "") >= 7 and self.head.startswith(str(self.branch).lower())

    def part(self, pinned: bool) -> Part:
        return Part(self.number, self.branch or "", self.head if pinned else None)


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: CommitId


@dataclass(frozen=True)
class Stack:
    spec: str
    base_name: str
    base: CommitId
    base_tree: TreeId
    prs: list[Pr]
    commit: CommitId
    """The base with every PR that merged."""
    tree: TreeId

    @property
    def conflicts(self) -> list[Pr]:
        return [pr for pr in self.prs if pr.state == "conflict"]

    @property
    def is_bare(self) -> bool:
        """Whether it is the base alone, perhaps with PRs that are in it already."""
        return self.tree == self.base_tree

    @property
    def merged(self) -> list[Pr]:
        return [pr for pr in self.prs if pr.state == "merged"]

    @property
    def base_alone(self) -> "Stack":
        return lone_commit(self.base_name, self.base, self.base_tree)

    @property
    def pinned_spec(self) -> str:
        """A name that gives this same tree, whatever is pushed later."""
        base = Part(name=self.base_name, pin=None if self.base.startswith(self.base_name) else self.base[:12])
        return str(Spec(base, tuple(Part(pr.number, pr.branch or "", pr.head[:12]) for pr in self.prs)))

    def to_json(self) -> object:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls(**{**data, "prs": [Pr(**pr) for pr in data["prs"]]})


def lone_commit(name: str, commit: CommitId, tree: TreeId) -> Stack:
    return Stack(name, name, commit, tree, [], commit, tree)
