"""Write a first `targets.yaml`."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.commands.setup import detect
from orchestrator.contract.vendors import VENDORS
from orchestrator.errors import UsageError
from orchestrator.report.templates import environment

_TESTS_JOB = "jobs/tests.yaml"


@dataclass(frozen=True)
class Start:
    files: dict[Path, str]
    to_do: list[str]


Writer = Callable[[Path, detect.Checkout | None], Start]


def write_start(path: Path, writer: Writer) -> Start:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists already, and is left as it is. Edit it, or name a new file with -c.")
    path.parent.mkdir(parents=True, exist_ok=True)
    start = writer(path, detect.checkout_at(path.parent))
    for file, text in start.files.items():
        file.parent.mkdir(exist_ok=True)
        with file.open("x", encoding="utf-8") as opened:
            opened.write(text)
    return start


def guessed_start(path: Path, checkout: detect.Checkout | None) -> Start:
    root = checkout.root if checkout else path.parent
    system = detect.build_system(root)
    vendor, arch = detect.local_gpu()
    templates = environment(None)
    templates.filters["scalar"] = scalar
    writes_job = bool(system and system.tests) and not os.path.lexists(path.parent / _TESTS_JOB)
    folder = path.parent.resolve().relative_to(root.resolve())
    facts = {
        "own_files": [f"/{folder / name}" for name in ([path.name, _TESTS_JOB] if writes_job else [path.name])],
        "repo": (checkout and checkout.origin) or os.path.relpath(root, path.parent.resolve()),
        "base": checkout.branch if checkout else "main",
        "system": system,
        "vendor": vendor,
        "arch": arch,
        "vendors": VENDORS.values(),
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


def scalar(text: str) -> str:
    """As YAML: quoted unless it is plainly text."""
    plain = re.fullmatch(r"[A-Za-z/][\w./@:+-]*\w", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)
