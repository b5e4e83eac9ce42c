"""Write down everything that a box needs, so that later edits to the configuration cannot reach a run."""

import base64
import getpass
import secrets
import socket
import time
from dataclasses import asdict
from typing import Any

from orchestrator.boxes.shipment import sources_of
from orchestrator.config.load import Config
from orchestrator.contract import limits
from orchestrator.contract.files import digest
from orchestrator.contract.plan import BFCL_BUNDLE, Plan, Source, Step
from orchestrator.gating.prepare.planned_step import PlannedStep
from orchestrator.kinds.base import BfclJob
from orchestrator.plan.planner import StepSpec, draw_of
from orchestrator.report.templates import plain_template
from orchestrator.schema.settings import Target
from orchestrator.source.stack import submodules
from orchestrator.source.stack.mirror import Mirror
from orchestrator.source.stack.model import Stack


def new_run_id() -> str:
    """Sorts by time."""
    return f"train-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{time.time_ns() % 10**9:09}{secrets.token_hex(2)}"


def sources_for(mirror: Mirror, stack: Stack) -> list[Source]:
    return sources_of(mirror.repo, stack.commit, submodules.gather(mirror, stack.commit, mirror.origin))


def frozen_plan(
    config: Config, name: str, target: Target, purpose: str, sources: list[Source], **rest: Any
) -> dict[str, Any]:
    script = (
        plain_template(config.folder, "sbatch.j2").render(options=target.sbatch) if target.launcher == "slurm" else ""
    )
    plan = Plan(
        purpose=f"{getpass.getuser()} on {socket.gethostname().partition('.')[0]}: {purpose} for {name}",
        project=digest(config.settings.repo)[:8],
        name=name,
        target=target.model_dump(mode="json", exclude={"gates"}),
        sources=sources,
        sbatch_script=script,
        **rest,
    )
    return asdict(plan)


def described_job(subject: StepSpec) -> dict[str, Any]:
    job = {"name": subject.job_name, **subject.job.model_dump(mode="json", exclude={"expect"})} if subject.job else {}
    return {"job": job, "profile": subject.profile and subject.profile.model_dump(mode="json")}


def frozen_step(config: Config, name: str, task: PlannedStep, host: str, fast: bool) -> Step:
    subject, reference = task.subject, task.reference.stored
    files = dict(config.job_files.get(subject.job_name or "", {}))
    if paired := isinstance(subject.job, BfclJob):
        from orchestrator.kinds.bfcl import bundle

        files[BFCL_BUNDLE] = bundle(draw_of(subject.job.model_dump()))
    metrics = reference.result.metrics if reference else {}
    return Step(
        name=name,
        source_key=task.source_key,
        kernel_free_key=task.kernel_free_key,
        known={
            key: {"attempt": attempt.id, "order": attempt.order, "fails": task.fails(attempt)}
            for key, attempt in task.known.items()
        },
        files={file: base64.b64encode(content).decode() for file, content in files.items()},
        expect=subject.expect,
        reference_metrics=limits.comparable(metrics, subject.expect, bool(reference and reference.host == host)),
        reference_samples=reference.samples if paired and reference else None,
        may_pass_early=fast and bool(reference) and not limits.breaches(metrics, subject.expect),
        **described_job(subject),
    )
