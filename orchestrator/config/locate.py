"""Find `targets.yaml`."""

from pathlib import Path

from orchestrator.errors import UsageError

FILE_NAME = "targets.yaml"


def find_config(given: Path | None) -> Path:
    if given:
        return given.absolute()
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / FILE_NAME).is_file():
            return folder / FILE_NAME
    raise UsageError(f"No {FILE_NAME} here or above. Write one with `train init`, name one with -c, or try `train demo`.")
