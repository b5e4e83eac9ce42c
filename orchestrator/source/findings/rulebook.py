"""Rule files: the shipped ones and a project's own."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError
from orchestrator.source.reach import Scope

_SHIPPED = Path(__file__).with_name("rules")
_VENDORS = ("amd", "nvidia")
_RULE_TEXTS = ("id", "vendor", "problem", "fix")
_RULE_PATTERNS = ("names", "asm", "arch")


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns) or "(?!)")


@dataclass(frozen=True)
class Rule:
    id: str
    vendor: str
    problem: str
    fix: str
    names: tuple[str, ...] = ()
    asm: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()

    def applies_to(self, scope: Scope) -> bool:
        return self.vendor == scope.vendor and (not self.arch or bool(_any_of(self.arch).fullmatch(scope.arch)))


class Rulebook:
    def __init__(self, extra: Sequence[Path] = ()) -> None:
        self.rules: list[Rule] = []
        self._guards: dict[str, list[str]] = defaultdict(list)
        self._allowed: list[str] = []
        for path in (*extra, *sorted(_SHIPPED.glob("*.toml"))):  # A project's rule for a name wins.
            try:
                self._add(tomllib.loads(path.read_text(encoding="utf-8-sig")))
            except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
                raise UsageError(f"{path}: {error}. A rule file is TOML, saved as UTF-8.") from None
            except _Mistake as mistake:
                raise UsageError(f"{path}: {mistake}") from None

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

    def _add(self, document: dict[str, Any]) -> None:
        _check_keys("the file", document, ("rule", "guards", "allow"))
        self._allowed += _patterns("allow", document.get("allow", []))
        guards = document.get("guards", {})
        _check_keys("[guards]", guards, (*_VENDORS, "never"))
        for owner, patterns in guards.items():
            self._guards[owner] += _patterns(f"guards.{owner}", patterns)
        rules = document.get("rule", [])
        if not isinstance(rules, list):
            raise _Mistake("`rule` is not a list. Start each rule with [[rule]], in double brackets.")
        self.rules += [_rule(f"rule {number}", table) for number, table in enumerate(rules, 1)]


class _Mistake(Exception):
    pass


def _rule(where: str, table: Any) -> Rule:
    _check_keys(where, table, (*_RULE_TEXTS, *_RULE_PATTERNS))
    for key in _RULE_TEXTS:
        if not isinstance(table.get(key), str) or not table[key].strip():
            raise _Mistake(f'{where} has no text for `{key}`. Add {key} = "...".')
    if table["vendor"] not in _VENDORS:
        raise _Mistake(f"{where} has the vendor {table['vendor']!r}. Name the one that breaks: amd or nvidia.")
    names, asm, arch = (_patterns(f"{where}, {key}", table.get(key, [])) for key in _RULE_PATTERNS)
    if not names and not asm:
        raise _Mistake(f"{where} looks for nothing. Add `names` or `asm`.")
    if any(re.search(r"(?<!\[)\^|\$|(?<!\\)\.", pattern) for pattern in names):
        raise _Mistake(rf"{where}: `names` match whole names. Leave out ^ and $, and write \w in place of a dot.")
    return Rule(table["id"], table["vendor"], table["problem"], table["fix"], names, asm, arch)


def _check_keys(where: str, table: Any, valid: Sequence[str]) -> None:
    if not isinstance(table, dict):
        raise _Mistake(f"{where} is not a table. Give it keys from: {', '.join(valid)}.")
    for key in table:
        if key not in valid:
            raise _Mistake(f"{where} has the unknown key `{key}`. Use one of: {', '.join(valid)}.")


def _patterns(where: str, value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise _Mistake(f"{where} is not a list of texts. Write it as ['one', 'two'].")
    try:
        # Twice over, since lists are joined: this rejects named groups and global flags, which would not survive it.
        matches_nothing = re.fullmatch("|".join(value * 2), "") if value else None
    except re.error as error:
        raise _Mistake(f"{where} holds a bad regular expression ({error.msg}). Correct or escape it.") from None
    if matches_nothing:
        raise _Mistake(f"{where} holds a pattern that matches empty text. Make it match a name.")
    return tuple(value)
