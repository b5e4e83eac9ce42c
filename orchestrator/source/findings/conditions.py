"""`#if` conditions, evaluated with a third answer, None, for "depends on how it is built"."""

import operator
import re
from collections.abc import Callable
from typing import Protocol

Value = int | None

_TOKEN = re.compile(r'\w+|"[^"]*"|&&|\|\||[<>=!]=|<<|>>|\S')
_NUMBER = re.compile(r"(0[xX][\da-fA-F]{1,16}|\d{1,20})[uUlL]*")
_MAX_NESTING = 40
_BINARY: dict[str, tuple[int, Callable[[int, int], Value]]] = {
    "||": (1, lambda left, right: bool(left or right)),
    "&&": (2, lambda left, right: bool(left and right)),
    "|": (3, operator.or_),
    "^": (4, operator.xor),
    "&": (5, operator.and_),
    "==": (6, operator.eq),
    "!=": (6, operator.ne),
    "<": (7, operator.lt),
    ">": (7, operator.gt),
    "<=": (7, operator.le),
    ">=": (7, operator.ge),
    "<<": (8, lambda left, right: left << right if 0 <= right < 64 else None),
    ">>": (8, lambda left, right: left >> right if 0 <= right < 64 else None),
    "+": (9, operator.add),
    "-": (9, operator.sub),
    "*": (10, operator.mul),
    "/": (10, lambda left, right: left // right if left >= 0 < right else None),
    "%": (10, lambda left, right: left % right if left >= 0 < right else None),
}


class Macros(Protocol):
    def defined(self, name: str) -> bool | None: ...
    def value(self, name: str) -> Value: ...
    def has_include(self, operand: str) -> bool | None: ...


class _Unreadable(Exception):
    pass


def evaluate(condition: str, macros: Macros) -> Value:
    tokens = _TOKEN.findall(condition)[::-1]
    try:
        value = _expression(tokens, macros, 0, 0)
    except (_Unreadable, IndexError, RecursionError):
        return None
    return None if tokens else value


def _expression(tokens: list[str], macros: Macros, floor: int, depth: int) -> Value:
    left = _operand(tokens, macros, depth + 1)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] > floor:
        symbol = tokens.pop()
        precedence, apply = _BINARY[symbol]
        right = _expression(tokens, macros, precedence, depth)
        if left is not None and right is not None:
            left = apply(left, right)
            if left and left.bit_length() > 64:
                raise _Unreadable
        elif symbol == "||" and (left or right):
            left = 1
        else:
            left = 0 if symbol == "&&" and 0 in (left, right) else None
    return left


def _operand(tokens: list[str], macros: Macros, depth: int) -> Value:
    if depth > _MAX_NESTING:
        raise _Unreadable
    token = tokens.pop()
    if token == "(":
        inner = _expression(tokens, macros, 0, depth)
        if tokens.pop() != ")":
            raise _Unreadable
        return inner
    if token in ("!", "-"):
        inner = _operand(tokens, macros, depth + 1)
        return None if inner is None else (not inner) if token == "!" else -inner
    if number := _NUMBER.fullmatch(token):
        return int(number[1], 16 if "x" in token.lower() else 10)
    if not token.isidentifier():
        raise _Unreadable
    arguments = _arguments(tokens) if tokens[-1:] == ["("] else None
    if token == "defined":
        return macros.defined(arguments or tokens.pop())
    if arguments is None:
        return macros.value(token)
    return macros.has_include(arguments) if token == "__has_include" else None


def _arguments(tokens: list[str]) -> str:
    taken = [tokens.pop()]
    depth = 1
    while depth:
        taken.append(tokens.pop())
        depth += {"(": 1, ")": -1}.get(taken[-1], 0)
    return "".join(taken[1:-1])
