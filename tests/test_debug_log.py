"""The controller's own log."""

from orchestrator import debug_log
from tests.rigs.boxes import plain_targets

SECRET = "correct-horse-battery"


def test_calls_and_transitions_are_kept_and_shown_on_request(lab):
    plain_targets(lab, box={"run": "true"})
    quiet = lab.gate("main")
    kept = (lab.folder / ".train/debug.log").read_text()
    steps = [
        "git ",
        "pending -> sent",
        "calling attend",
        "sent -> started",
        "stored 001-build",
        "-> done",
        "gate 1: pass",
    ]
    assert sorted(steps, key=kept.index) == steps
    assert "calling attend" not in quiet.err
    assert "calling attend" in lab.gate("main", "--verbose").err
    assert "calling attend" in lab.train("--verbose", "gate", "main").err


def test_it_holds_no_secret_and_stays_bounded(lab):
    plain_targets(lab, box={})
    lab.env["HUB_API_KEY"] = SECRET
    path = lab.folder / ".train/debug.log"
    path.parent.mkdir()
    path.write_bytes(b"x" * debug_log.MAX_BYTES)
    lab.train("plan", f"main+{SECRET}", expect=2)
    assert "train plan main+[redacted]" in path.read_text()
    assert SECRET not in path.read_text()
    assert path.stat().st_size < 10_000
