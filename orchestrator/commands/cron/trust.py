"""A gate runs a PR's code on the team's boxes, so unattended it takes only what someone answers for."""

import time
from functools import cached_property
from typing import TypedDict

from orchestrator.errors import UsageError
from orchestrator.evidence.models import Approval
from orchestrator.forge import Pull
from orchestrator.forge.replies import BOT_BRANCHES
from orchestrator.gating.deliver.posting import connect_forge
from orchestrator.gating.project import Project
from orchestrator.source.stack.spec import parse


class Trust:
    """Ask about the head that was fetched, not the one that the forge listed: a push may come between."""

    def __init__(self, project: Project) -> None:
        self._db, self._settings = project.workspace.db, project.config.settings
        self._authors = {author.removeprefix("@").casefold() for author in self._settings.cron.authors}

    @cached_property
    def open_pulls(self) -> dict[int, Pull]:
        with connect_forge(self._settings) as forge:
            return {pull.number: pull for pull in forge.open_pulls()}

    def objection(self, number: int, head: str) -> str | None:
        """Why this head may not run, if it may not."""
        with self._db.read() as session:
            if session.get(Approval, (number, head)):
                return None
        if not (pull := self.open_pulls.get(number)):
            with connect_forge(self._settings) as forge:
                pull = forge.pull(number)
        if pull.author and pull.author.casefold() in self._authors:
            # Anyone may open a PR from someone else's fork.
            is_a_strangers = pull.fork_owner and pull.fork_owner.casefold() not in self._authors
            return f"it is from a fork of `{pull.fork_owner}`, who is not in `cron.authors`" if is_a_strangers else None
        if pull.from_fork:
            return "it is from a fork"
        # A bot pushes to the repository itself, but what it pushes is a stranger's release that nobody has read.
        return f"it is from a bot, and `{pull.author}` is not in `cron.authors`" if pull.by_bot else None

    def objection_to_base(self, branch: str, tip: str) -> str | None:
        """A PR's check builds its base too, which may be a bot's branch."""
        holders = [pull for pull in self.open_pulls.values() if pull.branch == branch and not pull.from_fork]
        if branch == self._settings.base:
            return None
        if waiting := next((pull for pull in holders if self.objection(pull.number, tip)), None):
            return f"it is aimed at the branch of #{waiting.number}, which needs `train approve` first"
        return f"it is aimed at a bot's branch, {branch}" if branch.startswith(BOT_BRANCHES) and not holders else None


class Approved(TypedDict):
    number: int
    head: str
    tip: str | None
    author: str
    subject: str
    files: list[str]


def approve(project: Project, name: str) -> Approved:
    """`name` is N or N@SHA. Returns what was approved."""
    spec = parse(f"{project.config.settings.base}+{name}", "")
    if len(spec.parts) != 1 or not (number := spec.parts[0].number):
        raise UsageError(f"{name!r} is not a PR. Write its number, such as 197, or 197@9f3c2ab for one commit.")
    mirror, repo = project.mirror, project.mirror.repo
    base, head = mirror.resolve([spec.base, *spec.parts])
    (tip,) = mirror.tips(spec.parts)
    with project.workspace.db.write() as session:
        if not session.get(Approval, (number, head)):
            session.add(Approval(number=number, head=head, created=time.time()))
    author, subject = repo.text("log", "-1", "--format=%an%x00%s", head).split("\0")
    fork = repo.text("merge-base", base, head, ok=(0, 1)) or base
    files = repo.changed_paths(fork, head)
    return {"number": number, "head": head, "tip": tip, "author": author, "subject": subject, "files": files}
