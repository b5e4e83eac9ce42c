"""Load `targets.yaml` with the jobs that it names, and check that the parts fit."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from orchestrator.kinds.base import KINDS, AtlasJob, BfclJob, CommandJob, Job, ParityJob
from orchestrator.resources import SHIPPED
from orchestrator.schema.settings import LOCAL, CheckSettings, Settings, Target
from orchestrator.schema.values import Limits
from orchestrator.schema.yamlfile import Place, YamlFile, nearest

MAX_JOB_FILES_BYTES = 16_000_000
_BFCL_METRICS = ("overall_accuracy", "normalized_single_turn_score", "samples")
# Each of these gives an Atlas build that is green without being the real one.
_ATLAS_SHORTCUTS = ("ATLAS_SKIP_BUILD", "SKIP_ATLAS_BUILD", "ATLAS_KERNEL_NO_STRICT", "ATLAS_EXTRA_NVCC_FLAGS")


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

    def expect(self, gate: CheckSettings) -> dict[str, dict[str, Any]]:
        """The gate's limits over its job's. A null removes the job's limit."""
        merged = merged_limits([self.jobs[gate.job].expect, gate.expect])
        return {metric: {k: v for k, v in limits.items() if v is not None} for metric, limits in merged.items()}


def merged_limits(layers: Iterable[Mapping[str, Limits]]) -> dict[str, dict[str, Any]]:
    """Later layers win, limit by limit. Nulls are kept."""
    merged: dict[str, dict[str, Any]] = {}
    for layer in layers:
        for metric, limits in layer.items():
            merged[metric] = merged.get(metric, {}) | limits.model_dump(exclude_unset=True)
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
        "state": _beside(path, settings.state),
        "repo": _beside(path, settings.repo) if is_local_path(settings.repo) else settings.repo,
        "ssh_config": settings.ssh_config and _beside(path, settings.ssh_config),
    }
    if settings.ssh_config and not Path(_beside(path, settings.ssh_config)).is_file():
        raise file.error(("ssh_config",), "No such file. Correct the path, or remove the key to use your own.")
    if re.match(r"https?://[^/]{30,}@", settings.repo):
        raise file.error(("repo",), "This URL holds a token. Remove it, and let a git credential helper supply it.")
    return Config(path, settings.model_copy(update=resolved), config.jobs, config.job_files)


def _beside(config_path: Path, path: str) -> str:
    return str((config_path.parent / Path(path).expanduser()).resolve())


def _checked(config: Config, file: YamlFile, name: str, target: Target) -> Target:
    seen = set()
    for index, gate in enumerate(target.gates):
        place: Place = ("targets", name, "gates", index)
        job = _load_job(config, gate.job, file, (*place, "job"))
        if gate.profile and gate.profile not in config.settings.profiles:
            raise file.error((*place, "profile"), f"No such profile. {nearest(gate.profile, config.settings.profiles)}")
        if not gate.profile and isinstance(job, AtlasJob | BfclJob):
            raise file.error(place, f"{gate.job} needs a server. Add `profile: NAME`.")
        _check_metrics(job, gate.expect, file, (*place, "expect"))
        if (gate.job, gate.profile) in seen:
            raise file.error(place, "This job and profile are listed twice. Keep one.")
        seen.add((gate.job, gate.profile))
    changes: dict[str, Any] = {}
    if any(isinstance(config.jobs[gate.job], AtlasJob) for gate in target.gates):
        for variable in _ATLAS_SHORTCUTS[:2]:
            if target.env.get(variable):
                raise file.error(
                    ("targets", name, "env", variable), "This builds Atlas with no kernels. Set it to null."
                )
        changes["env"] = dict.fromkeys(_ATLAS_SHORTCUTS) | target.env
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
    config.job_files[name] = _read_files(file, job.files) if isinstance(job, CommandJob | ParityJob) else {}
    if job.fast:
        _load_job(config, job.fast, file, ("fast",))
    return job


def _check_metrics(job: Job, expect: Mapping[str, object], file: YamlFile, place: Place) -> None:
    """A misspelt metric would fail the gate as missing, hours later."""
    known = _BFCL_METRICS if isinstance(job, BfclJob) else tuple(job.expect)
    for metric in (name for name in expect if name not in known):
        if isinstance(job, BfclJob) or (isinstance(job, AtlasJob) and get_close_matches(metric, known, cutoff=0.85)):
            raise file.error((*place, metric), f"This job gives no such metric. {nearest(metric, known)}")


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
