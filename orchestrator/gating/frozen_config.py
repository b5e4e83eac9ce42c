"""The configuration that a gate was asked under. Its controls use that, whatever has been edited since."""

import base64
from typing import TypedDict

from sqlalchemy.orm import Session

from orchestrator.config.load import Config
from orchestrator.evidence import queries
from orchestrator.evidence.models import Blob, Gate
from orchestrator.gating.workspace import Workspace
from orchestrator.kinds import KINDS


class _StoredJob(TypedDict):
    kind: str
    keys: object
    files: dict[str, str]
    """Name to base64."""


def store_jobs(session: Session, config: Config) -> str:
    jobs = {
        name: _StoredJob(
            kind=job.kind,
            keys=job.model_dump(mode="json", exclude={"expect"}),
            files={file: base64.b64encode(content).decode() for file, content in config.job_files[name].items()},
        )
        for name, job in config.jobs.items()
    }
    return queries.store_blob(session, jobs)


def config_of(session: Session, workspace: Workspace, gate: Gate) -> Config:
    """Without the jobs' limits, which each cell holds for itself."""
    stored: dict[str, _StoredJob] = session.get_one(Blob, gate.jobs_digest).value
    jobs = {name: KINDS[job["kind"]].model_validate(job["keys"]) for name, job in stored.items()}
    files = {
        name: {file: base64.b64decode(content) for file, content in job["files"].items()}
        for name, job in stored.items()
    }
    settings = gate.settings.model_copy(update={"state": str(workspace.state)})
    return Config(workspace.folder / "targets.yaml", settings, jobs, files)
