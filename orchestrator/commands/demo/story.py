"""Tell the reference story on the example project, through the ordinary commands."""

import itertools
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from orchestrator.commands.demo import project
from orchestrator.errors import TrainError, UsageError

_STAND_IN = (
    "The model is a stand-in and the three boxes are folders on this machine: no GPU is used, and the scores and "
    "speeds are made up. The merges, compiles, symlinks, servers and verdicts are real."
)
_TO_TRY = {
    "train gate main+197 --build-only": "one fix is not enough",
    "train gate main+197+204+215 --against main+197+204": "three samples fewer on strix is accepted",
    "train gate main+197+204+212 --against main+197+204 --fast": "no output changes, so no long job runs",
    "train gate main+197+204+213": "two PRs conflict",
    "train pick main+197+204+213+214": "the largest part that merges and builds",
    "train report 2 > comment.md": "the PR comment, with its folded details",
    "train history": "every stored result",
    "train doctor": "check the configuration and the boxes",
}


@dataclass(frozen=True)
class Scene:
    told: str
    command: str
    exit_code: int


SCENES = (
    Scene(
        "This engine shares its NVIDIA kernels with AMD by symlink. Two PRs that were tested on NVIDIA alone have "
        "landed. `plan` finds both breaks, and contacts no box.",
        "plan main --build-only",
        0,
    ),
    Scene("The compilers agree: main builds for NVIDIA and breaks on AMD.", "gate main --build-only", 1),
    Scene(
        "#197 fixes one break and #204 the other. Merged together, they are built, served and measured on every box.",
        "gate main+197+204",
        0,
    ),
    Scene(
        "#211 changes only documentation, so every result is reused and nothing is measured.",
        "gate main+197+204+211",
        0,
    ),
    Scene(
        "#210 builds everywhere, but its argmax kernel picks wrong answers. The scores catch it.",
        "gate main+197+204+210 --against main+197+204",
        1,
    ),
)


def tell(given: Path | None) -> None:
    _require_tools()
    folder = _new_folder(given)
    project.create(folder)
    _say(f"Made an example project in {folder}.", bold=True)
    _say(_STAND_IN)
    for number, scene in enumerate(SCENES, 1):
        _say(f"{number}/{len(SCENES)}  {scene.told}", bold=True)
        play(scene, folder)
    _say("That is the whole story. Every score in it came from the stand-in. Things to try:", bold=True)
    width = max(map(len, _TO_TRY))
    lines = [f"{command:{width}}  # {why}" for command, why in _TO_TRY.items()]
    scripts = Path(sys.executable).parent
    on_path = [] if shutil.which("train") else [f'export PATH={shlex.quote(str(scripts))}:"$PATH"']
    print("", *on_path, f"cd {shlex.quote(str(folder))}", *lines, sep="\n    ")
    _say("Nothing was written outside that folder. `train init` starts a configuration for your own project.")


def play(scene: Scene, folder: Path) -> None:
    """A terminal gets the command's own live output. A pipe gets the result without progress or folded details."""
    print(f"\n$ train {scene.command}\n", flush=True)
    command = [sys.executable, "-m", "orchestrator", *scene.command.split()]
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=not sys.stdout.isatty(), encoding="utf-8"
    )
    if done.stdout:
        print(done.stdout.partition("<details>")[0].rstrip())
    print(f"\n(exit code {done.returncode})", flush=True)
    if done.returncode != scene.exit_code:
        raise TrainError(
            f"{done.stderr or ''}The demo stops here: `train {scene.command}` should exit with {scene.exit_code}. "
            f"Run `train doctor` in {folder} to look for the cause."
        )


def _require_tools() -> None:
    if sys.platform != "linux":
        raise UsageError("The demo makes this machine a box, and boxes run Linux. Run it there, or in a container.")
    fix = "On Debian or Ubuntu: sudo apt-get install git gcc libc6-dev python3"
    if missing := [tool for tool in ("git", "cc", "python3", "bash") if not shutil.which(tool)]:
        raise UsageError(f"The demo needs {' and '.join(missing)} on PATH. {fix}")
    tried = subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=b"#include <math.h>\n", capture_output=True)
    if tried.returncode:
        raise UsageError(f"The demo needs a C compiler, and `cc` cannot compile against <math.h>. {fix}")


def _new_folder(given: Path | None) -> Path:
    if not given:
        names = (Path("train-demo" if number == 1 else f"train-demo-{number}") for number in itertools.count(1))
        return next(name for name in names if not name.exists() and not name.is_symlink())
    if given.exists() and (not given.is_dir() or any(given.iterdir())):
        raise UsageError(f"{given} is in use. Give the demo a new or empty folder.")
    return given


def _say(text: str, bold: bool = False) -> None:
    filled = textwrap.fill(text, min(shutil.get_terminal_size().columns, 100), break_long_words=False)
    print(f"\n\033[1m{filled}\033[0m" if bold and sys.stdout.isatty() else f"\n{filled}", flush=True)
