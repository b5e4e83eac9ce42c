"""The keys of `jobs/NAME.yaml`."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from orchestrator.schema.values import Command, Limits, Lowercase, Many, Name, RepoPath, Scalar, Seconds, Section, Text

Percent = Annotated[float, Field(gt=0, le=100)]


class _Job(Section):
    timeout: Seconds = 3600.0
    stall: Seconds | None = Field(None, description="The job fails when it shows no progress for this long.")
    typical: Seconds | None = Field(None, description="Expected duration, until there is a history.")
    fast: Name | None = Field(None, description="The job that `--fast` runs in this one's place.")
    expect: dict[str, Limits] = {}


class AtlasJob(_Job):
    kind: Annotated[Literal["atlas"], Lowercase]
    benchmark: Name
    params: dict[Name, Scalar] = {}
    binary: RepoPath = "target/release/spark"
    own_verdict: bool = Field(True, description="Whether a Fail verdict of Atlas's own fails the gate.")


class BfclJob(_Job):
    kind: Annotated[Literal["bfcl"], Lowercase]
    non_live_pct: Percent = 62.0
    live_pct: Percent = 10.0
    hallucination_pct: Percent = 10.0
    subset_floor: NonNegativeInt = 25
    max_tokens: PositiveInt = 1024
    request_timeout: Seconds = 600.0


class _ShellJob(_Job):
    run: Command
    files: Many[Text] = Field([], description="Carried to $TRAIN_JOB on the box; relative to this file.")


class CommandJob(_ShellJob):
    kind: Annotated[Literal["command"], Lowercase]


class ParityJob(_ShellJob):
    kind: Annotated[Literal["parity"], Lowercase]
    cases: dict[str, Scalar] = Field({}, description="Expected values, compared as text.")


Job = AtlasJob | BfclJob | CommandJob | ParityJob
KINDS: dict[str, type[Job]] = {"atlas": AtlasJob, "bfcl": BfclJob, "command": CommandJob, "parity": ParityJob}
