"""The frozen plan of one run: all that a box needs to finish without its controller."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

BUILD = "build"
DOCTOR = "doctor"
BFCL_BUNDLE = "bfcl.zip"


@dataclass(frozen=True)
class Step:
    name: str
    source_key: str = ""
    kernel_free_key: str = ""
    known: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Stored results that may be reused: key to {attempt, order, fails}."""
    job: dict[str, Any] = field(default_factory=dict)
    profile: dict[str, Any] | None = None
    files: dict[str, str] = field(default_factory=dict)
    """Name to base64."""
    expect: dict[str, dict[str, Any]] = field(default_factory=dict)
    reference_metrics: dict[str, float] = field(default_factory=dict)
    reference_samples: dict[str, Any] | None = None
    may_pass_early: bool = False


@dataclass(frozen=True)
class Source:
    """A commit without its history, to be checked out at `path`."""

    path: str
    commit: str
    tree: str
    commit_object: str
    """Base64."""


@dataclass(frozen=True)
class Plan:
    purpose: str
    project: str
    name: str
    target: dict[str, Any]
    sources: list[Source]
    build: Step
    gates: list[Step]
    kernel_units: dict[str, str] = field(default_factory=dict)
    sbatch_script: str = ""
    retries: int = 0
    keep_going: bool = False
    controller: str = ""
    """Names the database. Runs that share one may share their results on the box."""
    rerun: bool = False
    after: str | None = None
    """Set on a run that measures a reference: the run that it serves, which goes first."""
    neighbours: list[str] = field(default_factory=list)
    """The folders of this gate's other runs under the same lock."""
    collected: list[str] = field(default_factory=list)
    """Earlier runs that the controller holds in full, so the box may remove them."""

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Plan:
        parts = {
            "sources": [Source(**source) for source in data["sources"]],
            "build": Step(**data["build"]),
            "gates": [Step(**gate) for gate in data["gates"]],
        }
        return cls(**{**data, **parts})
