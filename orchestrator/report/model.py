"""A gate as `--json` prints it, and as the comment's template gets it. `train schema report` publishes this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.contract.result import EarlyStop, ReusedBy
from orchestrator.evidence.columns import Blame, Drift, Origin, Role, Status, StoredFinding, TracedError, Word

Number = int | float
Flipped = dict[str, dict[Literal["lost", "gained"], list[str]]]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class PrReport(Part):
    number: int | None
    branch: str | None
    label: str
    head: str
    pinned: bool
    subject: str
    state: Literal["merged", "already-in", "conflict"]
    note: str
    conflicts: list[str]


class StackReport(Part):
    spec: str
    base_name: str
    base: str
    commit: str | None = Field(description="Null on a conflict, like `tree`.")
    tree: str | None
    prs: list[PrReport]


class HardwareReport(Part):
    name: str | None = None
    arch: str | None = None
    driver: str | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    utilization: int | None = None
    temperature_c: Number | None = None
    throttled: bool | None = None
    throttle_us: int | None = None
    tool: str = ""


class ProgressReport(Part):
    host: str
    role: Role
    text: str
    phase: str
    step: str | None = None
    time: Number | None = None
    done: int | None = None
    total: int | None = None
    elapsed: Number | None = None


class AttemptReport(Part):
    attempt: int
    gate: int | None
    spec: str
    created: Number


class ReuseReport(AttemptReport):
    by: ReusedBy
    why: str


class OtherAttemptReport(AttemptReport):
    status: Status
    reason: str
    score: str


class ReferenceReport(AttemptReport):
    how: str | None
    imported: bool
    host: str
    metrics: dict[str, Number]
    subsets: dict[str, Number]
    score: str
    delta: dict[str, Number]
    delta_text: str


class SpeedReport(Part):
    metric: str
    value: Number
    control: Number
    ratio: Number | None = Field(description="The stack's mean over the control's.")
    interval: tuple[Number, Number] | None = Field(description="95%. Null with one start of each.")
    starts: int = Field(description="Of each side.")
    answer: Literal["same", "slower", "noisy"] | None = Field(description="Null with one start of each.")


class StepReport(Part):
    status: Status
    reason: str
    blame: Blame | None
    notes: list[str]
    excerpt: str
    host: str | None
    attempt: int | None
    reused: bool
    reused_from: ReuseReport | None
    not_reused: str | None = Field(description="The files or conditions that ruled out an earlier result.")
    seconds: Number | None
    uptime: Number | None
    identity: dict[str, str]
    artifacts: dict[str, str] = Field(description="Path to SHA-256.")
    binaries: list[str]
    files: str | None = Field(description="Its logs and output, under the state folder.")
    other_attempts: list[OtherAttemptReport]


class BuildReport(StepReport):
    diagnostics: list[TracedError]


class DifferenceReport(Part):
    request: str
    asked: str = Field(description="The end of the request's last message.")
    what: str
    before: str | None = Field(description="The control's reply around the place; null if the two read the same.")
    after: str | None


class ScreenReport(Part):
    repeats: bool = Field(description="Whether both servers gave the same text for the same request.")
    differing: list[str]
    harmed: list[str] = Field(description="The requests whose replies fail the screen.")
    first_difference: DifferenceReport | None


class CheckReport(StepReport):
    job: str
    label: str
    profile: str | None
    model: str | None
    order: int
    expect: dict[str, dict[str, bool | Number | str]]
    metrics: dict[str, Number]
    score: str
    n: int | None
    stopped: EarlyStop | None
    subsets: dict[str, Number]
    faults: dict[str, int]
    failed_tests: list[str]
    dropped_tests: list[str] = Field(description="Those that the reference ran, and this did not.")
    unjudged: list[str] = Field(description="The metrics whose relative limits had no control.")
    cases: dict[str, str]
    run_id: str | None
    reference: ReferenceReport | None
    withheld: str | None = Field(description="Why there is no delta.")
    flipped: Flipped | None = Field(description="By subset, the samples that turned wrong and right.")
    identical: bool | None = Field(
        description="Whether a screen's outputs are the control's. Null with no control, or if they do not repeat."
    )
    screen: ScreenReport | None = Field(description="A screen's replies against the control's.")
    drift: list[Drift]
    speeds: list[SpeedReport]


class TargetReport(Part):
    name: str
    required: bool
    vendor: str
    arch: str
    host: str
    status: Status
    reason: str
    applies: bool = Field(description="False when the target was skipped for this tree.")
    findings: list[StoredFinding]
    hardware: HardwareReport | None
    progress: list[ProgressReport]
    build: BuildReport
    gates: list[CheckReport]


class SharedFinding(StoredFinding):
    targets: list[str]


class FastReport(Part):
    """What a pass under `--fast` shows of one target."""

    target: str
    ruled_out: list[str]
    not_ruled_out: list[str]


class OtherGate(Part):
    id: int
    spec: str
    state: Word | Literal["running"] | None


class Report(Part):
    id: int
    verdict: Word
    reason: str
    blame: Blame | None = Field(description="Whose fault it is that the gate did not pass, where a control shows that.")
    withdrawn: str | None = Field(description="Why a pass that was posted no longer speaks for what would land.")
    narrowed: list[str]
    running: bool = Field(description="Whether a box may have more to tell.")
    lost: bool
    origin: Origin
    created: Number
    finished: Number | None
    stack: StackReport
    heads_hold: bool = Field(description="Whether the PRs' heads were checked at the end, and had not moved.")
    notes: list[str]
    targets: list[TargetReport]
    fast: list[FastReport]
    findings: list[SharedFinding]
    repeat: str = Field(description="The command that gates these same commits.")
    others: list[OtherGate] = Field([], description="Recent and open gates; only `status` and `cancel` list them.")
