"""A target, a profile and a job as a box reads them. `tests/test_contract.py` holds them to the YAML's keys."""

from __future__ import annotations

from typing import TypedDict

Env = dict[str, "str | None"]
"""None unsets a variable."""


class ArtifactSettings(TypedDict):
    glob: str
    count: int | None


class BuildSettings(TypedDict):
    run: str
    artifacts: list[ArtifactSettings]
    objects: list[str]
    keep: list[str]
    gpu_code: bool
    timeout: float


class NeedsSettings(TypedDict):
    tools: list[str]
    files: list[str]
    disk: float
    memory: float
    memory_floor: float


class GpuSettings(TypedDict):
    probe: bool
    wait: float
    allow: list[str]


class TargetSettings(TypedDict):
    host: list[str]
    vendor: str
    arch: str
    required: bool
    workdir: str
    lock: str
    python: str
    env: Env
    setup: str | None
    identify: str | None
    sources: list[str]
    compat: list[str]
    needs: NeedsSettings
    gpu: GpuSettings
    wrap: str | None
    launcher: str
    sbatch: list[str]
    build: BuildSettings


class FaultSettings(TypedDict):
    count: list[str]
    allow: list[str]
    require: list[str]


class TimeoutSettings(TypedDict):
    ready: float
    smoke: float
    stop: float


class ServerSettings(TypedDict, total=False):
    """`schema/server.py` says what each key means."""

    recognise: list[str]
    health: list[str]
    warm: list[str]
    gpu_hang: list[str]
    gpu_fault: list[str]
    crash: list[str]
    watchdog: list[str]
    faults: list[str]
    faults_once_serving: list[str]
    errors: list[str]
    harmless: list[str]
    malformed_call: list[str]
    loop_watchdog: list[str]
    memory_dip: list[str]
    out_of_memory: list[str]
    kv_tokens: list[str]
    on_gpu: list[str]
    on_cpu: list[str]
    gpu_found: list[str]
    gpu_failed: list[str]
    cpu_found: list[str]


class ProfileSettings(TypedDict):
    model: str
    serve: str
    env: Env
    ready: str
    context: int | None
    api_key_env: str | None
    identify: str | None
    stop: str | None
    min_kv_tokens: int
    faults: FaultSettings
    servers: dict[str, ServerSettings]
    timeouts: TimeoutSettings


class JobSettings(TypedDict):
    """The keys of every job. Each kind's workload extends them with its own."""

    name: str
    kind: str
    timeout: float
    stall: float | None
    typical: float | None
    fast: str | None
