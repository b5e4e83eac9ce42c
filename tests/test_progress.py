"""What a person, or a log file, is told while a gate runs."""

import contextlib
import os
import termios

from orchestrator.cli.progress import Lines
from orchestrator.contract.result import Result
from orchestrator.evidence.models import Run
from tests.rigs.boxes import plain_targets


def test_four_hours_make_few_lines_in_a_pipe(capsys):
    lines, run, step = Lines(), Run(id=1, folder="runs/1/strix"), "gate.bfcl-st995@s19"
    for phase in ("connecting", "starting the server", "sending a first request", "running"):
        lines.progress(run, {"step": step, "phase": phase})
    for done in range(1, 996):
        lines.progress(run, {"step": step, "phase": "running", "done": done, "total": 995, "elapsed": done * 15})
    lines.result(run, Result(step, "failed", "a\x1b[2J\nfault"))
    told = capsys.readouterr().err.splitlines()
    assert told[:3] == [
        "strix: bfcl-st995: starting the server",
        "strix: bfcl-st995: running",
        "strix: bfcl-st995: running, 4/995, about 4.1 h left",
    ]
    assert told[-1] == "strix: bfcl-st995: failed: a [2J fault"
    assert len(told) < 30


def test_a_terminal_shows_samples_and_time_left_and_keeps_its_settings(lab):
    counting = 'until [ -e "$LAB/seen" ]; do echo "[5/20]"; sleep 0.1; done'
    plain_targets(lab, one={"run": counting}, two={"run": "true"})
    lab.over_ssh()
    lab.env = {"TERM": "xterm", "COLUMNS": "100"}
    screen, terminal = os.openpty()
    before, shown = termios.tcgetattr(screen), b""
    controller = lab.spawn("gate", "main", stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    with contextlib.suppress(OSError):
        while more := os.read(screen, 65536):
            shown += more
            if b"running, 5/20, about" in shown:
                (lab.folder / "seen").touch()
    after = termios.tcgetattr(screen)
    os.close(screen)
    assert controller.wait() == 0
    assert b"one: built in" in shown
    assert after == before
