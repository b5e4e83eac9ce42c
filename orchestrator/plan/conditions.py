"""The conditions of a result: each setting that could change it, under a name that a report can show."""

import hashlib
from collections.abc import Mapping
from typing import Any

from orchestrator.kinds.base import BfclJob, Job
from orchestrator.schema.settings import Profile, Target

Conditions = dict[str, str]

_ONLY_JUDGES_OR_SCHEDULES = {"expect", "timeout", "stall", "typical", "fast", "files", "own_verdict", "cases"}


def of_target(target: Target) -> Conditions:
    facts = target.model_dump(include={"vendor": True, "arch": True, "env": True, "setup": True, "build": {"run"}})
    return _flat("target", facts)


def of_gate(target: Target, job: Job, files: Mapping[str, bytes], profile: Profile | None) -> Conditions:
    job_facts = job.model_dump(exclude=_ONLY_JUDGES_OR_SCHEDULES | {"request_timeout"})
    job_facts["files"] = {name: hashlib.sha256(content).hexdigest()[:16] for name, content in files.items()}
    if isinstance(job, BfclJob):
        from orchestrator.kinds.bfcl import HARNESS

        job_facts["harness"] = HARNESS
    profile_facts = profile.model_dump(include={"model", "env", "serve"}) if profile else {}
    return of_target(target) | _flat("job", job_facts) | _flat("profile", profile_facts)


def checks(job: Job, profile: Profile | None) -> list[Any]:
    """Settings that decide whether a run is valid, but not what it scores: part of its key, and not of its likeness."""
    of_job = job.model_dump(include={"stall", "own_verdict", "request_timeout"})
    return [of_job, profile and [profile.model_dump(include={"faults", "min_kv_tokens"}), profile.timeouts.smoke]]


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    return [
        f"{name} was {theirs.get(name, 'not set')[:80]} and is {ours.get(name, 'not set')[:80]}"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]


def _flat(prefix: str, value: Any) -> Conditions:
    if isinstance(value, dict):
        # In `env`, null is an instruction; elsewhere it is an absent key.
        entries = {k: "unset" if v is None and prefix.endswith(".env") else v for k, v in value.items()}
        return {name: text for key, inner in entries.items() for name, text in _flat(f"{prefix}.{key}", inner).items()}
    return {} if value is None else {prefix: str(value)}
