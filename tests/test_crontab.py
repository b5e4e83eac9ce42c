"""The crontab entry, with a STAND-IN `crontab` alone on PATH. tests/heavy/test_rigs_services.py uses a real cron."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.commands.cron import crontab
from orchestrator.errors import TrainError, UsageError

STAND_IN_CRONTAB = """#!/bin/sh
if [ -e "$0$1.error" ]; then /bin/cat "$0$1.error" >&2; exit 1; fi
if [ "$1" = - ]; then exec /bin/cat > "$0.table"; fi
if [ -e "$0.table" ]; then exec /bin/cat "$0.table"; fi
echo "no crontab for someone" >&2; exit 1
"""
CONFIG, OTHER, LOG = Path("/srv/a/targets.yaml"), Path("/srv/b/targets.yaml"), Path("/srv/a/.train/cron.log")
USERS_LINES = b"# caf\xe9 \x0c\r\nMAILTO=me\n\n  5 4 * * *\tbackup  \n"
seeded = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(script(tmp_path / "bin/crontab", STAND_IN_CRONTAB).parent))
    return tmp_path / "bin/crontab.table"


def line(config, schedule):
    return os.fsencode(crontab.entry(config, LOG, schedule)) + b"\n"


def test_the_first_entry_is_written_once(table):
    assert not crontab.uninstall(CONFIG)
    assert not table.exists()
    assert [crontab.install(CONFIG, LOG, "@hourly") for _ in range(2)] == [True, False]
    assert table.read_bytes() == line(CONFIG, "@hourly")
    assert crontab.uninstall(CONFIG)
    assert table.read_bytes() == b""


def test_each_configuration_has_one_entry_and_other_lines_keep_their_bytes(table):
    before = USERS_LINES + b"#" + line(CONFIG, "@weekly")
    table.write_bytes(before.rstrip(b"\n"))
    assert crontab.install(CONFIG, LOG, "@hourly")
    assert crontab.install(OTHER, LOG, "@hourly")
    assert crontab.install(CONFIG, LOG, "@daily")
    assert table.read_bytes() == before + line(CONFIG, "@daily") + line(OTHER, "@hourly")

    assert crontab.uninstall(Path("/srv/b/../a/targets.yaml"))
    assert crontab.uninstall(OTHER)
    assert table.read_bytes() == before


@pytest.mark.parametrize("failing", ["-l", "-"])
def test_a_failing_crontab_changes_nothing(table, failing):
    table.write_bytes(USERS_LINES)
    table.with_name(f"crontab{failing}.error").write_text("Permission denied")
    with pytest.raises(TrainError, match="unchanged: Permission denied"):
        crontab.install(CONFIG, LOG, "@hourly")
    assert table.read_bytes() == USERS_LINES


def test_a_missing_crontab_names_the_fix(table):
    table.with_name("crontab").unlink()
    with pytest.raises(TrainError, match="Install cron"):
        crontab.uninstall(CONFIG)


def test_the_entry_runs_in_a_bare_environment_and_appends_to_the_log(tmp_path, monkeypatch):
    stand_in_python = script(tmp_path / "my venv/python", '#!/bin/sh\necho "$@"; command -v git >&2\n')
    monkeypatch.setattr(sys, "executable", str(stand_in_python))
    git = script(tmp_path / "new git/git", "")
    script(tmp_path / "old/git", "")
    script(tmp_path / "old/ssh", "")
    monkeypatch.setenv("PATH", f"/unrelated:{git.parent}:{tmp_path}/old")
    monkeypatch.setenv("GH_TOKEN", "secret")
    monkeypatch.chdir(tmp_path)

    command = crontab.entry(Path("targets.yaml"), Path("state/cron.log"), "@hourly").removeprefix("@hourly ")
    for _ in range(2):
        subprocess.run(["/bin/sh", "-c", command], env={"PATH": "/usr/bin:/bin"}, check=True)

    assert (tmp_path / "state/cron.log").read_text() == f"-m orchestrator -c {tmp_path}/targets.yaml cron\n{git}\n" * 2
    assert "secret" not in command
    assert "unrelated" not in command


@seeded
@given(name=st.text("a '\"%\\$`#;é\t", min_size=1, max_size=12), unescaped=st.sampled_from(["%", "%\\"]))
def test_any_path_survives_cron_and_the_shell(name, unescaped):
    """A stand-in for cron's reading of a command: cronie unescapes only %, and Debian's cron also the backslash."""
    entry = crontab.entry(Path("/", name), LOG, "@hourly")
    before_percent = re.match(r"(?:\\.|[^%])*", entry)[0]
    words = shlex.split(re.sub(r"\\(.)", lambda pair: pair[1] if pair[1] in unescaped else pair[0], before_percent))
    assert words[words.index("-c") + 1] == f"/{name}"


@pytest.mark.parametrize(("name", "fix"), [("a\nb", "line break"), ("a\r", "line break"), ("é/" * 400, "shorter path")])
def test_a_path_that_cron_cannot_hold_is_refused(table, name, fix):
    with pytest.raises(UsageError, match=fix):
        crontab.install(Path("/", name), LOG, "@hourly")
    assert not table.exists()


@pytest.mark.parametrize("schedule", ["*/10 * * * *", " 0,30  22-23/1 1-31 Jan-dec mon-fri,7\n", "@daily "])
def test_good_schedules(schedule):
    assert crontab.entry(CONFIG, LOG, schedule).startswith(" ".join(schedule.split()) + " cd ")


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("", "five fields"),
        ("@often", "five fields"),
        ("* * * * * echo", "five fields"),
        ("60 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("1, * * * *", "minute"),
        ("٣ * * * *", "minute"),
        ("* 22-6 * * *", "hour"),
        ("* * 0 * *", "day"),
        ("* * * mon *", "month"),
        ("* * * * 8", "day-of-week"),
    ],
)
def test_bad_schedules(schedule, cause):
    with pytest.raises(UsageError, match=cause):
        crontab.entry(CONFIG, LOG, schedule)
