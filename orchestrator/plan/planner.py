"""Turn a stack and the configuration into steps, each with the key that its result is stored under."""

from dataclasses import asdict, dataclass, field
from typing import Any

from orchestrator.config.load import Config, merged_limits
from orchestrator.contract.files import digest
from orchestrator.errors import UsageError
from orchestrator.kinds.base import AtlasJob, BfclJob, Job
from orchestrator.kinds.bfcl.draw import Draw, size
from orchestrator.plan import conditions
from orchestrator.plan.options import Options
from orchestrator.schema.settings import Artifact, CheckSettings, Profile, Settings, Target
from orchestrator.schema.values import Limits
from orchestrator.schema.yamlfile import nearest
from orchestrator.source.git import Repo, TreeId
from orchestrator.source.reach import Scope, Survey
from orchestrator.source.stack.model import Stack


@dataclass(frozen=True)
class StepSpec:
    """One thing to find out about a target, on any tree: whether it builds (no job), or how it does at a job."""

    target: str
    conditions: conditions.Conditions
    checks: list[Any]
    job_name: str | None = None
    job: Job | None = None
    profile_name: str | None = None
    profile: Profile | None = None
    expect: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def series(self) -> str:
        """Results in one series are like for like."""
        return digest(self.target, self.job_name, self.profile_name, self.conditions)


@dataclass(frozen=True)
class TargetPlan:
    name: str
    target: Target
    required: bool
    missing_sources: list[str]
    build: StepSpec
    gates: list[StepSpec]


def survey_of(settings: Settings, repo: Repo) -> Survey:
    scopes = [Scope(name, t.vendor, t.arch, tuple(t.sources), tuple(t.compat)) for name, t in settings.targets.items()]
    return Survey(repo, scopes, settings.ignore)


def draw_of(settings: dict[str, Any]) -> Draw:
    """From the keys of a `bfcl` job, or the parameters of Atlas's."""
    chosen: dict[str, Any] = {name: float(settings[name]) for name in asdict(Draw()) if name in settings}
    return Draw(**chosen)


def chosen_targets(settings: Settings, names: list[str]) -> list[str]:
    for name in names:
        if name not in settings.targets:
            raise UsageError(f"There is no target `{name}`. {nearest(name, settings.targets)}")
    return [name for name in settings.targets if name in names or not names]


def check_spec(config: Config, name: str, gate: CheckSettings) -> StepSpec:
    target, job = config.settings.targets[name], config.jobs[gate.job]
    profile = config.settings.profiles[gate.profile] if gate.profile else None
    expect = config.expect(gate)
    if isinstance(job, BfclJob):
        expect["samples"] = {"equals": size(draw_of(job.model_dump()))}
    facts = conditions.of_gate(target, job, config.job_files[gate.job], profile)
    return StepSpec(name, facts, conditions.checks(job, profile), gate.job, job, gate.profile, profile, expect)


class Planner:
    def __init__(self, config: Config, repo: Repo) -> None:
        self.config, self.repo = config, repo
        self.survey = survey_of(config.settings, repo)

    def targets(self, stack: Stack, options: Options) -> list[TargetPlan]:
        names = chosen_targets(self.config.settings, options.targets)
        # With no required target in the run, a pass would rest on nothing.
        all_required = not any(self.config.settings.targets[name].required for name in names)
        return [self._target(name, stack, options, all_required) for name in names]

    def source_key(self, subject: StepSpec, tree: TreeId) -> str:
        return digest(subject.series, subject.checks, self.survey.view(tree, subject.target).digest)

    def kernel_free_key(self, subject: StepSpec, tree: TreeId) -> str:
        objects = self.config.settings.targets[subject.target].build.objects
        if not objects or not subject.job:
            return ""
        return digest(
            subject.series, subject.checks, objects, self.survey.view(tree, subject.target).digest_without_kernels
        )

    def findings(self, stack: Stack, target: str) -> list[dict[str, Any]]:
        from orchestrator.source.findings import find

        rules = sorted((self.config.folder / "rules").glob("*.toml"))
        return [asdict(finding) for finding in find(self.survey, stack.base_tree, stack.tree, target, rules)]

    def _target(self, name: str, stack: Stack, options: Options, all_required: bool) -> TargetPlan:
        target = self._with_binaries(self.config.settings.targets[name])
        gates = [] if options.build_only else self._faster(target.gates) if options.fast else target.gates
        subjects = [check_spec(self.config, name, gate) for gate in gates]
        build = StepSpec(
            name, conditions.of_target(target), [target.build.model_dump(include={"artifacts", "objects", "keep"})]
        )
        missing = self.survey.view(stack.tree, name).missing_sources
        return TargetPlan(name, target, target.required or all_required, missing, build, subjects)

    def _faster(self, gates: list[CheckSettings]) -> list[CheckSettings]:
        """Where the fast job is listed too, it runs once, under the limits of both entries; its own win."""
        layers: dict[tuple[str, str | None], list[dict[str, Limits]]] = {}
        for gate in sorted(gates, key=lambda gate: not self.config.jobs[gate.job].fast):
            layers.setdefault((self.config.jobs[gate.job].fast or gate.job, gate.profile), []).append(gate.expect)
        return [
            CheckSettings.model_validate({"job": job, "profile": profile, "expect": merged_limits(expects)})
            for (job, profile), expects in layers.items()
        ]

    def _with_binaries(self, target: Target) -> Target:
        """A binary that a job runs is an artifact, declared or not: it must come from this build."""
        jobs = [self.config.jobs[gate.job] for gate in target.gates]
        declared = {artifact.glob for artifact in target.build.artifacts}
        binaries = sorted({job.binary for job in jobs if isinstance(job, AtlasJob)} - declared)
        artifacts = [*target.build.artifacts, *(Artifact(glob=binary) for binary in binaries)]
        return target.model_copy(update={"build": target.build.model_copy(update={"artifacts": artifacts})})
