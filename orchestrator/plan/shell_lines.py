"""Make a failed line fail its script, in the two places where `set -e` does not: `a && b`, and `! a`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Insertion = tuple[int, str]

# bash turns `set -e` off for all that stands left of `&&`. So `a && b` becomes `a; _train_ok && b`, where `_train_ok`
# passes a's status on. Under `set +e`, or in a function that is called as a condition, that means just the same.
_PREAMBLE = "_train_ok() { return $?; }; "
_GUARD = re.compile(
    r"\s*(?:\[|\(\(|!\s|(?:test|command\s+-[vV]|which|type|hash|pgrep|kill\s+-0|mountpoint)\s|\S+\s+--version\b)"
    r"|(?:.*\|)?\s*[ef]?grep\s+(?:\S+\s+)*?(?:-\w*q|--quiet)",
    re.DOTALL,
)
_FLAG = re.compile(r"\s*\$\{?(\w+)\}?\s*")
# `curl URL && break` asks a question, and so does `probe && found=1`.
_LEAVES = re.compile(r"(?:break|continue|return|exit)\b|\{[^{}]*\b(?:break|continue|return|exit)\b")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments", "declaration_command")
_ONE_LINE = ("list", "pipeline", "redirected_statement", "heredoc_redirect")
_BODY_OPENERS = {"if_statement": "then", "elif_clause": "then", "case_item": ")"}
_BLOCKS = ("program", "do_group", "compound_statement", "subshell", "else_clause", *_BODY_OPENERS)
_HOLDERS = ("for_statement", "c_style_for_statement", "while_statement", "case_statement", "function_definition")


@cache
def strict(script: str) -> str:
    """The script, changed only where a failure would be passed over. Conditions, `||` and guards keep their meaning."""
    if "&&" not in script and not re.search(r"(?m)(?:^|[;{(]|then|do|else)\s*! ", script):
        return script
    import tree_sitter
    import tree_sitter_bash

    source = script.encode()
    root = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source).root_node
    insertions = sorted(_in_block(root, source), key=lambda insertion: insertion[0])
    for offset, text in reversed(insertions):
        source = source[:offset] + text.encode() + source[offset:]
    return _PREAMBLE + source.decode() if insertions else script


def _in_block(block: "Node", source: bytes) -> Iterator[Insertion]:
    children = block.children
    if opener := _BODY_OPENERS.get(block.type):
        children = children[next((at for at, child in enumerate(children) if child.type == opener), 0) :]
    statements = [child for child in children if child.is_named and child.type != "comment"]
    for statement in statements:
        in_background = statement.next_sibling is not None and statement.next_sibling.type == "&"
        if block.type in _HOLDERS:
            if statement.type == "case_item" or statement == block.child_by_field_name("body"):
                yield from _in_block(statement, source)
        elif not in_background and not statement.has_error:
            # The last line's status is the script's anyway.
            is_last = block.type == "program" and statement == statements[-1]
            yield from _in_statement(statement, source, is_last)


def _in_statement(statement: "Node", source: bytes, is_last: bool) -> Iterator[Insertion]:
    parts = list(_flattened(statement))
    operators = [part for part in parts if part.type in ("&&", "||")]
    last_or = max((operator.end_byte for operator in operators if operator.type == "||"), default=0)
    blocks = [part for part in parts if part.type in (*_BLOCKS, *_HOLDERS) and part.start_byte >= last_or]
    for block in blocks:
        yield from _in_block(block, source)
    if not operators:
        if (
            not is_last
            and parts[0].type == "negated_command"
            and not any(part.type == "heredoc_body" for part in parts)
        ):
            yield statement.end_byte, "; _train_ok"
        return
    answer = next(part for part in parts if part.start_byte >= operators[-1].end_byte and part.type != "comment")
    if answer.type in _ASSIGNMENTS or _LEAVES.match(source[answer.start_byte : statement.end_byte].decode()):
        return
    starts = [statement.start_byte, *(operator.end_byte for operator in operators)]
    for start, operator in zip(starts, operators, strict=False):
        command = source[start : operator.start_byte].decode().replace("\\\n", " ")
        holds_lines = any(start <= block.start_byte < operator.start_byte for block in blocks) or _calls_a_function(
            command, source
        )
        if (
            start >= last_or
            and operator.type == "&&"
            and not _is_guard(command, source)
            and (holds_lines or not is_last)
        ):
            yield operator.start_byte, "; _train_ok "


def _is_guard(command: str, source: bytes) -> bool:
    """A lone variable is taken for `true` or `false`, unless a loop fills it."""
    if flag := _FLAG.fullmatch(command):
        return not re.search(rf"\b(?:for|read(?: -r)?) {flag[1]}\b", source.decode())
    return bool(_GUARD.match(command))


def _calls_a_function(command: str, source: bytes) -> bool:
    name = re.escape(next(iter(command.split()), ""))
    return bool(re.search(rf"(?<![\w-]){name}\s*\(\)|\bfunction {name}\b", source.decode()))


def _flattened(node: "Node") -> Iterator["Node"]:
    """A line's commands and operators, in order. The parser nests them by their redirections."""
    if node.type not in _ONE_LINE:
        yield node
        return
    for child in node.children:
        yield from _flattened(child)
