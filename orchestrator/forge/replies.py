"""The fields that train reads from a forge's JSON. GitHub and Gitea agree on them, except where noted."""

import re

from pydantic import AliasChoices, AliasPath, BaseModel, Field

# Gitea marks no account as a bot, and neither forge marks an ordinary account that a bot logs in with.
_BOT_NAME = re.compile(r".*(\[bot\]|[-_]bot)|(dependabot|renovate)(bot)?|(gitea|forgejo)-actions", re.IGNORECASE)
BOT_BRANCHES = ("dependabot/", "renovate/", "snyk-fix-", "snyk-upgrade-")


class Account(BaseModel):
    login: str
    type: str = ""  # GitHub's alone


class Viewer(BaseModel):
    login: str = Field(validation_alias=AliasPath("data", "viewer", "login"))


class Repository(BaseModel):
    id: int
    owner: Account | None = None


class Branch(BaseModel):
    ref: str
    sha: str
    label: str | None
    repo: Repository | None


class Label(BaseModel):
    name: str


class PullRequest(BaseModel):
    number: int
    title: str
    state: str
    user: Account | None
    head: Branch
    base: Branch
    labels: list[Label] | None
    draft: bool = False

    @property
    def is_own_branch(self) -> bool:
        # Anyone who can read a Gitea repository can push an AGit PR. It names that repository as its head's, but
        # has no branch there.
        has_branch = bool(self.head.label) and not self.head.ref.startswith("refs/pull/")
        return has_branch and bool(self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id)

    @property
    def fork_owner(self) -> str:
        head, base = self.head.repo, self.base.repo
        return head.owner.login if head and head.owner and (not base or head.id != base.id) else ""

    @property
    def is_by_bot(self) -> bool:
        if self.user and (self.user.type == "Bot" or _BOT_NAME.fullmatch(self.user.login)):
            return True
        return self.head.ref.startswith(BOT_BRANCHES)


class Comment(BaseModel):
    id: int
    user: Account | None
    body: str = ""


class Status(BaseModel):
    id: int
    context: str
    state: str = Field(validation_alias=AliasChoices("state", "status"))  # Gitea says `status`
    description: str | None
