"""The names that a header offers to the files that include it."""

import re

from orchestrator.source.findings.reading import File, defined_by

_TOKEN = re.compile(r"\w+|::|->|\S")
_TAGS = ("struct", "class", "union", "enum", "using", "concept")
_NEVER_NAMES = frozenset(
    ("final", "override", "const", "noexcept", "operator", "decltype", "alignas", "requires", "void", "default")
)


def declared_in(file: File) -> set[str]:
    macros = {
        defined_by(line)[0] for line in file.source.directives if line.verb == "define" and file.is_live(line.start)
    }
    return macros | declared_at_file_scope(file.live_code())


def declared_at_file_scope(code: str) -> set[str]:
    """Functions, variables, types and enumerators; not members, parameters or locals. A guess, not a parse."""
    names = set()
    blocks: list[str] = []  # "open" for namespaces and extern blocks, "enum" or "closed"
    statement: set[str] = set()
    brackets = 0
    initialiser = False
    tokens = ["", *_TOKEN.findall(code), ""]
    for previous, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        block = blocks[-1] if blocks else "open"
        if token == "{":
            is_open = "namespace" in statement or statement == {"extern"}
            blocks.append(
                "closed" if block != "open" else "open" if is_open else "enum" if "enum" in statement else "closed"
            )
        elif token == "}" and blocks:
            blocks.pop()
        if token in "{};":
            statement, brackets, initialiser = set(), 0, False
        elif block == "closed":
            continue
        elif token in ("(", "[") or (token == "<" and block == "open" and not initialiser):
            brackets += 1
        elif token in (")", "]") or (token == ">" and brackets and not initialiser):
            brackets -= 1
        elif brackets == 0 and block == "enum":
            if previous in ("{", ",") and token.isidentifier():
                names.add(token)
        elif brackets == 0 and not initialiser:
            initialiser = token in ("=", ":")
            after_type = previous.isidentifier() or previous in ("*", "&", ">") or (previous, following) == ("}", ";")
            ends_name = following in ("(", "=", ";", "[") or (previous in _TAGS and following in ("{", ":"))
            if token.isidentifier() and after_type and ends_name and "namespace" not in statement:
                names.add(token)
            statement.add(token)
    return {name for name in names - _NEVER_NAMES if not (name.startswith("__") and name.endswith("__"))}
