"""The conditions of a result: each setting that could change it, under a name that a report can show."""

import hashlib
from collections.abc import Mapping

from orchestrator.kinds.base import Job
from orchestrator.plan.shell_lines import strict
from orchestrator.schema.settings import Profile, Target

Conditions = dict[str, str]


def of_target(target: Target) -> Conditions:
    facts = target.model_dump(include={"vendor": True, "arch": True, "env": True, "setup": True, "build": {"run"}})
    return _flat("target", facts)


def of_check(target: Target, job: Job, files: Mapping[str, bytes], profile: Profile | None) -> Conditions:
    job_facts = job.conditions()
    job_facts["files"] = {name: hashlib.sha256(content).hexdigest()[:16] for name, content in files.items()}
    profile_keys = {"model", "env", "serve"} | ({"context"} if job.uses_context else set())
    profile_facts = profile.model_dump(include=profile_keys) if profile else {}
    return of_target(target) | _flat("job", job_facts) | _flat("profile", profile_facts)


def validity(job: Job, profile: Profile | None) -> list[object]:
    """The settings that decide whether a run is valid, but not what it scores. They are in its key, not its series."""
    of_job = job.model_dump(include=job.keys_that_decide_validity)
    of_profile = profile and [_checks_of(profile), profile.timeouts.smoke]
    scripts = [*job.model_dump(include=job.shell_keys).values(), *([profile.serve] if profile else [])]
    return [of_job, of_profile, *made_stricter(scripts)]


def _checks_of(profile: Profile) -> dict[str, object]:
    checks = profile.model_dump(include={"faults", "min_kv_tokens"})
    # Stored keys were made without these two.
    if profile.servers:
        checks["servers"] = {name: server.model_dump(exclude_defaults=True) for name, server in profile.servers.items()}
    if not profile.faults.require:
        del checks["faults"]["require"]
    return checks


def made_stricter(scripts: list[str]) -> list[str]:
    """Those that run otherwise than they are written, as they run."""
    return [strict(script) for script in scripts if strict(script) != script]


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    return [
        f"{name} was {theirs.get(name, 'not set')[:80]} and is {ours.get(name, 'not set')[:80]}"
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
    ]


def _flat(prefix: str, value: object) -> Conditions:
    if isinstance(value, dict):
        # In `env`, null is an instruction; elsewhere it is an absent key.
        entries = {k: "unset" if v is None and prefix.endswith(".env") else v for k, v in value.items()}
        return {name: text for key, inner in entries.items() for name, text in _flat(f"{prefix}.{key}", inner).items()}
    return {} if value is None else {prefix: str(value)}
