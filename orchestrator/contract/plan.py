"""The frozen plan of one run: all that a box needs to finish without its controller."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypedDict

from orchestrator.contract.limits import Expect
from orchestrator.contract.paired import Samples
from orchestrator.contract.reads import Changes
from orchestrator.contract.settings import JobSettings, ProfileSettings, TargetSettings

BUILD = "build"
"""The name of every run's first step."""

EXAMINING = "examining"
"""The phase of a doctor's run once its turn has come."""

# Run folders and databases of release 0.1.0 hold plans with these keys.
_RENAMED = {"gates": "checks", "sbatch_script": "launch_script"}


def long_enough(failed_after: float) -> float:
    """How long a control must run to show that it does not fail as the stack did."""
    return 2 * failed_after + 300


def doctor_run_name(examiner: str) -> str:
    """Not named like a gate's run, so that it displaces none. An examiner has one run at a time."""
    return f"doctor-{examiner}-{time.time_ns()}"


class Doubt(TypedDict):
    """The stored result's tree differs in ways that may or may not matter. A new build settles it."""

    changes: Changes
    """The new build must open none of these."""
    outputs: dict[str, str]
    """What the build gave the stored check."""
    same_outputs: bool
    """Whether it must give the same again, even if it is not seen to touch the changes."""


class _Proof(TypedDict, total=False):
    doubt: Doubt | None
    outside: dict[str, str]


class KnownResult(_Proof):
    """A stored result that the box may reuse."""

    attempt: int
    order: list[int]
    """Of two that match, the greater is the newer."""
    fails: bool


@dataclass(frozen=True)
class Step:
    """The build, or one check."""

    name: str
    source_key: str = ""
    kernel_free_key: str = ""
    known: dict[str, KnownResult] = field(default_factory=dict)
    """By key."""
    job: JobSettings | None = None
    profile: ProfileSettings | None = None
    files: dict[str, str] = field(default_factory=dict)
    """Name to base64."""
    expect: Expect = field(default_factory=dict)
    reference_metrics: dict[str, float] = field(default_factory=dict)
    reference_samples: Samples | None = None
    reference_identity: dict[str, str] | None = None
    """The reference holds only on a box that still has this identity. None for an import."""
    reference_decides: bool = True
    """False for one that can support a pass, but is no control."""
    may_pass_early: bool = False
    early: bool = False
    """A cheap step that is held against its control before any long one starts."""
    standby: bool = False
    """In a control's run: do this step only if the stack's own run leaves it in doubt."""
    outlast: float | None = None
    """In a control's run: it is enough to get this many seconds without a failure."""
    to_outdo: Samples | None = None
    """In a control's run: it is enough to be certainly better than these."""

    @property
    def label(self) -> str:
        return self.job["name"] if self.job else BUILD


@dataclass(frozen=True)
class Source:
    """A commit without its history, to be checked out at `path`."""

    path: str
    commit: str
    tree: str
    commit_object: str
    """Base64."""


@dataclass(frozen=True)
class Plan:
    purpose: str
    project: str
    name: str
    target: TargetSettings
    sources: list[Source]
    build: Step
    checks: list[Step]
    task: Literal["gate", "doctor"] = "gate"
    kernel_units: dict[str, str] = field(default_factory=dict)
    launch_script: str = ""
    retries: int = 0
    keep_going: bool = False
    controller: str = ""
    """Names the database. Runs that share one may share their results on the box."""
    rerun: bool = False
    """Build clean, and take over no other run's result."""
    share_results: bool = True
    """False when the point is to see how the box does now."""
    built_before: bool = False
    """This gate has built this tree on this box, so a further start of its server needs no clean build."""
    after: str | None = None
    """Set on a run that measures a control: the run that it serves, which goes first."""
    early_control: str | None = None
    """The run that measures the controls of the early steps. It has the box before this run's other steps do."""
    neighbours: list[str] = field(default_factory=list)
    """The folders of this gate's other runs under the same lock."""
    collected: list[str] = field(default_factory=list)
    """Earlier runs that the controller holds in full, so the box may remove them."""
    key_variables: list[str] = field(default_factory=list)
    """Every profile's `api_key_env`, since a build or another job can print it too."""

    def to_json(self) -> object:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Any) -> Plan:
        fields = {_RENAMED.get(key, key): value for key, value in data.items()}
        fields["target"]["build"].setdefault("gpu_code", False)
        fields["sources"] = [Source(**source) for source in fields["sources"]]
        fields["build"] = Step(**fields["build"])
        for profile in filter(None, (check.get("profile") for check in fields["checks"])):
            profile.setdefault("api_key_env", None)
            profile.setdefault("context", None)
            profile.setdefault("servers", {})
            profile["faults"].setdefault("require", [])
        fields["checks"] = [Step(**check) for check in fields["checks"]]
        return cls(**fields)
