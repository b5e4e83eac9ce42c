"""The state folder, and what it holds."""

from functools import cached_property
from pathlib import Path

from orchestrator import debug_log
from orchestrator.errors import UsageError
from orchestrator.evidence.database import FILE_NAME, Database
from orchestrator.source.git import Repo


class Workspace:
    def __init__(self, folder: Path, state: Path) -> None:
        self.folder = folder
        """Where targets.yaml is."""
        self.state = state
        self.repo = Repo(state / "mirror.git")
        try:
            state.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot create {state}: {error.strerror}. Set `state` to a folder you can write."
            ) from None
        if not any(state.iterdir()):
            (state / ".gitignore").write_text("*\n")
        debug_log.keep_in(state)

    @cached_property
    def db(self) -> Database:
        return Database(self.state)


def existing_workspace(config_path: Path) -> Workspace:
    """Find the state folder without checking targets.yaml, so that a new mistake there cannot cost a running gate."""
    default = config_path.parent / ".train"
    # Parsing takes a tenth of a short command's time.
    if (
        (default / FILE_NAME).exists()
        and config_path.is_file()
        and b"state" not in config_path.read_bytes().replace(b"\0", b"")
    ):
        return Workspace(config_path.parent, default.resolve())
    from orchestrator.schema.yamlfile import YamlFile

    try:
        state = config_path.parent / Path(str(YamlFile(config_path).data.get("state") or default)).expanduser()
    except UsageError:
        if not (default / FILE_NAME).exists():
            raise
        state = default
    return Workspace(config_path.parent, state.resolve())
