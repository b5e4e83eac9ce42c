"""The keys of `targets.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from orchestrator.contract.launchers import NAMED_LAUNCHERS, LauncherTraits, launcher_traits
from orchestrator.contract.vendors import VENDORS
from orchestrator.schema.server import Server
from orchestrator.schema.values import (
    Arch,
    Bytes,
    Command,
    Env,
    Folder,
    Host,
    LauncherName,
    Limits,
    Lowercase,
    Many,
    Name,
    Pattern,
    RepoPath,
    Seconds,
    Section,
    Text,
    UrlPath,
    Variable,
    VendorName,
)

LOCAL = "local"


class Artifact(Section):
    model_config = ConfigDict(json_schema_extra={"type": ["object", "string"]})

    glob: RepoPath
    count: PositiveInt | None = Field(None, description="Exactly this many files must match.")

    @model_validator(mode="before")
    @classmethod
    def _from_glob(cls, value: Any) -> Any:
        return {"glob": value} if isinstance(value, str) else value


class Build(Section):
    run: Command = Field(description="Shell, run in the checkout; a line that fails, fails it.")
    artifacts: Many[Artifact] = Field([], description="Globs that must exist after the build.")
    objects: Many[RepoPath] = Field([], description="Globs of the compiled kernels; identical ones reuse a result.")
    keep: Many[RepoPath] = Field([], description="Folders that survive between builds.")
    gpu_code: bool = Field(False, description="Fail a build that compiles no code for this vendor's GPUs.")
    timeout: Seconds = 7200.0


class CheckSettings(Section):
    job: Name = Field(description="jobs/NAME.yaml beside this file, else the shipped job of that name.")
    profile: Name | None = Field(None, description="The server that the job talks to.")
    expect: dict[str, Limits] = Field({}, description="Limits per metric, merged over the job's own.")


class Needs(Section):
    tools: Many[Text] = Field([], description="Programs that must be on PATH after `setup`.")
    files: Many[Text] = Field([], description="Paths that must exist on the box, such as a checkpoint.")
    disk: Bytes = Field(1e9, description="Free space needed in `workdir` before a build.")
    memory: Bytes = Field(0.0, description="Available memory to wait for before each gate.")
    memory_floor: Bytes = Field(0.0, description="A workload is stopped when available memory falls under this.")


class Gpu(Section):
    probe: bool = Field(True, description="Read and watch the GPU in each gate. False for a CPU target.")
    wait: Seconds = Field(3600.0, description="How long to wait for a busy GPU, or for memory.")
    allow: Many[Pattern] = Field([], description="Names of processes that may share the GPU.")


class Target(Section):
    host: Annotated[Many[Host], Field(min_length=1, description="An ssh alias, `local`, or a list of like boxes.")]
    vendor: Annotated[VendorName, Lowercase]
    arch: Arch = Field(description="Such as sm_121 or gfx1151.")
    required: bool = Field(True, description="An optional target is reported and never blocks.")
    workdir: Command = Field("~/.train", description="Holds everything that train keeps on the box.")
    lock: Command = Field("/run/lock/train.lock", description="One for the whole box, whoever logs in.")
    python: Command = Field("python3", description="Python 3.10 or newer on the box.")
    env: Env = Field({}, description="Literal values; null unsets.")
    setup: Command | None = Field(None, description="Shell, run before each command.")
    identify: Command | None = Field(None, description="Its output is part of a result's conditions.")
    sources: Many[Folder] = Field([], description="This target's kernel tree.")
    compat: Many[Folder] = Field([], description="Folders of the project's own HIP compatibility headers.")
    needs: Needs = Field(default_factory=Needs)
    gpu: Gpu = Field(default_factory=Gpu)
    wrap: Command | None = Field(None, description="A queue's command; the runner is appended as its arguments.")
    launcher: Annotated[LauncherName, Lowercase] = "direct"
    sbatch: Many[Text] = Field([], description="Options for sbatch, such as --gres=gpu:1.")
    build: Build
    checks: Many[CheckSettings] = Field([], alias="gates", description="With none, the target is only built.")

    @property
    def launcher_traits(self) -> LauncherTraits:
        return launcher_traits(self.launcher, self.wrap)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.arch.startswith(VENDORS[self.vendor].arch_prefix):
            raise ValueError(f"{self.arch} is not an architecture of {self.vendor}. Correct `vendor` or `arch`.")
        if len(set(self.host)) < len(self.host):
            raise ValueError("`host` names a box twice. Keep one.")
        if NAMED_LAUNCHERS[self.launcher].queues and self.wrap:
            raise ValueError(f"`wrap` and `launcher: {self.launcher}` both name a queue. Keep one.")
        if any("\n" in option or not option.startswith("-") for option in self.sbatch):
            raise ValueError("Each `sbatch` entry is one option, such as --partition=gpu.")
        return self


class Faults(Section):
    count: Many[Pattern] = Field([], description="More patterns that are faults in the server's log.")
    allow: Many[Pattern] = Field([], description="Lines that match are never faults.")
    require: Many[Pattern] = Field([], description="Each must match a line that is logged by the first reply.")


class Timeouts(Section):
    ready: Seconds = 3600.0
    smoke: Seconds = 900.0
    stop: Seconds = 180.0


class Profile(Section):
    model: Command = Field(description="Given to commands as $TRAIN_MODEL.")
    serve: Command = Field(description="Shell that serves on 127.0.0.1:$TRAIN_PORT, in the foreground.")
    env: Env = {}
    ready: UrlPath = "/v1/models"
    context: Annotated[int, Field(ge=512)] | None = Field(
        None, description="The longest request, in tokens. Default: what the server reports, else 4,096."
    )
    api_key_env: Variable | None = Field(None, description="The variable on the box that holds the server's key.")
    identify: Command | None = Field(None, description="Prints, say, the checkpoint's revision.")
    stop: Command | None = Field(None, description="Stops a server that is not train's child, such as a container.")
    min_kv_tokens: NonNegativeInt = Field(0, description="Refuse a server that logs a smaller KV pool.")
    faults: Faults = Field(default_factory=Faults)
    servers: dict[Name, Server] = Field({}, description="For this profile alone, in place of servers/NAME.yaml.")
    timeouts: Timeouts = Field(default_factory=Timeouts)


class Cron(Section):
    stacks: Many[Text] = Field([], description="Gated whenever their content changes.")
    label: Text | None = Field(None, description="Open PRs with this label form the candidate stack.")
    authors: Many[Text] = Field([], description="People whose forks, and bots whose PRs, may run unattended.")
    check_prs: bool = Field(False, description="Give every trusted open PR a build-only check.")
    screen_prs: bool = Field(False, description="Give every trusted open PR its builds and the jobs of kind `screen`.")
    post: bool = Field(False, description="Post comments and statuses.")
    tries: PositiveInt = Field(3, description="How often the same content is gated while it stays incomplete.")
    schedule: Text = "*/10 * * * *"

    @property
    def looks_at_prs(self) -> bool:
        return bool(self.label or self.check_prs or self.screen_prs)


class ForgeSection(Section):
    kind: Annotated[Literal["github", "gitea"], Lowercase] | None = None
    api: Text | None = None
    repository: Text | None = Field(None, description="owner/name")


class Settings(Section):
    repo: Command = Field(description="Any git URL or path; PRs are refs/pull/N/head.")
    base: Command = "main"
    ignore: Many[Text] = Field([], description="Gitignore-style paths that cannot change a result.")
    state: Command = Field(".train", description="Holds the database, the mirror and every run's files.")
    ssh_config: Command | None = Field(None, description="Default: your own ssh configuration.")
    retries: NonNegativeInt = Field(2, description="How often a step starts again after trouble with its box.")
    reconnect: Seconds = Field(1800.0, description="How long to wait for a box that went silent mid-run.")
    keep_logs: Bytes = Field(5e9, description="The logs of the oldest gates are removed past this size.")
    on_verdict: Command | None = Field(None, description="Shell, run on the controller with the JSON on stdin.")
    targets: Annotated[dict[Name, Target], Field(min_length=1)]
    profiles: dict[Name, Profile] = {}
    cron: Cron = Field(default_factory=Cron)
    forge: ForgeSection = Field(default_factory=ForgeSection)

    def to_json(self) -> object:
        return self.model_dump(mode="json", by_alias=True)

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls.model_validate(data)
