"""The two sides of each boundary have the same names. mypy checks the code on each side against its own types."""

import dataclasses
import json
from pathlib import Path
from typing import get_args, get_type_hints, is_typeddict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator
from pydantic import BaseModel

from orchestrator.contract.launchers import NAMED_LAUNCHERS
from orchestrator.contract.limits import MetricLimits
from orchestrator.contract.messages import Progress
from orchestrator.contract.plan import Step
from orchestrator.contract.result import Hardware, Result
from orchestrator.contract.settings import ProfileSettings, TargetSettings
from orchestrator.contract.vendors import VENDORS
from orchestrator.evidence.models import Cell
from orchestrator.evidence.queries import new_attempt
from orchestrator.kinds import KINDS
from orchestrator.report.model import HardwareReport, ProgressReport, Report
from orchestrator.runner import standing
from orchestrator.runner.box import gpu
from orchestrator.runner.launchers import LAUNCHERS
from orchestrator.runner.workloads import WORKLOADS
from orchestrator.schema.settings import Profile, Target
from orchestrator.schema.values import Limits
from orchestrator.verdict.cells import judge
from tests.rigs.lab import GOOD

ROOT = Path(__file__).parents[1]


def keys(kind):
    """Every key under a model or a TypedDict, as dotted paths."""
    if is_typeddict(kind):
        fields = get_type_hints(kind)
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        fields = {name: field.annotation for name, field in kind.model_fields.items()}
    else:
        return {key for inner in get_args(kind) for key in keys(inner)}
    return {*fields, *(f"{name}.{key}" for name, inner in fields.items() for key in keys(inner))}


def without(names, *sections):
    return {name for name in names if name.partition(".")[0] not in sections}


def test_a_box_reads_the_settings_that_the_yaml_has():
    assert keys(TargetSettings) == without(keys(Target), "checks")
    assert keys(ProfileSettings) == keys(Profile)
    assert keys(MetricLimits) == keys(Limits)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() | WORKLOADS.keys()))
def test_both_halves_of_a_kind_have_the_same_keys(kind):
    on_the_box, *_ = get_args(WORKLOADS[kind].__orig_bases__[0])
    assert keys(on_the_box) - {"name"} == without(keys(KINDS[kind]), "expect")


def test_every_launcher_and_gpu_tool_has_its_other_half():
    assert LAUNCHERS.keys() == {*NAMED_LAUNCHERS, "wrap"}
    assert {tool for vendor in VENDORS.values() for tool in vendor.gpu_tools} == gpu.READERS.keys()


def test_the_report_shows_all_that_a_box_tells_of_its_gpu_and_progress():
    assert (
        keys(HardwareReport)
        == keys(Hardware)
        == {field.name for field in dataclasses.fields(gpu.GpuReading)} - {"processes", "addresses"}
    )
    assert keys(ProgressReport) == keys(Progress) | {"host", "role", "text"}


def test_real_reports_fit_the_published_schema(lab):
    validator = Draft7Validator(json.loads((ROOT / "schemas/report.json").read_text()))
    lab.only("strix", jobs=["bfcl-st995"])
    reports = [
        lab.gate("main+197", expect=1),
        lab.gate(f"{GOOD}+215", "--against", GOOD),
        lab.train("status", "--json"),
    ]
    for ran in reports:
        validator.validate(ran.json)
        assert ran.json.keys() == Report.model_fields.keys()


def samples(*rights):
    return {str(index): {"subset": "s", "right": right, "answer": ""} for index, right in enumerate(rights)}


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(78, 86), st.integers(9, 13), st.integers(0, 12), st.integers(0, 3), st.booleans())
def test_a_box_and_its_controller_agree_on_what_fails(score, seconds, lost, gained, throttled):
    expect = {"score": {"min": 80, "max_drop": 2}, "seconds": {"max_rise": "15%", "same_host": True}}
    ours = Result("", metrics={"score": score, "seconds": seconds}, throttled=throttled)
    theirs = Result("", metrics={"score": 84, "seconds": 10})
    ours.samples, theirs.samples = (
        samples(*[False] * lost, *[True] * gained),
        samples(*[True] * lost, *[False] * gained),
    )

    step = Step("", expect=expect, reference_metrics=theirs.metrics, reference_samples=theirs.samples)
    attempt, reference = (new_attempt(Cell(rules={}), result, "", "box") for result in (ours, theirs))
    assert standing.fails(step, ours) == (judge(attempt, expect, reference).status == "fail")
