"""Write down everything that a box needs, so that later edits to the configuration cannot reach a run."""

import base64
import getpass
import secrets
import socket
import time
from dataclasses import replace
from typing import cast

from orchestrator.boxes.shipment import sources_of
from orchestrator.config.load import Config
from orchestrator.contract import limits
from orchestrator.contract.comparison import comparable
from orchestrator.contract.files import digest
from orchestrator.contract.plan import BUILD, KnownResult, Plan, Source, Step
from orchestrator.contract.settings import JobSettings, ProfileSettings, TargetSettings
from orchestrator.gating.prepare.planned_step import PlannedStep
from orchestrator.gating.prepare.stored_results import Match
from orchestrator.plan.shell_lines import strict
from orchestrator.plan.step_spec import StepSpec
from orchestrator.schema.settings import Target
from orchestrator.source.stack import submodules
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack


def new_run_id() -> str:
    """The name of a run's folder on its box. Later runs sort after earlier ones."""
    return f"train-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{time.time_ns() % 10**9:09}{secrets.token_hex(2)}"


def sources_for(mirror: Mirror, stack: Stack) -> list[Source]:
    return sources_of(mirror.repo, stack.commit, submodules.gather(mirror, stack.commit, mirror.origin))


def bare_plan(config: Config, name: str, target: Target, purpose: str, sources: list[Source]) -> Plan:
    """A plan with no step but an unkeyed build."""
    settings = cast(TargetSettings, target.model_dump(mode="json", exclude={"checks"}))
    settings["build"]["run"] = strict(target.build.run)
    return Plan(
        purpose=f"{getpass.getuser()} on {socket.gethostname().partition('.')[0]}: {purpose} for {name}",
        project=digest(config.settings.repo)[:8],
        name=name,
        target=settings,
        sources=sources,
        build=Step(BUILD),
        checks=[],
        key_variables=sorted({each.api_key_env for each in config.settings.profiles.values() if each.api_key_env}),
        launch_script=_launch_script(config, target),
    )


def _launch_script(config: Config, target: Target) -> str:
    if not (template := target.launcher_traits.script_template):
        return ""
    from orchestrator.report.templates import plain_template

    return plain_template(config.folder, template).render(options=target.sbatch)


def bare_step(name: str, spec: StepSpec) -> Step:
    """A step with its settings, and no keys or reference."""
    job = None
    if spec.job:
        job = {"name": spec.job_name, **spec.job.model_dump(mode="json", exclude={"expect"})}
        job |= {key: strict(job[key]) for key in spec.job.shell_keys}
    profile = spec.profile.model_dump(mode="json") | {"serve": strict(spec.profile.serve)} if spec.profile else None
    return Step(name, job=cast(JobSettings | None, job), profile=cast(ProfileSettings | None, profile))


def frozen_step(config: Config, name: str, step: PlannedStep, host: str, fast: bool) -> Step:
    spec, reference = step.spec, step.reference.stored
    files = config.job_files[str(spec.job_name)] | spec.job.own_files() if spec.job else {}
    if spec.job and _may_stop_early(step):
        files |= spec.job.files_to_stop_early()
    metrics = reference.result.metrics if reference else {}
    return replace(
        bare_step(name, spec),
        source_key=step.source_key,
        kernel_free_key=step.kernel_free_key,
        known={key: _known(step, match, host) for key, match in step.known.items()},
        files={file: base64.b64encode(content).decode() for file, content in files.items()},
        expect=spec.expect,
        reference_metrics=comparable(metrics, spec.expect, bool(reference and reference.host == host)),
        reference_samples=reference.samples if reference else None,
        reference_identity=reference.result.identity if reference and not reference.imported else None,
        reference_decides=not step.reference.facts.get("only_supports"),
        early=step.is_early,
        standby=step.standby,
        outlast=step.outlast,
        to_outdo=step.to_outdo,
        may_pass_early=fast and bool(reference) and not limits.breaches(metrics, spec.expect),
    )


def _may_stop_early(step: PlannedStep) -> bool:
    reused = step.likely_reused
    if any(match.attempt is reused and not match.fit.doubt for match in step.known.values()):
        return False
    # One with nothing to stop against is marked too, since it will be the next one's reference.
    return bool(step.to_outdo or step.gives_samples or (step.reference.stored and step.reference.stored.samples))


def _known(step: PlannedStep, match: Match, host: str) -> KnownResult:
    attempt = match.attempt
    # Each box of a pool has its own copy of a model, with its own times.
    software = attempt.result.software if attempt.outcome == "failed" else {}
    outside = attempt.result.outside | software if attempt.host == host else {}
    return KnownResult(
        attempt=attempt.id, order=list(attempt.order), fails=step.fails(attempt), doubt=match.fit.doubt, outside=outside
    )
