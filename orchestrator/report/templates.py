"""Jinja2 templates: `templates/NAME` beside targets.yaml, else the shipped one."""

import contextlib
import os
import traceback
from pathlib import Path
from typing import Any

import jinja2
from pydantic_core import to_jsonable_python

from orchestrator import figures
from orchestrator.errors import UsageError
from orchestrator.report import markdown
from orchestrator.resources import SHIPPED


def plain_template(folder: Path, name: str, **options: Any) -> jinja2.Template:
    return environment(folder, **options).get_template(name)


def environment(folder: Path | None, **options: Any) -> jinja2.Environment:
    shipped = jinja2.FileSystemLoader(SHIPPED / "templates")
    own = [jinja2.FileSystemLoader(folder / "templates", encoding="utf-8-sig")] if folder else []
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*own, shipped, jinja2.PrefixLoader({"shipped": shipped})]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        bytecode_cache=_cache_beside(folder),
        **options,
    )
    made.filters |= {
        "duration": figures.duration,
        "day": figures.day,
        "number": figures.number,
        "signed": figures.signed,
    }
    return made


def _cache_beside(folder: Path | None) -> jinja2.BytecodeCache | None:
    """Compiling takes a sixth of a short command's time. The cache holds code, so only its owner's is trusted."""
    if not folder:
        return None
    cache = folder / ".train/templates"
    with contextlib.suppress(OSError):
        cache.mkdir(0o700, exist_ok=True)
        if cache.stat().st_uid == os.getuid() and os.access(cache, os.W_OK):
            return jinja2.FileSystemBytecodeCache(str(cache), f"%s-{jinja2.__version__}")
    return None


def render_markdown(folder: Path | None, name: str, document: object, **more: object) -> str:
    """Render with the fields of a JSON document.

    Whatever the template prints is escaped, unless it has been through `code`, `fence`, `prose` or `markdown`.
    """
    made = environment(folder, finalize=markdown.text)
    made.filters |= {
        "code": markdown.code,
        "fence": markdown.fence,
        "prose": markdown.prose,
        "visible": markdown.visible,
        "markdown": markdown.Markdown,
    }
    try:
        return made.get_template(name).render(to_jsonable_python(document), **more)
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{error.filename}:{error.lineno}: {error.message} Correct the template.") from None
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
        where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else name
        raise UsageError(f"{where}: {error}. Correct the template.") from error
