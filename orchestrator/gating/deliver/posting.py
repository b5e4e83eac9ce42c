"""Write comments and statuses, so that the newest word on each PR stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.contract.files import digest
from orchestrator.errors import TrainError, UsageError
from orchestrator.evidence.already_sent import Memo, remembering
from orchestrator.report.comment import comment
from orchestrator.report.markdown import scrub
from orchestrator.schema.settings import Settings

if TYPE_CHECKING:
    from orchestrator.forge import Forge, State

Json = dict[str, Any]

_LONGEST_STACK_NAME = 70
_ABOUT_ONE_PR = (403, 404, 422)
_STATES: dict[str, "State"] = {"pass": "success", "fail": "failure"}


@dataclass(frozen=True)
class CommitStatus:
    context: str
    state: "State"
    description: str


@dataclass(frozen=True)
class Post:
    """What one PR is told, or with no `number`, one commit."""

    number: int | None
    head: str
    statuses: list[CommitStatus]
    comment: str | None = None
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


def posts_for(folder: Path, report: Json, with_comment: bool) -> list[Post]:
    stack = report["stack"]
    # A narrowed run gets statuses of its own, so that it can neither overwrite a full gate's nor pass for one.
    kinds = {"builds only": "train/build", "fast": "train/fast"}
    kind = next((kinds[word] for word in report["narrowed"] if word in kinds), "train")
    covers = covering(stack["base_name"], [pr["number"] or pr["branch"] for pr in stack["prs"]])
    statuses = [_status(report, target, f"{kind}/{target['name']}", covers) for target in report["targets"]]
    body, gist = (comment(folder, report), _gist(folder, report)) if with_comment else (None, "")
    posts = [Post(pr["number"], pr["head"], statuses, body, gist) for pr in stack["prs"]]
    return posts or [Post(None, stack["base"], statuses)]


def covering(base: str, prs: list[object]) -> str:
    name = "+".join([base, *map(str, prs)])
    short = name[:_LONGEST_STACK_NAME].rpartition("+")[0]
    return name if len(name) <= _LONGEST_STACK_NAME else f"{short}+… ({len(prs)} PRs)"


@contextmanager
def posting(state: Path, settings: Settings) -> Iterator["Poster"]:
    with connect_forge(settings) as forge, remembering(state / "posted.json") as memo:
        yield Poster(forge, memo)


class Poster:
    def __init__(self, forge: "Forge", memo: Memo) -> None:
        self._forge, self._memo = forge, memo

    def send(self, posts: list[Post], asked_at: float, overrule: bool = False) -> None:
        """What was asked later than `asked_at` stays, unless overruled. A locked PR does not silence the others."""
        from orchestrator.forge import ForgeError

        refusals = []
        for post in posts:
            try:
                self._send(post, asked_at, overrule)
            except ForgeError as error:
                if error.status not in _ABOUT_ONE_PR:
                    raise
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _send(self, post: Post, asked_at: float, overrule: bool) -> None:
        def is_newest(place: str) -> bool:
            if newest := overrule or self._memo.get(place, 0) <= asked_at:
                self._memo.set(place, asked_at)
            return newest

        for status in post.statuses:
            if is_newest(f"{post.head} {status.context}"):
                self._forge.put_status(post.head, status.context, status.state, scrub(status.description))
        if post.number and post.comment and is_newest(f"#{post.number}"):
            self._forge.put_comment(post.number, post.comment, post.gist)


def _status(report: Json, target: Json, context: str, covers: str) -> CommitStatus:
    verdict, status = report["verdict"], target["status"]
    if not report["stack"]["tree"]:
        return CommitStatus(context, "failure", f"{covers}: {report['reason']}")
    outcome = target["reason"] if target["required"] else f"(optional) {target['reason']}"
    if verdict == "pass":
        state = "success" if not target["applies"] else _STATES.get(status, "error")
        return CommitStatus(context, state, f"{covers}: {'skipped: ' * (status == 'skipped')}{outcome}")
    if status != "pass":
        return CommitStatus(context, _STATES.get(status, "error"), f"{covers}: {outcome}")
    # One target may stay green only while another's status shows why the stack has not passed.
    shown_elsewhere = any(other["required"] and other["status"] != "pass" for other in report["targets"])
    state = "success" if shown_elsewhere and report["heads_hold"] else "error"
    return CommitStatus(context, state, f"{covers} is {verdict.upper()} as a whole; {target['name']} alone {outcome}")


def _gist(folder: Path, report: Json) -> str:
    """The comment, less which gate it was and what that gate reused: the attempts that it names are the evidence."""

    def plain(step: Json) -> Json:
        return step | {"reused": False, "reused_from": None, "order": 0}

    targets = [
        target | {"build": plain(target["build"]), "gates": [plain(gate) for gate in target["gates"]]}
        for target in report["targets"]
    ]
    attempts = [step["attempt"] for target in targets for step in (target["build"], *target["gates"])]
    text = comment(folder, report | {"id": 0, "targets": targets})
    return digest(re.sub(rf"(train \w+) {report['id']}\b", r"\1", text), attempts)
