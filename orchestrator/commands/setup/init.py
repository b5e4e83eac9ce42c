"""Write a first `targets.yaml`."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.commands.setup import detect
from orchestrator.errors import UsageError
from orchestrator.report.templates import environment
from orchestrator.resources import SHIPPED

_TESTS_JOB = "jobs/tests.yaml"


@dataclass(frozen=True)
class Start:
    files: dict[Path, str]
    to_do: list[str]


def write_start(path: Path, atlas: bool) -> Start:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists already, and is left as it is. Edit it, or name a new file with -c.")
    path.parent.mkdir(parents=True, exist_ok=True)
    checkout = detect.checkout_at(path.parent)
    atlas_checkout = checkout if checkout and checkout.is_atlas else None
    start = _for_atlas(path, atlas_checkout) if atlas or atlas_checkout else _for_any_project(path, checkout)
    for file, text in start.files.items():
        file.parent.mkdir(exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    return start


def _for_atlas(path: Path, checkout: detect.Checkout | None) -> Start:
    text = (SHIPPED / "atlas.yaml").read_text(encoding="utf-8")
    if checkout and checkout.origin:
        lines = f"repo: {_scalar(checkout.origin)}\nbase: {_scalar(checkout.branch)}"
        text = re.sub(r"(?m)^repo: .*\nbase: .*", lambda _: lines, text)
    return Start({path: text}, ["Make each `host` an ssh alias of yours.", "Check the lines marked `unconfirmed`."])


def _for_any_project(path: Path, checkout: detect.Checkout | None) -> Start:
    root = checkout.root if checkout else path.parent
    system = detect.build_system(root)
    vendor, arch = detect.local_gpu()
    templates = environment(None)
    templates.filters["scalar"] = _scalar
    writes_job = bool(system and system.tests) and not os.path.lexists(path.parent / _TESTS_JOB)
    folder = path.parent.resolve().relative_to(root.resolve())
    facts = {
        "own_files": [f"/{folder / name}" for name in (path.name, *[_TESTS_JOB] * writes_job)],
        "repo": (checkout and checkout.origin) or os.path.relpath(root, path.parent.resolve()),
        "base": checkout.branch if checkout else "main",
        "system": system,
        "vendor": vendor,
        "arch": arch,
        "usual_arch": detect.USUAL_ARCH,
    }
    files = {path: templates.get_template("init.yaml.j2").render(facts)}
    if writes_job:
        files[path.parent / _TESTS_JOB] = templates.get_template("init-tests.yaml.j2").render(facts)
    to_do = {
        "Set `repo` and `base`: this folder is not in a git repository.": not checkout,
        "Set `build.run`: there is no CMakeLists.txt, Cargo.toml or Makefile.": not system,
        "Check `build.run`: it is a guess, with none of your project's own options.": bool(system),
        "Set `host` and `arch`: no GPU was found on this machine.": not arch,
        "Add the other vendor's box: it is there as a comment.": True,
    }
    return Start(files, [step for step, needed in to_do.items() if needed])


def _scalar(text: str) -> str:
    """As YAML: quoted unless it is plainly text."""
    plain = re.fullmatch(r"[A-Za-z/][\w./@:+-]*\w", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)
