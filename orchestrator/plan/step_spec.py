"""A step of a gate, apart from any tree."""

from dataclasses import dataclass, field

from orchestrator.config.load import Config
from orchestrator.contract.files import digest
from orchestrator.contract.limits import Expect
from orchestrator.contract.plan import BUILD
from orchestrator.kinds.base import Job, Rules
from orchestrator.plan import conditions
from orchestrator.schema.settings import CheckSettings, Profile, Target


@dataclass(frozen=True)
class StepSpec:
    """One thing to find out about a target: whether it builds (no job), or how it does at a check."""

    target: str
    conditions: conditions.Conditions
    validity: list[object]
    job_name: str | None = None
    job: Job | None = None
    profile_name: str | None = None
    profile: Profile | None = None
    expect: Expect = field(default_factory=dict)

    @property
    def series(self) -> str:
        """Results in one series are like for like."""
        return digest(self.target, self.job_name, self.profile_name, self.conditions)

    @property
    def step_name(self) -> str:
        """Its name in a run's plan and folder."""
        if not self.job_name:
            return BUILD
        return f"gate.{self.job_name}@{self.profile_name}" if self.profile_name else f"gate.{self.job_name}"

    @property
    def keeps_tests(self) -> bool:
        return self.rules.get("keeps_tests", False)

    @property
    def rules(self) -> Rules:
        if not self.job:
            return Rules()
        return self.job.rules() | Rules(expect=self.expect, model=self.profile.model if self.profile else None)


def build_spec(name: str, target: Target) -> StepSpec:
    declared = target.build.model_dump(include={"artifacts", "objects", "keep"})
    if target.build.gpu_code:
        declared["gpu_code"] = True
    return StepSpec(name, conditions.of_target(target), [declared, *conditions.made_stricter([target.build.run])])


def check_spec(config: Config, name: str, check: CheckSettings) -> StepSpec:
    return stored_check_spec(config, name, check.job, check.profile, config.expect(check))


def stored_check_spec(config: Config, name: str, job_name: str, profile_name: str | None, expect: Expect) -> StepSpec:
    """A check whose limits are merged already."""
    target, job = config.settings.targets[name], config.jobs[job_name]
    profile = config.settings.profiles[profile_name] if profile_name else None
    return StepSpec(
        target=name,
        conditions=conditions.of_check(target, job, config.job_files[job_name], profile),
        validity=conditions.validity(job, profile),
        job_name=job_name,
        job=job,
        profile_name=profile_name,
        profile=profile,
        expect=expect,
    )
