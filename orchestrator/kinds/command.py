"""`kind: command`: any shell command."""

from typing import Annotated, Literal

from pydantic import Field

from orchestrator.kinds.base import Job, Rules
from orchestrator.schema.values import Command, Lowercase, Many, Text


class ShellJob(Job):
    run: Command
    files: Many[Text] = Field([], description="Carried to $TRAIN_JOB on the box; relative to this file.")

    needs_server = False
    passes_on_exit_code = True
    shell_keys = {"run"}

    def user_files(self) -> list[str]:
        return self.files


class CommandJob(ShellJob):
    kind: Annotated[Literal["command"], Lowercase]

    def rules(self) -> Rules:
        return super().rules() | Rules(keeps_tests=True)
