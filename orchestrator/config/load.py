"""Load `targets.yaml` with the jobs that it names, and check that the parts fit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from orchestrator.contract.limits import Expect, MetricLimits
from orchestrator.contract.secrets import SHORTEST_API_KEY
from orchestrator.errors import UsageError
from orchestrator.kinds import KINDS
from orchestrator.kinds.base import Job
from orchestrator.resources import SHIPPED
from orchestrator.schema.server import Server
from orchestrator.schema.settings import LOCAL, CheckSettings, Profile, Settings, Target
from orchestrator.schema.values import NAME, Limits
from orchestrator.schema.yamlfile import Place, YamlFile, nearest

MAX_JOB_FILES_BYTES = 16_000_000
_KEY_IN_THE_OPEN = "This key would be stored with the evidence. Keep it in a file on the box, read by `setup`."


@dataclass(frozen=True)
class Config:
    path: Path
    settings: Settings
    jobs: dict[str, Job]
    job_files: dict[str, dict[str, bytes]]

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def state(self) -> Path:
        return Path(self.settings.state)

    def expect(self, check: CheckSettings) -> Expect:
        """The check's limits over its job's. A null removes the job's limit."""
        job = self.jobs[check.job]
        defaults = {metric: Limits.model_validate(own) for metric, own in job.default_limits().items()}
        merged = merged_limits([defaults, job.expect, check.expect])
        chosen = {metric: cast(MetricLimits, limits.model_dump(exclude_none=True)) for metric, limits in merged.items()}
        return {**chosen, **job.implied_limits()}


def merged_limits(layers: Iterable[Mapping[str, Limits]]) -> dict[str, Limits]:
    """Later layers win, limit by limit. Nulls are kept."""
    merged: dict[str, Limits] = {}
    for layer in layers:
        for metric, limits in layer.items():
            earlier = merged.get(metric, limits)
            merged[metric] = earlier.model_copy(update=limits.model_dump(exclude_unset=True))
    return merged


def is_local_path(repo: str) -> bool:
    return not re.match(r"[^/]+:", repo)


def load(path: Path) -> Config:
    file = YamlFile(path)
    config = Config(path, file.parse(Settings), {}, {})
    targets = {name: _checked(config, file, name, target) for name, target in config.settings.targets.items()}
    settings = config.settings
    resolved = {
        "targets": targets,
        "profiles": _profiles(config, file),
        "state": _beside(path, settings.state),
        "repo": _beside(path, settings.repo) if is_local_path(settings.repo) else settings.repo,
        "ssh_config": settings.ssh_config and _beside(path, settings.ssh_config),
    }
    if settings.ssh_config and not Path(_beside(path, settings.ssh_config)).is_file():
        raise file.error(("ssh_config",), "No such file. Correct the path, or remove the key to use your own.")
    if re.match(r"https?://[^/]{30,}@", settings.repo):
        raise file.error(("repo",), "This URL holds a token. Remove it, and let a git credential helper supply it.")
    if settings.cron.screen_prs and not screening_jobs(config):
        fix = "Add `{job: screen, profile: NAME}` to a target's `gates`, or remove this key."
        raise file.error(("cron", "screen_prs"), f"No target lists a job of kind `screen`. {fix}")
    return Config(path, settings.model_copy(update=resolved), config.jobs, config.job_files)


def screening_jobs(config: Config) -> list[str]:
    listed = {check.job for target in config.settings.targets.values() for check in target.checks}
    return sorted(name for name in listed if config.jobs[name].screens)


def _beside(config_path: Path, path: str) -> str:
    return str((config_path.parent / Path(path).expanduser()).resolve())


def _profiles(config: Config, file: YamlFile) -> dict[str, Profile]:
    """Each with the project's `servers/`, so that those are stored and keyed as the profile is."""
    settings = config.settings
    holders = {("targets", name): target.env for name, target in settings.targets.items()}
    holders |= {("profiles", name): profile.env for name, profile in settings.profiles.items()}
    for variable in filter(None, (profile.api_key_env for profile in settings.profiles.values())):
        for place, env in holders.items():
            if len(env.get(variable) or "") >= SHORTEST_API_KEY:
                raise file.error((*place, "env", variable), _KEY_IN_THE_OPEN)
        written_out = rf"\b{re.escape(variable)}=['\"]?[\w+/=.-]{{{SHORTEST_API_KEY}}}"
        for name, target in settings.targets.items():
            if re.search(written_out, target.setup or ""):
                raise file.error(("targets", name, "setup"), _KEY_IN_THE_OPEN)
    servers = {}
    for path in sorted((config.folder / "servers").glob("*.yaml")):
        if not re.fullmatch(NAME, path.stem):
            raise UsageError(f"{path}: this name will not do. Use letters, digits, `.`, `_` and `-`.")
        servers[path.stem] = YamlFile(path).parse(Server)
    return {
        name: profile.model_copy(update={"servers": servers | profile.servers})
        for name, profile in settings.profiles.items()
    }


def _checked(config: Config, file: YamlFile, name: str, target: Target) -> Target:
    seen = set()
    unset: list[str] = []
    for index, check in enumerate(target.checks):
        place: Place = ("targets", name, "gates", index)
        job = _load_job(config, check.job, file, (*place, "job"))
        profiles = config.settings.profiles
        if check.profile and check.profile not in profiles:
            raise file.error((*place, "profile"), f"No such profile. {nearest(check.profile, profiles)}")
        if not check.profile and job.needs_server:
            raise file.error(place, f"{check.job} needs a server. Add `profile: NAME`.")
        _check_metrics(job, check.expect, file, (*place, "expect"))
        if (check.job, check.profile) in seen:
            raise file.error(place, "This job and profile are listed twice. Keep one.")
        seen.add((check.job, check.profile))
        for variable, reason in job.refused_variables().items():
            if target.env.get(variable):
                raise file.error(("targets", name, "env", variable), f"{reason} Set it to null.")
        unset += job.variables_to_unset()
    changes: dict[str, object] = {"env": dict.fromkeys(unset) | target.env}
    if target.host == [LOCAL]:
        changes |= {"workdir": _beside(config.path, target.workdir), "lock": _beside(config.path, target.lock)}
    return target.model_copy(update=changes)


def _load_job(config: Config, name: str, referrer: YamlFile, place: Place) -> Job:
    if name in config.jobs:
        return config.jobs[name]
    available = {path.stem: path for root in (SHIPPED, config.folder) for path in (root / "jobs").glob("*.yaml")}
    if name not in available:
        raise referrer.error(
            place, f"There is no such job; a job NAME is a file jobs/NAME.yaml. {nearest(name, available)}"
        )
    file = YamlFile(available[name])
    kind = str(file.data.get("kind") or "").lower()
    if kind not in KINDS:
        raise file.error(("kind",), f"A job needs a known `kind`. {nearest(kind, KINDS)}")
    job: Job = file.parse(KINDS[kind])
    _check_metrics(job, job.expect, file, ("expect",))
    config.jobs[name] = job
    config.job_files[name] = _read_files(file, job.user_files())
    if job.fast:
        _load_job(config, job.fast, file, ("fast",))
    return job


def _check_metrics(job: Job, expect: Mapping[str, object], file: YamlFile, place: Place) -> None:
    """Refuse a misspelt metric now; it would fail as missing, hours later."""
    for metric in expect:
        if given := job.metrics_instead_of(metric):
            raise file.error((*place, metric), f"This job gives no such metric. {nearest(metric, given)}")


def _read_files(file: YamlFile, names: list[str]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for index, name in enumerate(names):
        path = file.path.parent / name
        if not path.is_file():
            raise file.error(("files", index), f"There is no file {path}. Paths are relative to the job's file.")
        if path.name in files:
            raise file.error(("files", index), f"Two files are called {path.name}. Rename one.")
        if path.stat().st_size + sum(map(len, files.values())) > MAX_JOB_FILES_BYTES:
            raise file.error(("files", index), "A job carries at most 16 MB. Keep large data on the box.")
        files[path.name] = path.read_bytes()
    return files
