"""The crontab line that runs `train cron`: one per configuration file, among the user's own lines."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jinja2

from orchestrator.errors import TrainError, UsageError
from orchestrator.resources import SHIPPED

_PROGRAMS = ("git", "ssh", "gh")
_USUAL_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_WHERE_LOGINS_ARE_KEPT = ("XDG_CONFIG_HOME", "GH_CONFIG_DIR")
_MAX_LINE_BYTES = 998  # past this, one cron refuses a command and another cuts it short
_NICKNAMES = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@reboot")
_RANGE = re.compile(r"(?:\*|(\w{1,3})-(\w{1,3}))(?:/0?[1-9]\d?)?|(\w{1,3})", re.ASCII)


class CrontabError(TrainError):
    pass


@dataclass(frozen=True)
class _Field:
    name: str
    low: int
    high: int
    words: str = ""

    def accepts(self, item: str) -> bool:
        found = _RANGE.fullmatch(item)
        if not found:
            return False
        named = {word: self.low + index for index, word in enumerate(self.words.split())}
        ends = [int(end) if end.isdigit() else named.get(end.lower(), -1) for end in found.groups() if end]
        return ends == sorted(ends) and all(self.low <= end <= self.high for end in ends)


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)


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
    if len(fields) != len(_FIELDS):
        raise UsageError(
            f"{schedule!r} is not a cron schedule. Give five fields, like '*/10 * * * *', or {', '.join(_NICKNAMES)}."
        )
    for field, text in zip(_FIELDS, fields, strict=True):
        if not all(field.accepts(item) for item in text.split(",")):
            raise UsageError(
                f"The {field.name} in the schedule {schedule!r} cannot be {text!r}. "
                f"Use *, a number from {field.low} to {field.high}, a rising range, */STEP or a list of these."
            )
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
