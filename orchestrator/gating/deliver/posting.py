"""Write comments and statuses, so that the newest word on each PR stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from orchestrator.contract.files import digest, locked
from orchestrator.errors import TrainError, UsageError
from orchestrator.evidence.columns import Told
from orchestrator.evidence.database import Database
from orchestrator.evidence.models import Gate, Posted
from orchestrator.gating.workspace import Workspace
from orchestrator.plan.options import Options
from orchestrator.report.comment import comment
from orchestrator.report.markdown import scrub
from orchestrator.report.model import Report, TargetReport
from orchestrator.schema.settings import Settings

if TYPE_CHECKING:
    from orchestrator.forge import Forge, State


Overwrite = Literal["any", "older", "its own"]
"""Which earlier posts a gate may replace."""

_LONGEST_STACK_NAME = 70
_LONGEST_JOB_LIST = 150
_ABOUT_ONE_PR = (403, 404, 422)
_STATES: dict[str, "State"] = {"pass": "success", "fail": "failure"}


@dataclass(frozen=True)
class CommitStatus:
    context: str
    state: "State"
    description: str
    watched: bool = False
    """It is green, or was until it was withdrawn."""


@dataclass(frozen=True)
class Post:
    """What one PR is told, or with no `number`, one commit."""

    number: int | None
    head: str
    statuses: list[CommitStatus]
    comment: str | None = None
    tells_of_a_pass: bool = False
    gist: str = ""
    """Equal for two comments that tell the same."""


def connect_forge(settings: Settings) -> "Forge":
    from orchestrator.forge import connect

    return connect(settings.repo, settings.forge.kind, settings.forge.api, settings.forge.repository)


def check_can_post(settings: Settings) -> list[str]:
    """Refuses a missing token or forge before hours are spent. Returns warnings about what may pass by then."""
    try:
        with connect_forge(settings) as forge:
            forge.check_token()
    except UsageError:
        raise
    except TrainError as error:
        return [f"Posting would fail now: {error} The verdict will be stored all the same."]
    return []


def posts_for(
    folder: Path,
    report: Report,
    options: Options,
    with_comment: bool,
    with_statuses: bool = True,
    withdrawn: str | None = None,
) -> list[Post]:
    stack, kind = report.stack, status_prefix(options)
    covers = covering(stack.base_name, [pr.number or pr.branch for pr in stack.prs])
    statuses = [_status(report, target, f"{kind}/{target.name}", covers) for target in report.targets]
    statuses = [_watched(status, covers, withdrawn) for status in statuses if with_statuses]
    passes = report.verdict == "pass"
    report = report.model_copy(update={"withdrawn": withdrawn if passes else None}) if with_comment else report
    body, gist = (comment(folder, report), _gist(folder, report)) if with_comment else (None, "")
    posts = [Post(pr.number, pr.head, statuses, body, passes and with_statuses, gist) for pr in stack.prs]
    return posts or [Post(None, stack.base, statuses)]


def status_prefix(options: Options) -> str:
    """A narrowed run gets statuses of its own, so that it can neither overwrite a full gate's nor pass for one."""
    prefix = "train/build" if options.build_only else "train/fast" if options.fast else "train"
    jobs = "+".join(sorted(set(options.jobs)))
    if len(jobs) > _LONGEST_JOB_LIST:
        jobs = digest(jobs)[:12]
    return f"{prefix}/job/{jobs}" if jobs else prefix


def covering(base: str, prs: list[object]) -> str:
    name = "+".join([base, *map(str, prs)])
    short = name[:_LONGEST_STACK_NAME].rpartition("+")[0]
    return name if len(name) <= _LONGEST_STACK_NAME else f"{short}+… ({len(prs)} PRs)"


@contextmanager
def posting(workspace: Workspace, settings: Settings) -> Iterator["Poster"]:
    with connect_forge(settings) as forge, locked(workspace.state / "posted.lock"):
        yield Poster(forge, workspace.db)


class Poster:
    def __init__(self, forge: "Forge", db: Database) -> None:
        self.forge, self._db = forge, db

    def send(self, posts: list[Post], gate_id: int, overwrite: Overwrite, left_out: bool = False) -> None:
        """A locked PR does not silence the others."""
        from orchestrator.forge import ForgeError

        def takes(place: str, watched: bool) -> bool:
            told: Told = "left out" if left_out else "pass" if watched else "other"
            return self._takes(place, gate_id, told, overwrite)

        refusals = []
        for post in posts:
            try:
                for status in post.statuses:
                    if takes(f"{post.head} {status.context}", status.watched):
                        self.forge.put_status(post.head, status.context, status.state, scrub(status.description))
                if post.number and post.comment and takes(f"#{post.number}", post.tells_of_a_pass):
                    self.forge.put_comment(post.number, post.comment, post.gist)
            except ForgeError as error:
                if error.status not in _ABOUT_ONE_PR:
                    raise
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _takes(self, place: str, gate_id: int, told: Told, overwrite: Overwrite) -> bool:
        with self._db.write() as session:
            standing = session.get(Posted, place)
            if overwrite == "its own" and (not standing or standing.gate_id != gate_id or standing.told != "pass"):
                return False
            if overwrite == "older" and standing and not _is_newer(session.get_one(Gate, gate_id), standing.gate):
                return False
            session.merge(Posted(place=place, gate_id=gate_id, told=told))
        return True


def _is_newer(ours: Gate, theirs: Gate) -> bool:
    """Where both have the same content, by its attempts: a later gate may only have reused an earlier one."""
    their_attempts = {cell.key: cell.attempt.order for cell in theirs.own_cells if cell.key and cell.attempt}
    pairs = [
        (cell.attempt.order, their_attempts[cell.key])
        for cell in ours.own_cells
        if cell.attempt and cell.key in their_attempts
    ]
    newer, older = any(mine > other for mine, other in pairs), any(mine < other for mine, other in pairs)
    if newer == older or ours.stack.tree != theirs.stack.tree:
        return ours.id >= theirs.id
    return newer


def _watched(status: CommitStatus, covers: str, withdrawn: str | None) -> CommitStatus:
    if status.state != "success":
        return status
    if withdrawn:
        return CommitStatus(status.context, "error", f"{covers}: withdrawn, since {withdrawn}", watched=True)
    return replace(status, watched=True)


def _status(report: Report, target: TargetReport, context: str, covers: str) -> CommitStatus:
    if not report.stack.tree:
        return CommitStatus(context, "failure", f"{covers}: {report.reason}")
    outcome = target.reason if target.required else f"(optional) {target.reason}"
    state = _STATES.get(target.status, "error")
    if report.verdict == "pass":
        prefix = "skipped: " if target.status == "skipped" else ""
        return CommitStatus(context, state if target.applies else "success", f"{covers}: {prefix}{outcome}")
    if target.status != "pass":
        return CommitStatus(context, state, f"{covers}: {outcome}")
    # One target may stay green only while another's status shows why the stack has not passed.
    shown_elsewhere = any(other.required and other.status != "pass" for other in report.targets)
    state = "success" if shown_elsewhere and report.heads_hold else "error"
    whole = f"{covers} is {report.verdict.upper()} as a whole"
    return CommitStatus(context, state, f"{whole}; {target.name} alone {outcome}")


def _gist(folder: Path, report: Report) -> str:
    """A digest of what the comment tells, less which gate it was and what that gate reused."""
    unreused = {"reused": False, "reused_from": None, "not_reused": None}
    targets = []
    for target in report.targets:
        checks = [check.model_copy(update=unreused | {"order": 0}) for check in target.gates]
        targets.append(target.model_copy(update={"build": target.build.model_copy(update=unreused), "gates": checks}))
    attempts = [step.attempt for target in targets for step in (target.build, *target.gates)]
    text = comment(folder, report.model_copy(update={"id": 0, "targets": targets}))
    return digest(re.sub(rf"(train \w+) {report.id}\b", r"\1", text), attempts)
