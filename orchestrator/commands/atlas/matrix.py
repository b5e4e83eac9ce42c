"""`train init` for Atlas: the shipped matrix, aimed at this checkout's origin."""

import re
from pathlib import Path

from orchestrator.commands.setup.detect import Checkout
from orchestrator.commands.setup.init import Start, scalar
from orchestrator.resources import SHIPPED


def is_atlas(checkout: Checkout | None) -> bool:
    folders = ("crates/atlas-kernels", "kernels/gb10")
    return checkout is not None and all((checkout.root / name).is_dir() for name in folders)


def atlas_start(path: Path, checkout: Checkout | None) -> Start:
    text = (SHIPPED / "atlas.yaml").read_text(encoding="utf-8")
    if checkout and checkout.origin and is_atlas(checkout):
        lines = f"repo: {scalar(checkout.origin)}\nbase: {scalar(checkout.branch)}"
        text = re.sub(r"(?m)^repo: .*\nbase: .*", lambda _: lines, text)
    return Start({path: text}, ["Make each `host` an ssh alias of yours.", "Check the lines marked `unconfirmed`."])
