"""A light preprocessor: which lines of which files a target's compiler gets to."""

import re
from bisect import bisect_right
from collections import ChainMap
from dataclasses import dataclass, field
from itertools import islice

from orchestrator.source.findings.conditions import Value, evaluate
from orchestrator.source.findings.source import Directive, SourceFile
from orchestrator.source.findings.subject import TargetTree
from orchestrator.source.reach.tree import name_of

_MAX_INCLUDE_DEPTH = 100
_MAX_EXPANSIONS = 50
_HEADER_NAME = re.compile(r'"[^"]+"|<[^>]+>')
_DEFINITION = re.compile(r"\s*(\w*)(.*)", re.DOTALL)
_PERHAPS = "?"  # the body of a macro that was defined in an undecided branch
OPENERS = ("if", "ifdef", "ifndef")
ALTERNATIVES = ("elif", "elifdef", "elifndef", "else")


def architecture_macros(arch: str) -> dict[str, str]:
    if amd := re.match(r"gfx(\d+)[0-9a-f]{2}\b", arch):
        return {f"__{amd[0]}__": "1", f"__GFX{amd[1]}__": "1"}
    nvidia = re.match(r"sm_(\d+)", arch)
    return {"__CUDA_ARCH__": nvidia[1] + "0"} if nvidia else {}


@dataclass(eq=False)
class File:
    """A file that the compiler opens. Code in a branch that cannot be decided counts as live."""

    source: SourceFile
    start: str  # the file that the compiler was started on
    macros: ChainMap[str, str | None]  # its first map holds what this file and its includes define or undefine
    switches: list[int] = field(default_factory=list)  # offsets at which the code turns dead, live, dead...
    includes: list[str] = field(default_factory=list)
    unresolved: list[tuple[int, str]] = field(default_factory=list)  # quoted includes that open nothing in the tree

    def is_live(self, offset: int) -> bool:
        return bisect_right(self.switches, offset) % 2 == 0

    def live_code(self) -> str:
        """Without directives."""
        code, pieces, start = self.source.code, [], 0
        for directive in (*self.source.directives, Directive(len(code), len(code), "", "")):
            if self.is_live(start):
                pieces.append(code[start : directive.start])
            start = directive.end
        return "".join(pieces)


@dataclass
class _Branch:
    outer: bool | None
    taken: bool | None = False  # whether an earlier alternative was


def _both(left: bool | None, right: bool | None) -> bool | None:
    return False if left is False or right is False else left and right


class Preprocessor:
    """Each file is read once, with the macros of the first file to include it."""

    def __init__(self, subject: TargetTree) -> None:
        self.subject = subject
        self.files: dict[str, File] = {}
        self.defined_in_dead_code: set[str] = set()
        self._exhausted: dict[bool, set[str]] = {True: set(), False: set()}  # names whose includers have all been read
        self._architecture: dict[str, str | None] = dict(architecture_macros(subject.scope.arch))

    def get_to(self, path: str, own_only: bool = False) -> File | None:
        """Read from starting files until one of them opens this one."""
        if path in self.files:
            return self.files[path]
        subject = self.subject
        above = subject.above(path, skipped=self._exhausted[own_only])
        tried: list[str] = []
        # The first start nearly always does; when it does not, there may be hundreds, too many to fetch one by one.
        while batch := list(islice(above, 1 + 7 * len(tried))):
            starts = [start for start in batch if (start in subject.own or not own_only) and subject.is_start(start)]
            subject.library.load_with_headers(subject.tree, starts)
            for start in starts:
                self.read(start)
                if path in self.files:
                    return self.files[path]
            tried += map(name_of, batch)
        self._exhausted[own_only].update(tried)
        return None

    def read(self, start: str) -> File:
        if start not in self.files:
            self._read(start, start, ChainMap(self._architecture))
        return self.files[start]

    def opened_from(self, start: str) -> set[str]:
        opened, pending = {start}, [start]
        while pending:
            new = set(self.files[pending.pop()].includes) - opened
            opened |= new
            pending += new
        return opened

    def _read(self, path: str, start: str, outer: ChainMap[str, str | None]) -> None:
        source = self.subject.library.source(self.subject.tree, path)
        file = self.files[path] = File(source, start, outer.new_child())
        branches: list[_Branch] = []
        live: bool | None = True
        for directive, following in zip(source.directives, [*source.directives[1:], None], strict=False):
            was_dead = live is False
            if directive.verb in OPENERS:
                branches.append(_Branch(live))
            if directive.verb in (*OPENERS, *ALTERNATIVES) and branches:
                branch = branches[-1]
                holds = branch.outer is not False and _Macros(self, path).decide(directive, following)
                live = _both(branch.outer, _both(None if branch.taken is None else not branch.taken, holds))
                branch.taken = branch.taken or holds or (None if None in (branch.taken, holds) else False)
            elif directive.verb == "endif" and branches:
                live = branches.pop().outer
            elif directive.verb in ("define", "undef"):
                self._define(file, directive, live)
            elif directive.verb == "include" and live is not False:
                self._include(path, directive)
            if was_dead != (live is False):
                file.switches.append(directive.end)

    def _define(self, file: File, directive: Directive, live: bool | None) -> None:
        name, body = defined_by(directive)
        if live is False:
            self.defined_in_dead_code.add(name)
        elif live is None:
            file.macros[name] = _PERHAPS
        else:
            file.macros[name] = body if directive.verb == "define" else None

    def _include(self, path: str, directive: Directive) -> None:
        file = self.files[path]
        operand = _HEADER_NAME.match(directive.operand.strip())
        if operand is None or len(file.macros.maps) > _MAX_INCLUDE_DEPTH:
            return
        header = self.subject.header(path, operand[0])
        if header is None:
            if operand[0][0] == '"':
                file.unresolved.append((directive.start, operand[0][1:-1]))
            return
        file.includes.append(header)
        if header not in self.files:
            self._read(header, file.start, file.macros)
        file.macros.maps[0].update(self.files[header].macros.maps[0])


def defined_by(directive: Directive) -> tuple[str, str]:
    name, body = _DEFINITION.findall(directive.operand)[0]
    return name, body


class _Macros:
    """The macros at one directive."""

    def __init__(self, reading: Preprocessor, path: str) -> None:
        self._reading = reading
        self._path = path
        self._known = reading.files[path].macros
        self._expansions = 0

    def decide(self, directive: Directive, following: Directive | None) -> bool | None:
        if directive.verb == "else":
            return True
        name = directive.operand.strip()
        form = "!defined {}" if directive.verb.endswith("ndef") else "defined {}" if "def" in directive.verb else "{}"
        value = evaluate(form.format(name), self)
        is_include_guard = following and following.verb == "define" and defined_by(following)[0] == name
        return (True if is_include_guard else None) if value is None else bool(value)

    def defined(self, name: str) -> bool | None:
        if name in self._known:
            return None if self._known[name] == _PERHAPS else self._known[name] is not None
        subject = self._reading.subject
        predefined = subject.library.rulebook.predefines(name, subject.scope.vendor)
        if predefined is None and (
            name in self._reading.defined_in_dead_code or re.fullmatch(r"__(gfx|GFX)\w+__", name)
        ):
            return False
        return predefined

    def value(self, name: str) -> Value:
        defined = self.defined(name)
        self._expansions += 1
        if not defined or self._expansions > _MAX_EXPANSIONS:
            return 0 if defined is False else None
        if name in self._known:
            return evaluate(self._known[name] or "", self)
        return None if "_VER" in name else 1

    def has_include(self, operand: str) -> bool | None:
        subject = self._reading.subject
        if not _HEADER_NAME.fullmatch(operand) or not subject.tree.search(operand[1:-1]):
            return None
        return subject.header(self._path, operand) is not None
