"""Read an Atlas record, and work out the conditions that it was measured under. Nothing is stored here."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from orchestrator.commands.history.results import unlike
from orchestrator.config.load import Config
from orchestrator.contract import limits
from orchestrator.contract.files import digest, read_record
from orchestrator.contract.formats import atlas_record
from orchestrator.contract.formats.atlas_record import AtlasRecord
from orchestrator.contract.result import Outcome, Result
from orchestrator.contract.secrets import redact
from orchestrator.contract.vendors import VENDORS
from orchestrator.errors import UsageError
from orchestrator.kinds.atlas import AtlasJob
from orchestrator.kinds.bfcl.job import BfclJob
from orchestrator.plan.step_spec import StepSpec, check_spec
from orchestrator.schema.settings import CheckSettings

_WHAT_TO_GIVE = "Give the JSON files under Atlas's .benchmarks/ or $ATLAS_HOME/runs/. Nothing was imported."


@dataclass(frozen=True)
class ParsedRecord:
    path: Path
    record: AtlasRecord
    spec: StepSpec
    """With the record's own conditions wherever they differ from the configured ones."""
    unlike: list[str]
    result: Result

    @property
    def digest(self) -> str:
        """Of what the record says and the series that it joins, however the file was saved."""
        record = self.record
        facts = (record.benchmark, record.model, record.recorded_at, record.run_id, record.commit, record.metrics)
        return digest(facts, self.result.outcome, self.spec.series)


def read(config: Config, path: Path, target: str, profile: str) -> ParsedRecord:
    text, record = _parsed(path)
    check, job = _check_for(config, path, record, target, profile)
    wanted = check_spec(config, target, check)
    spec = replace(wanted, conditions=wanted.conditions | _own_conditions(record, job, wanted))
    # Under other parameters, the job's sample count says nothing about whether the run was whole.
    counted = not record.other_params(job.params)
    outcome, reason = _outcome(record, job, wanted.expect if counted else {})
    result = Result(
        step="import",
        outcome=outcome,
        reason=reason,
        started=record.recorded_at,
        seconds=record.seconds,
        hardware=record.hardware,
        throttled=record.throttled,
        metrics=record.metrics,
        subsets=record.subsets,
        run_id=record.run_id,
        record=text,
    )
    return ParsedRecord(path, record, spec, unlike(spec.conditions, wanted.conditions), result)


def asking_the_same(config: Config, parsed: ParsedRecord) -> list[StepSpec]:
    """The jobs of train's own client that ask what this record's run asked."""
    record, spec = parsed.record, parsed.spec
    if record.benchmark not in atlas_record.BFCL_BENCHMARKS or parsed.unlike:
        return []
    return [
        check_spec(config, spec.target, CheckSettings(job=name, profile=spec.profile_name))
        for name, job in config.jobs.items()
        if isinstance(job, BfclJob) and not record.other_params(_as_params(job))
    ]


def _as_params(job: BfclJob) -> dict[str, str]:
    params = asdict(job.draw) | {"max_new_tokens": job.max_tokens, "temperature": 0}
    return {name: str(value) for name, value in params.items()}


def _parsed(path: Path) -> tuple[str, AtlasRecord]:
    try:
        if path.is_dir():
            raise ValueError(f"it is a folder; name the files in it, as in {path}/*.json")
        if path.suffix.lower() == ".toml":
            raise ValueError("it is TOML, and a BENCH.toml holds thresholds, which belong under `expect`")
        if path.exists() and not path.is_file():
            raise ValueError("it is not a regular file")
        text = redact(read_record(path).encode(), os.environ).decode()
        return text, atlas_record.parse(text)
    except OSError as error:
        cause = str(error.strerror).lower()
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text"
    except ValueError as error:
        cause = str(error)
    raise UsageError(f"Cannot import {path}: {cause}. {_WHAT_TO_GIVE}")


def _check_for(
    config: Config, path: Path, record: AtlasRecord, target: str, profile: str
) -> tuple[CheckSettings, AtlasJob]:
    """The target's own checks come first, and of those the one that is nearest to the record."""
    jobs = {
        name: job
        for name, job in config.jobs.items()
        if isinstance(job, AtlasJob) and job.benchmark == record.benchmark
    }
    checks = [check for check in config.settings.targets[target].checks if check.job in jobs]
    check = min(
        checks or [CheckSettings(job=name) for name in jobs],
        key=lambda check: (check.profile != profile, len(record.other_params(jobs[check.job].params))),
        default=None,
    )
    if not check:
        raise UsageError(
            f"Cannot import {path}: no gate in {config.path.name} runs the benchmark `{record.benchmark[:60]}`."
            " Add one whose job has `kind: atlas` and that `benchmark`. Nothing was imported."
        )
    return check.model_copy(update={"profile": profile}), jobs[check.job]


def _own_conditions(record: AtlasRecord, job: AtlasJob, wanted: StepSpec) -> dict[str, str]:
    gpu = (record.hardware.get("name") or "").lower()
    makers = [vendor.name for vendor in VENDORS.values() if any(brand in gpu for brand in vendor.brands)]
    vendor = makers[0] if makers else wanted.conditions["target.vendor"]
    params = {f"job.params.{name}": value for name, value in record.other_params(job.params).items()}
    return {"profile.model": record.model, "target.vendor": vendor, **params}


def _outcome(record: AtlasRecord, job: AtlasJob, expect: limits.Expect) -> tuple[Outcome, str]:
    if not record.completed:
        return (
            "trouble",
            f"its status is {record.status[:40]!r}, not 'Completed' ({record.reason[:300] or 'no reason'})",
        )
    if record.failed_requests:
        return "failed", record.failed_requests
    if short := limits.breaches(record.metrics, limits.counts(expect)) if record.metrics else ["it holds no metrics"]:
        return "trouble", f"the run is not whole: {short[0]}"
    if record.own_verdict == "fail" and job.own_verdict:
        return "failed", f"Atlas's own verdict is Fail: {record.reason[:300]}"
    return "measured", ""
