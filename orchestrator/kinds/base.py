"""The keys of every `jobs/NAME.yaml`, and the questions that train asks of a kind. Each default is the safe one."""

from pathlib import Path
from typing import ClassVar, TypedDict

from pydantic import Field

from orchestrator.contract.limits import Expect, Metrics
from orchestrator.contract.result import EarlyStop, Result
from orchestrator.schema.values import Limits, Name, Seconds, Section


class Rules(TypedDict, total=False):
    """All that a verdict needs of the configuration. It is stored with each check; a build has none."""

    kind: str
    expect: Expect
    model: str | None
    cases: dict[str, str]
    """For a job that is compared across targets: the values that it must print."""
    keeps_tests: bool
    """Whether the tests that the control ran must run here too."""
    scores_answers: bool
    """Whether identical outputs in a screen leave it nothing to find."""
    draw: dict[str, str] | None
    """For a BFCL run that was scored by the code under test: its parameters, so that train can score it again."""


class Job(Section):
    kind: str
    timeout: Seconds = 3600.0
    stall: Seconds | None = Field(None, description="The job fails when it shows no progress for this long.")
    typical: Seconds | None = Field(None, description="Expected duration, until there is a history.")
    fast: Name | None = Field(None, description="The job that `--fast` runs in this one's place.")
    expect: dict[str, Limits] = {}

    needs_server: ClassVar[bool] = True
    uses_context: ClassVar[bool] = False
    """Whether the profile's `context` shapes its requests, and so is a condition of its results."""
    passes_on_exit_code: ClassVar[bool] = False
    """A benchmark exits 0 with any score, so it cannot pass without a limit."""
    compared_across_targets: ClassVar[bool] = False
    """Held against the other targets' results and its `cases`, in place of a reference."""
    screens: ClassVar[bool] = False
    """It can show that a server's outputs are identical to the control's."""
    measures_speed: ClassVar[bool] = False
    """Its limits are so fine that a change of half as much is looked into."""
    noisy_metrics: ClassVar[list[str]] = []
    """These blame a PR only if they break their limits twice."""
    metric_labels: ClassVar[dict[str, str]] = {}

    # Every other key is a condition of the result: changing it starts a new series.
    keys_that_only_judge: ClassVar[set[str]] = {"expect", "timeout", "typical", "fast"}
    keys_that_decide_validity: ClassVar[set[str]] = {"stall"}

    shell_keys: ClassVar[set[str]] = set()

    def conditions(self) -> dict[str, object]:
        return self.model_dump(exclude=self.keys_that_only_judge | self.keys_that_decide_validity)

    def rules(self) -> Rules:
        return Rules(kind=self.kind, cases={}, draw=None)

    def default_limits(self) -> Expect:
        """Limits that hold unless `expect` says otherwise."""
        return {}

    def implied_limits(self) -> Expect:
        """Limits that hold whatever `expect` says."""
        return {}

    def metrics_instead_of(self, name: str) -> list[str]:
        """If the job certainly gives no metric of this name: those that it does give."""
        return []

    def requests(self) -> object:
        """Equal for two jobs that ask a server the same things. None if that cannot be told."""
        return None

    def takes(self, early_pass: EarlyStop) -> bool:
        """Whether a result that stopped for this reason is a pass under `--fast`."""
        return False

    def user_files(self) -> list[str]:
        """Paths, relative to the job's file, that are carried to $TRAIN_JOB."""
        return []

    def own_files(self) -> dict[str, bytes]:
        """Files of train's own that are carried to $TRAIN_JOB."""
        return {}

    def files_to_stop_early(self) -> dict[str, bytes]:
        """Carried too, but only to a step that will be measured and has samples to be held against."""
        return {}

    def required_artifacts(self) -> list[str]:
        """What the job runs, which must come from this build whether `artifacts` names it or not."""
        return []

    def variables_to_unset(self) -> list[str]:
        """Kept from the target's commands, unless its `env` sets them."""
        return []

    def refused_variables(self) -> dict[str, str]:
        """Those that the target's `env` must not set, each with the reason."""
        return {}

    @classmethod
    def complete(cls, result: Result, out: Path, rules: Rules) -> None:
        """Add to a measured result before it is stored. `out` holds the files that were collected."""

    @classmethod
    def passes_by_own_verdict(cls, record: str) -> bool:
        """Whether the benchmark's raw record says that it passed limits of its own."""
        return False

    @classmethod
    def score_text(cls, metrics: Metrics) -> str | None:
        """These metrics in one table cell, if they are this kind's."""
        return None

    @classmethod
    def delta_text(cls, changes: Metrics, metrics: Metrics) -> str | None:
        return None
