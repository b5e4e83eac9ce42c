"""`kind: parity`: a command whose `case value` lines must agree on every target."""

from typing import Annotated, Literal

from pydantic import Field

from orchestrator.kinds.base import Job, Rules
from orchestrator.kinds.command import ShellJob
from orchestrator.schema.values import Lowercase, Scalar


class ParityJob(ShellJob):
    kind: Annotated[Literal["parity"], Lowercase]
    cases: dict[str, Scalar] = Field({}, description="Expected values, compared as text.")

    compared_across_targets = True
    keys_that_only_judge = Job.keys_that_only_judge | {"cases"}

    def rules(self) -> Rules:
        return super().rules() | Rules(cases=self.cases)
