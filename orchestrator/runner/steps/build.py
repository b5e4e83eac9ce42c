"""Build the checkout, and make sure that what is there afterwards came from this build."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from orchestrator.contract.files import file_hash, read_json, write_json
from orchestrator.runner.attempt import LiveAttempt
from orchestrator.runner.box.checkout import check_out
from orchestrator.runner.box.store import git
from orchestrator.runner.endings import Failed
from orchestrator.runner.failure_cause import TroubleSigns


def hashes(checkout: Path, globs: Iterable[str]) -> dict[str, str]:
    return {str(path.relative_to(checkout)): file_hash(path) for path in _matches(checkout, globs)}


def build(attempt: LiveAttempt) -> None:
    settings, checkout = attempt.target["build"], attempt.shell.checkout
    stamp = checkout / ".git/last-build.json"
    previous = read_json(stamp) or {}
    stamp.unlink(missing_ok=True)
    warm = any((checkout / path).exists() for path in settings["keep"])
    # A build that was cut short leaves torn objects that look new, and few builds track their compiler.
    if warm and previous.get("identity") != attempt.result.identity:
        _clean(attempt)
        warm = False
    signs = TroubleSigns()
    try:
        _compile(attempt, signs)
    except Failed:
        if not warm or signs.compile_error:
            write_json(stamp, previous | {"identity": attempt.result.identity})
            raise
        # With no source line to blame, the kept folder may be at fault: cargo does not remake a deleted object.
        _clean(attempt)
        warm = False
        _compile(attempt, TroubleSigns())
    # A kept folder can hide a change from a build that does not track it, a header say.
    same_output = attempt.result.artifacts == previous.get("artifacts")
    unmoved = same_output and previous.get("inputs") != attempt.step.source_key
    if warm and (_missing_artifact(attempt) or (unmoved and attempt.result.artifacts)):
        attempt.result.notes.append(
            "the incremental build left its artifacts unchanged or missing, so it was redone clean"
        )
        _clean(attempt)
        _compile(attempt, TroubleSigns())
    if missing := _missing_artifact(attempt):
        raise Failed(missing)
    result = attempt.result
    write_json(stamp, {"inputs": attempt.step.source_key, "artifacts": result.artifacts, "identity": result.identity})


def _clean(attempt: LiveAttempt) -> None:
    check_out(attempt.shell.checkout, attempt.run.workdir, attempt.run.plan.sources, keep=[])


def _compile(attempt: LiveAttempt, signs: TroubleSigns) -> None:
    settings, checkout = attempt.target["build"], attempt.shell.checkout
    artifact_globs = [artifact["glob"] for artifact in settings["artifacts"]]
    if earlier := _matches(checkout, [*artifact_globs, *settings["objects"]]):
        tracked = {checkout / name for name in git("ls-files", "-z", cwd=checkout).split("\0")}
        for path in set(earlier) - tracked:
            if path.parent.resolve().is_relative_to(checkout.resolve()):
                path.unlink()
    attempt.phase("building")
    process = attempt.shell.start(settings["run"], attempt.folder / "build.log", listener=signs.feed)
    if code := attempt.shell.finish(process, settings["timeout"], "the build"):
        raise signs.judge("the build", code, process.log.tail())
    attempt.result.artifacts = hashes(checkout, artifact_globs)


def _missing_artifact(attempt: LiveAttempt) -> str | None:
    settings = attempt.target["build"]
    if settings["objects"] and not _matches(attempt.shell.checkout, settings["objects"]):
        return f"the build exited with 0, but made no code object: nothing matches {', '.join(settings['objects'])}"
    for artifact in settings["artifacts"]:
        found = len(_matches(attempt.shell.checkout, [artifact["glob"]]))
        if not found or found != (artifact["count"] or found):
            wanted = artifact["count"] or "at least 1"
            return f"the build exited with 0, but {found} files match {artifact['glob']}, where {wanted} must"
    return None


def _matches(checkout: Path, globs: Iterable[str]) -> list[Path]:
    found = {path for pattern in globs for path in checkout.glob(pattern)}
    return sorted({file for path in found for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()})
