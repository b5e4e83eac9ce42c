"""The crontab line that runs `train cron`: one per configuration file, among the user's own lines."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import jinja2
from cronsim import CronSim, CronSimError

from orchestrator.errors import TrainError, UsageError
from orchestrator.resources import SHIPPED

_PROGRAMS = ("git", "ssh", "gh")
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_WHERE_LOGINS_ARE_KEPT = ("XDG_CONFIG_HOME", "GH_CONFIG_DIR")
_MAX_LINE_BYTES = 998  # past this, one cron refuses a command and another cuts it short
_NICKNAMES = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@reboot")


class CrontabError(TrainError):
    pass


def environment() -> dict[str, str]:
    """The variables that the line sets."""
    kept = {name: os.environ[name] for name in _WHERE_LOGINS_ARE_KEPT if os.environ.get(name)}
    return {"PATH": _search_path(), **kept}


def entry(config_path: Path, log_path: Path, schedule: str) -> str:
    """The line, without its line end."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SHIPPED / "templates"), undefined=jinja2.StrictUndefined
    )
    templates.filters["word"] = _word
    line = templates.get_template("crontab.j2").render(
        schedule=_checked(schedule),
        environment=environment(),
        python=sys.executable,
        config=config_path.absolute(),
        log=log_path.absolute(),
        marker=_marker(config_path),
    )
    if (size := len(os.fsencode(line))) > _MAX_LINE_BYTES:
        raise UsageError(
            f"The crontab line would have {size} bytes, and cron takes {_MAX_LINE_BYTES}. "
            "Move the configuration or its state folder to a shorter path."
        )
    return line


def install(config_path: Path, log_path: Path, schedule: str) -> bool:
    """Returns whether the crontab changed."""
    return _replace(config_path, [os.fsencode(entry(config_path, log_path, schedule))])


def uninstall(config_path: Path) -> bool:
    """Returns whether the crontab changed."""
    return _replace(config_path, [])


def _replace(config_path: Path, wanted: list[bytes]) -> bool:
    table, marker = _read(), _marker(config_path).encode()
    old = table.removesuffix(b"\n").split(b"\n") if table else []
    ours = {at for at, line in enumerate(old) if line.rstrip().endswith(marker) and not line.lstrip().startswith(b"#")}
    new = [line for at, line in enumerate(old) if at not in ours]
    # The line keeps its place, because variables set above it apply to it.
    place = min(ours, default=len(old))
    new[place:place] = wanted
    if new == old:
        return False
    done = _crontab("-", b"".join(line + b"\n" for line in new))
    if done.returncode != 0:
        raise _failure("write", done)
    return True


def _read() -> bytes:
    done = _crontab("-l")
    if done.returncode != 0 and b"no crontab for" not in done.stderr:
        raise _failure("read", done)
    return done.stdout


def _crontab(argument: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["crontab", argument], input=stdin, capture_output=True, env=os.environ | {"LC_ALL": "C"})
    except FileNotFoundError:
        raise CrontabError("`crontab` is not installed. Install cron, or run `train cron` from a timer.") from None


def _failure(verb: str, done: subprocess.CompletedProcess[bytes]) -> CrontabError:
    reason = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
    return CrontabError(f"Cannot {verb} your crontab, so it is unchanged: {reason}\nCheck that `crontab -e` works.")


def _marker(config_path: Path) -> str:
    return f"# train-gate:{hashlib.sha256(os.fsencode(config_path.resolve())).hexdigest()[:12]}"


def _checked(schedule: str) -> str:
    fields = schedule.split()
    if schedule.strip() in _NICKNAMES:
        return fields[0]
    if len(fields) != 5:
        raise UsageError(
            f"{schedule!r} is not a cron schedule. Give five fields, like '*/10 * * * *', or {', '.join(_NICKNAMES)}."
        )
    try:
        CronSim(" ".join(fields), datetime.now())
    except CronSimError as error:
        raise UsageError(
            f"{error} in the schedule {schedule!r}. Use *, a number, a rising range, */STEP or a list of these."
        ) from None
    return " ".join(fields)


def _search_path() -> str:
    """A whole PATH may not fit on the line. Today's order is kept, so the same programs win."""
    holding = {Path(found).parent for program in _PROGRAMS if (found := shutil.which(program))}
    folders = [str(Path(folder).absolute()) for folder in os.get_exec_path() if Path(folder) in holding]
    return os.pathsep.join(dict.fromkeys([*folders, *_USUAL_PATH]))


def _word(value: object) -> str:
    """Quote for the shell, then for cron, which ends a command at % and in some versions halves a pair of \\."""
    text = str(value)
    if "\n" in text or "\r" in text:
        raise UsageError(f"A crontab cannot hold the line break in {text!r}. Use a path without one.")
    return shlex.quote(text).replace("\\", "\\''").replace("%", "\\%")
