"""Find `targets.yaml`."""

from pathlib import Path

from orchestrator.errors import UsageError

FILE_NAME = "targets.yaml"


def find_config(given: Path | None) -> Path:
    if given:
        return (given / FILE_NAME if given.is_dir() else given).absolute()
    here = Path.cwd()
    for folder in (here, *here.parents):
        # A database whose configuration is gone can still report.
        if (folder / FILE_NAME).is_file() or (folder / ".train/train.sqlite").is_file():
            return folder / FILE_NAME
    raise UsageError(
        f"No {FILE_NAME} here or above. Write one with `train init`, name one with -c, or try `train demo`."
    )
