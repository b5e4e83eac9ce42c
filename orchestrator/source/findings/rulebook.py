"""Rule files: the shipped ones and a project's own."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, ValidationError, ValidationInfo, model_validator

from orchestrator.errors import UsageError
from orchestrator.schema.values import Section, VendorName
from orchestrator.source.reach import Scope

_SHIPPED = Path(__file__).with_name("rules")
_PLAINER = {
    "extra_forbidden": "unknown key. docs/reach.md lists the keys",
    "missing": "it is missing. Add it",
    "tuple_type": "not a list. Write texts as ['one', 'two'], and tables under [[rule]]",
    "string_pattern_mismatch": "it is empty. Give it some text",
    "dict_type": "not a table. Start it with its name in brackets",
}


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns) or "(?!)")


def _joinable(patterns: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    if info.context == _SHIPPED:  # The tests check these, and compiling them is slow.
        return patterns
    try:
        # Twice over, since lists are joined: this rejects named groups and global flags, which would not survive it.
        matches_nothing = _any_of(patterns * 2).fullmatch("")
    except re.error as error:
        raise ValueError(f"a bad regular expression ({error.msg}). Correct or escape it") from None
    if matches_nothing:
        raise ValueError("a pattern matches empty text. Make it match a name")
    return patterns


Patterns = Annotated[tuple[str, ...], AfterValidator(_joinable)]
Words = Annotated[str, StringConstraints(pattern=r"\S")]


class Rule(Section):
    id: Words
    vendor: VendorName
    problem: Words
    fix: Words
    names: Patterns = ()
    asm: Patterns = ()
    arch: Patterns = ()

    @model_validator(mode="after")
    def _looks_for_something(self) -> Self:
        if not self.names and not self.asm:
            raise ValueError("it looks for nothing. Add `names` or `asm`")
        if any(re.search(r"(?<!\[)\^|\$|(?<!\\)\.", pattern) for pattern in self.names):
            raise ValueError(r"`names` match whole names. Leave out ^ and $, and write \w in place of a dot")
        return self

    def applies_to(self, scope: Scope) -> bool:
        return self.vendor == scope.vendor and (not self.arch or bool(_any_of(self.arch).fullmatch(scope.arch)))


class _RuleFile(Section):
    allow: Patterns = ()
    guards: dict[Literal[VendorName, "never"], Patterns] = Field(default_factory=dict)  # type: ignore[valid-type]
    rule: tuple[Rule, ...] = ()


def _read(path: Path) -> _RuleFile:
    try:
        return _RuleFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path}: {error}. A rule file is TOML, saved as UTF-8.") from None
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"] if part != "[key]")
        cause = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        raise UsageError(f"{path}: {place}: {cause}.") from None


class Rulebook:
    def __init__(self, extra: Sequence[Path] = ()) -> None:
        # A project's rule for a name wins.
        files = [_read(path) for path in (*extra, *sorted(_SHIPPED.glob("*.toml")))]
        self.rules = [rule for file in files for rule in file.rule]
        self._allowed = [pattern for file in files for pattern in file.allow]
        self._guards: dict[str, list[str]] = defaultdict(list)
        for file in files:
            for owner, patterns in file.guards.items():
                self._guards[owner] += patterns

    def rule_for_name(self, name: str, scope: Scope) -> Rule | None:
        if _any_of(self._allowed).fullmatch(name):
            return None
        return next(
            (rule for rule in self.rules if rule.applies_to(scope) and _any_of(rule.names).fullmatch(name)), None
        )

    def rule_for_asm(self, text: str, scope: Scope) -> tuple[Rule, str] | None:
        """The rule that the text of an asm statement breaks, and the words that do."""
        for rule in self.rules:
            if rule.asm and rule.applies_to(scope) and (match := _any_of(rule.asm).search(text)):
                return rule, match[0]
        return None

    def predefines(self, macro: str, vendor: str) -> bool | None:
        """Whether a vendor's builds define a macro; None if no guard says."""
        owners = [owner for owner, patterns in self._guards.items() if _any_of(patterns).fullmatch(macro)]
        return vendor in owners if owners else None

    def names_in(self, code: str) -> list[tuple[int, str]]:
        """Each name that some rule is about, with its offset."""
        found = {match.start(): match[0] for regex in self._name_regexes for match in regex.finditer(code)}
        return sorted((at, name) for at, name in found.items() if not re.match(r"\w", code[at - 1 : at]))

    @cached_property
    def name_patterns(self) -> list[str]:
        return [pattern for rule in self.rules for pattern in rule.names]

    @cached_property
    def _name_regexes(self) -> list[re.Pattern[str]]:
        """Grouped by how they begin, because `re` is many times faster when it can skip to a literal prefix."""
        groups = defaultdict(list)
        for pattern in self.name_patterns:
            groups[pattern[:2]].append(pattern)
        return [re.compile(f"(?:{'|'.join(group)})\\b") for group in groups.values()]
