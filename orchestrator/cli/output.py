"""Results go to stdout: rendered on a terminal, Markdown in a pipe, or JSON. Everything else goes to stderr."""

import contextlib
import json
import os
import sys
from collections.abc import Callable


def notice(text: str) -> None:
    # A closed terminal must not end a gate.
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


def show(data: object, as_json: bool, markdown: Callable[[], str]) -> None:
    try:
        if as_json:
            from pydantic_core import to_jsonable_python

            print(json.dumps(to_jsonable_python(data), indent=2), flush=True)
        elif sys.stdout.isatty():
            from rich.console import Console
            from rich.markdown import Markdown

            Console().print(Markdown(markdown().replace("\u2060", "")))
        else:
            print(markdown(), end="", flush=True)
    except BrokenPipeError:
        # `train gate | head` still exits with its verdict.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
