"""Parse STACK: a base, then `+` and PR numbers or branches, each optionally pinned with `@SHA`."""

import re
from dataclasses import dataclass

from orchestrator.errors import UsageError
from orchestrator.source.git import PrNumber

MAX_PRS = 64
_FORMS = "Write it like main+197+204, main+197@9f3c2ab or release/1.2+fix/hip."
_NOT_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\\ud800-\udfff]|\.\.|@\{|//|/\.|\.lock(/|$)|^[-./]|[./]$|^@$")


@dataclass(frozen=True)
class Part:
    """A PR by number, or else a branch, tag or commit by name."""

    number: PrNumber | None = None
    name: str = ""
    pin: str | None = None

    def __str__(self) -> str:
        return f"{self.number or self.name}{f'@{self.pin}' if self.pin else ''}"


@dataclass(frozen=True)
class Spec:
    base: Part
    parts: tuple[Part, ...] = ()

    def __str__(self) -> str:
        return "+".join(map(str, (self.base, *self.parts)))


def parse(text: str, default_base: str) -> Spec:
    words = [word.strip() for word in text.split("+")]
    # Seven digits or more in first place are a commit; `#1234567` is still a PR.
    if re.fullmatch(r"(#[0-9]+|[0-9]{1,6})(@.*)?", words[0]):
        words.insert(0, default_base)
    if len(words) - 1 > MAX_PRS:
        raise UsageError(f"A stack holds at most {MAX_PRS} PRs, not {len(words) - 1}. Gate it in parts.")
    parts = tuple(_part(word, may_be_pr=True) for word in words[1:])
    names = [part.number or part.name for part in parts]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"The stack names {twice} twice. Name it once.")
    return Spec(_part(words[0], may_be_pr=False), parts)


def _part(word: str, may_be_pr: bool) -> Part:
    if not word:
        raise UsageError(f"The stack has an empty part. {_FORMS}")
    pinned = re.fullmatch(r"(.+)@([0-9a-fA-F]{4,40})", word)
    name, pin = (pinned[1], pinned[2].lower()) if pinned else (word, None)
    if may_be_pr and re.fullmatch(r"#?0{0,9}[1-9][0-9]{0,9}", name):
        return Part(number=PrNumber(int(name.lstrip("#"))), pin=pin)
    if len(name) > 200 or _NOT_A_REF.search(name) or re.match(r"#|[0-9]+@|0+$", name):
        raise UsageError(f"{word[:80]!r} is not a PR number, branch, tag or commit. {_FORMS}")
    return Part(name=name, pin=pin)
