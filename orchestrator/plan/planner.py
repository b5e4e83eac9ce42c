"""Turn a stack and the configuration into steps, each with the key that its result is stored under."""

from dataclasses import dataclass

from orchestrator.config.load import Config, merged_limits
from orchestrator.contract.files import digest
from orchestrator.errors import UsageError
from orchestrator.kinds.base import Job
from orchestrator.plan.options import Options
from orchestrator.plan.step_spec import StepSpec, build_spec, check_spec
from orchestrator.schema.settings import Artifact, CheckSettings, Settings, Target
from orchestrator.schema.values import Limits
from orchestrator.schema.yamlfile import nearest
from orchestrator.source.git import Repo, TreeId
from orchestrator.source.reach import Scope, Survey
from orchestrator.source.stack.model import Stack


@dataclass(frozen=True)
class TargetPlan:
    name: str
    target: Target
    required: bool
    missing_sources: list[str]
    build: StepSpec
    checks: list[StepSpec]
    replaced: list[StepSpec]
    """Those in whose place `--fast` runs another job."""


def survey_of(settings: Settings, repo: Repo) -> Survey:
    scopes = [Scope(name, t.vendor, t.arch, tuple(t.sources), tuple(t.compat)) for name, t in settings.targets.items()]
    return Survey(repo, scopes, settings.ignore)


def chosen_targets(settings: Settings, names: list[str]) -> list[str]:
    for name in names:
        if name not in settings.targets:
            raise UsageError(f"There is no target `{name}`. {nearest(name, settings.targets)}")
    return [name for name in settings.targets if name in names or not names]


def check_jobs(settings: Settings, options: Options) -> None:
    targets = chosen_targets(settings, options.targets)
    if options.jobs and options.build_only:
        raise UsageError("--build-only runs no job, and --job names one. Leave one of them out.")
    listed = sorted({check.job for name in targets for check in settings.targets[name].checks})
    for job in options.jobs:
        if job not in listed:
            place = f"the `gates` of {', '.join(targets)}" if options.targets else "any target's `gates`"
            raise UsageError(f"There is no job `{job}` in {place}. {nearest(job, listed)}")


class Planner:
    def __init__(self, config: Config, repo: Repo) -> None:
        self.config, self.repo = config, repo
        self.survey = survey_of(config.settings, repo)

    def targets(self, stack: Stack, options: Options) -> list[TargetPlan]:
        names = chosen_targets(self.config.settings, options.targets)
        # With no required target in the run, a pass would rest on nothing.
        all_required = not any(self.config.settings.targets[name].required for name in names)
        return [self._target(name, stack, options, all_required) for name in names]

    def source_key(self, spec: StepSpec, tree: TreeId) -> str:
        return digest(spec.series, spec.validity, self.survey.view(tree, spec.target).digest)

    def kernel_free_key(self, spec: StepSpec, tree: TreeId) -> str:
        objects = self.config.settings.targets[spec.target].build.objects
        if not objects or not spec.job:
            return ""
        return digest(spec.series, spec.validity, objects, self.survey.view(tree, spec.target).digest_without_kernels)

    def _target(self, name: str, stack: Stack, options: Options, all_required: bool) -> TargetPlan:
        target = self.target(name)
        checks = [] if options.build_only else target.checks
        if options.jobs:
            checks = [check for check in checks if check.job in options.jobs]
        required = target.required or all_required or self._has_a_job_that_no_required_target_has(target, options)
        replaced = [
            check_spec(self.config, name, check)
            for check in checks
            if options.fast and self.config.jobs[check.job].fast
        ]
        if options.fast:
            checks = self._faster(checks)
        specs = [check_spec(self.config, name, check) for check in checks]
        missing = self.survey.view(stack.tree, name).missing_sources
        return TargetPlan(name, target, required, missing, build_spec(name, target), specs, replaced)

    def _has_a_job_that_no_required_target_has(self, target: Target, options: Options) -> bool:
        """Otherwise the run could pass while the job that it was asked for fails."""
        settings = self.config.settings
        chosen = [settings.targets[name] for name in chosen_targets(settings, options.targets)]
        covered = {check.job for other in chosen if other.required for check in other.checks}
        return any(check.job in options.jobs and check.job not in covered for check in target.checks)

    def _faster(self, checks: list[CheckSettings]) -> list[CheckSettings]:
        """Put each job's `fast` job in its place, under the limits of both. One that is listed too runs once."""
        places = [(self.config.jobs[check.job].fast or check.job, check.profile) for check in checks]
        layers: dict[tuple[str, str | None], list[dict[str, Limits]]] = {place: [] for place in places}
        for check in sorted(checks, key=lambda check: not self.config.jobs[check.job].fast):
            job = self.config.jobs[check.job]
            own = layers[job.fast or check.job, check.profile]
            if job.fast:
                faster = self.config.jobs[job.fast]
                own += [_carried_over(job.expect, job, faster), faster.expect, _carried_over(check.expect, job, faster)]
            else:
                own.append(check.expect)
        return [
            CheckSettings(job=job, profile=profile, expect=merged_limits(expects))
            for (job, profile), expects in layers.items()
        ]

    def target(self, name: str) -> Target:
        """Its settings, with the artifacts that its jobs need."""
        target = self.config.settings.targets[name]
        required = {path for check in target.checks for path in self.config.jobs[check.job].required_artifacts()}
        declared = {artifact.glob for artifact in target.build.artifacts}
        artifacts = [*target.build.artifacts, *(Artifact(glob=path) for path in sorted(required - declared))]
        return target.model_copy(update={"build": target.build.model_copy(update={"artifacts": artifacts})})


def _carried_over(expect: dict[str, Limits], job: Job, faster: Job) -> dict[str, Limits]:
    """A faster job may ask fewer samples or give other metrics. A floor of its own is on its own scale."""

    def has_another_scale(metric: str) -> bool:
        floors = {each.expect[metric].min if metric in each.expect else None for each in (job, faster)}
        return len(floors - {None}) > 1 and _count_of(job) != _count_of(faster)

    return {
        metric: limits
        for metric, limits in expect.items()
        if limits.equals is None and not faster.metrics_instead_of(metric) and not has_another_scale(metric)
    }


def _count_of(job: Job) -> list[float | None]:
    return [limits.equals for limits in job.expect.values() if limits.equals is not None]
