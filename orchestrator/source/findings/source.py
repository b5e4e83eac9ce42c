"""A C-like source file, with comments and strings told apart from code."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from orchestrator.source.reach.blobs import as_text

_NOT_CODE = re.compile(
    r"""//(?:[^\n\\]++|\\.)*+|/\*.*?(?:\*/|\Z)|R"([^\s()\\]{0,16})\(.*?(?:\)\1"|\Z)"""
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]|\\\w++|\\.)'""",
    re.DOTALL,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)((?:[^\n\\]++|\\.)*+)", re.MULTILINE | re.DOTALL)
_ASM = re.compile(r"asm(?:__)?\b(?:\s|\\|volatile|__volatile__|inline|goto)*\(([^:;()]*)")
_STRING = re.compile(r'R"\w*\((.*?)(?:\)\w*"|\Z)|"((?:[^"\\\n]|\\.)*+)"?', re.DOTALL)
_TYPE_BEFORE = re.compile(r"(?:\b(?!(?:return|else|do|case|throw|new|goto|sizeof)\b)[A-Za-z_]\w*[*&]*|\w>)\s+[*&]*\Z")
_ENUM_BEFORE = re.compile(r"enum\b(?:(?!enum\b)[^;{}()])*+\{(?:[^{};]*,)?\s*\Z")
_NO_TYPE_BEFORE = re.compile(r"#[ \t]*(?:define[ \t]+\w+[ \t]|\w[^\n]*\n)\s*\Z")


class Directive(NamedTuple):
    start: int
    end: int
    verb: str
    operand: str


def _blank(match: re.Match[str]) -> str:
    return "\n".join(" " * len(line) for line in match[0].split("\n"))


class SourceFile:
    """`code` is `text` with comments and strings blanked; an offset means the same in both."""

    def __init__(self, content: bytes) -> None:
        self.text = as_text(content.removeprefix(b"\xef\xbb\xbf")).replace("\r\n", "\n")

    @cached_property
    def code(self) -> str:
        return _NOT_CODE.sub(_blank, self.text)

    @cached_property
    def directives(self) -> list[Directive]:
        return [Directive(*match.span(), match[1], self._operand(match)) for match in _DIRECTIVE.finditer(self.code)]

    def _operand(self, directive: re.Match[str]) -> str:
        """Strings are kept, since includes name their files with them."""
        written = self.text[slice(*directive.span(2))]
        return _NOT_CODE.sub(lambda match: " " if match[0][0] == "/" else match[0], written).replace("\\\n", " ")

    def asm_statements(self) -> Iterator[tuple[int, str]]:
        for match in _ASM.finditer(self.code):
            strings = _STRING.findall(self.text[slice(*match.span(1))])
            yield match.start(), re.sub(r"\\[nt]", " ", "".join(raw or plain for raw, plain in strings)).strip()

    def declares(self, offset: int) -> bool:
        """Whether the name that starts here follows a type or `#define`, or is an enumerator."""
        if _ENUM_BEFORE.search(self.code, max(0, offset - 5000), offset):
            return True
        before = self.code[max(0, offset - 200) : offset]
        return bool(_TYPE_BEFORE.search(before)) and not (
            _NO_TYPE_BEFORE.search(before) or self.is_in_condition(offset)
        )

    def offsets_of(self, name: str) -> list[int]:
        """Outside conditions, and not as a member."""
        found = re.finditer(rf"{re.escape(name)}\b(?<![\w.>]{re.escape(name)})", self.code) if name in self.text else ()
        return [match.start() for match in found if not self.is_in_condition(match.start())]

    def is_in_condition(self, offset: int) -> bool:
        """Or in any other directive that is not a `#define`."""
        index = bisect_right(self.directives, offset, key=lambda directive: directive.start)
        return index > 0 and offset < self.directives[index - 1].end and self.directives[index - 1].verb != "define"

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]
