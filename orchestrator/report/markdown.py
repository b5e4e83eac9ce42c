"""Keep text from PRs and logs as text: no markup, no mention, no token, no home path, no address."""

import os
import re
from functools import cache

from orchestrator.contract.formats.text import uncoloured
from orchestrator.contract.secrets import redact, secrets_in

_HOME = re.compile(r"/(?:home|Users)/[^/\s]+|(?<![\w.~/-])/root(?![\w-])")
_ADDRESSES = (
    r"[a-z][a-z+]{1,10}://\S*[^\s.,:;)'\"]|(?<![a-z0-9])www\.\S+|mailto:\S*",
    r"(?<![\w.+-])[\w.+-]+@(?![0-9a-f]{4,40}(?![\w-]|\.\w))[\w-]+(?:(?:\.[\w-]+)+|(?=: ))",
    r"(?<![\w.-])(?:\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)(?::\d+)?",
    r"(?<![\w:])(?:(?:[0-9a-f]{1,4}:){7}|[0-9a-f]{4}:(?:[0-9a-f]{1,4}:){0,5}:(?:[0-9a-f]{1,4}:){0,5})[0-9a-f]{1,4}\b",
    r"(?<![\w.-])[\w-]+(?:\.[\w-]+)+(?= port \d| closed by remote)",
)
_ADDRESS = re.compile("|".join(_ADDRESSES), re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
# An underscore inside a word is not emphasis, and metric names read better without backslashes.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^#(?=[#\s]|$)|^[-+=](?=[-=\s]|$)")
_LONGEST_INLINE = 1000


class Markdown(str):
    """Already safe: a template prints it as it is."""


@cache
def own_secrets() -> dict[str, str]:
    return secrets_in(os.environ)


def scrub(value: object) -> str:
    cleaned = redact(uncoloured(str(value).encode(errors="replace")), own_secrets()).decode()
    # Again, since taking out an unseen character can join a token's halves.
    cleaned = redact(_CONTROL.sub("", cleaned).encode(), own_secrets()).decode()
    if len(home := os.path.expanduser("~")) > 1:
        cleaned = re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])", "~", cleaned)
    return _ADDRESS.sub("[address]", _HOME.sub("~", cleaned))


def text(value: object) -> Markdown:
    return value if isinstance(value, Markdown) else _escape(_one_line(value))


def _escape(line: str) -> Markdown:
    escaped = re.sub(r"^(\d+)([.)])(?=\s|$)", r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))
    # A backslash does not stop a mention; a word joiner does.
    return Markdown(escaped.replace("@", "@\u2060"))


def code(value: object) -> Markdown:
    content = _one_line(value)
    # A bar ends a table's cell even inside backticks, and its escape shows outside a table.
    if not content or "|" in content:
        return text(content)
    ticks = _longer_run_than(content, 1)
    padding = " " if "`" in content else ""
    return Markdown(f"{ticks}{padding}{content}{padding}{ticks}")


def prose(value: object) -> Markdown:
    """Text in which `backticks` mark code, as in train's own messages."""
    parts = re.split(r"(?<!`)`(?! `)([^`]+)`(?!`)", _one_line(value))
    return Markdown("".join(code(part) if index % 2 else _escape(part) for index, part in enumerate(parts)))


def fence(value: object, lines: int = 12, wide: bool = False) -> Markdown:
    """For the start of a line, outside any list or table."""
    content = "\n".join(
        line[: None if wide else 300] for line in scrub(value)[:20_000].strip("\n").splitlines()[:lines]
    )
    ticks = _longer_run_than(content, 3)
    return Markdown(f"{ticks}text\n{content}\n{ticks}")


def visible(value: str) -> str:
    """On one line, with each character that cannot be seen spelled out. It still needs `code` or `fence`."""
    # What hides in a token or an address is taken out first, or the spelling would keep it from being recognised.
    cleaned = scrub(value)
    shown = value if cleaned == _CONTROL.sub("", value) else cleaned
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in shown)


def _one_line(value: object) -> str:
    line = " ".join(scrub("" if value is None else value).split())
    return line if len(line) <= _LONGEST_INLINE else f"{line[:_LONGEST_INLINE]}…"


def _longer_run_than(content: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])
