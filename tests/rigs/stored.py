"""Made-up Atlas records, and a store filled without running anything."""

import itertools
import json
from dataclasses import replace

from orchestrator.commands.atlas.importing import import_records
from orchestrator.config.load import load
from orchestrator.contract.files import digest
from orchestrator.contract.result import Result
from orchestrator.evidence import queries
from orchestrator.evidence.models import Gate, Run
from orchestrator.gating.prepare.runs import cell_for
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.plan.step_spec import check_spec
from orchestrator.source.stack.model import Pr, Stack
from orchestrator.source.stack.spec import parse

BFCL, AGENTIC = "bfcl-st995", "agentic-webserver"
DAY, FIRST_DAY = 86400, 1_789_084_800  # 2026-09-11
DRAW = {"non_live_pct": "62", "live_pct": "10", "hallucination_pct": "10", "subset_floor": "25"}
BFCL_PARAMS = DRAW | {"max_new_tokens": "1024", "temperature": "0.0", "request_timeout_s": "600", "min_overall": "0"}
TARGETS = """
repo: no-such-repository
targets:
  strix:
    host: [strix, framework]
    vendor: amd
    arch: gfx1151
    build: {run: make}
    gates:
      - {job: bfcl-st995, profile: s19, expect: {overall_accuracy: {min: 83.4}}}
      - {job: agentic-webserver, profile: s19}
  r9700: {host: r9700, vendor: amd, arch: gfx1201, build: {run: make}}
profiles:
  s19: {model: stand-in/27b, serve: ./serve}
"""


def bfcl(overall=84.42, normalized=75.22, samples=995):
    return {"overall_accuracy": overall, "normalized_single_turn_score": normalized, "samples": float(samples)}


def agentic(s_per_turn=18.7, iterations=50):
    counts = dict.fromkeys(("iterations", "webserver_ok", "followed_directions"), float(iterations))
    return counts | {"s_per_turn": s_per_turn, "sum_wall_s": s_per_turn * 250}


def gate_record(**changes):
    return {
        "schema": 1,
        "benchmark_id": "bfcl-subset",
        "git_sha": "0a1b2c3d4e",
        "recorded_at": FIRST_DAY,
        "target_model": "stand-in/27b",
        "params": BFCL_PARAMS,
        "metrics": bfcl(),
        "frame_status": "Completed",
        "verdict": "PASS",
        "verdict_reason": "made up · for a test",
    } | changes


def agentic_record(iterations=50, **changes):
    params = {"iterations": str(iterations), "wall_budget_s": "100000"}
    return gate_record(benchmark_id=AGENTIC, params=params, metrics=agentic(iterations=iterations)) | changes


def run_record(**frame):
    rows = [["irrelevance", "hallucination", "58.33%"], ["▸ hallucination", "", "55.87%"]]
    return {
        "schema": 1,
        "run_id": "run-1789084800000000001",
        "recorded_at": FIRST_DAY,
        "benchmark_id": "bfcl-subset",
        "target_url": "http://127.0.0.1:8081",
        "target_model": "stand-in/27b",
        "params": BFCL_PARAMS,
        "frame": {
            "status": "Completed",
            "metrics": bfcl(),
            "verdict": {"kind": "Info", "reason": ""},
            "table": {"rows": [[{"text": text} for text in row] for row in rows]},
            "log": [],
            "elapsed": {"secs": 14400, "nanos": 0},
        }
        | frame,
    }


class Store:
    def __init__(self, folder):
        self.folder = folder
        (folder / "targets.yaml").write_text(TARGETS)
        self.project = Project(load(folder / "targets.yaml"))
        self.db = self.project.workspace.db
        self._numbers = itertools.count(1)

    def file(self, record):
        path = self.folder / f"record-{next(self._numbers)}.json"
        path.write_bytes(record if isinstance(record, bytes) else json.dumps(record).encode())
        return path

    def bring(self, *records, target="strix", host=None):
        return import_records(self.project, [*map(self.file, records)], target, "s19", None, host)["records"]

    def gate(
        self, spec, metrics, status="pass", head="a", host="strix", role="candidate", day=None, other=None, **facts
    ):
        """One gate with one result. `head` tells the trees of one name apart; `other` changes the conditions."""
        number, config = next(self._numbers), self.project.config
        job = config.settings.targets["strix"].checks["iterations" in metrics]
        subject = check_spec(config, "strix", job)
        subject = replace(subject, conditions=subject.conditions | (other or {}))
        parts = parse(spec, "main").parts
        tree = digest(sorted(part.number for part in parts), head)
        prs = [Pr(part.number, None, head * 40, bool(part.pin), "", "merged") for part in parts]
        stack = Stack(spec, "main", "b" * 40, "", prs, digest("commit", tree), tree)
        created = FIRST_DAY + (number if day is None else day) * DAY
        with self.db.write() as session:
            gate = Gate(
                created=created,
                identity="",
                spec=spec,
                stack=stack,
                options=Options(),
                settings=config.settings,
                targets=[],
            )
            run = Run(uid=str(number), gate=gate, target="strix", host=host, workdir="", role=role, folder="", trees=[])
            cell = cell_for(subject, stack, tree, role, step="", status=status, gate=gate, run=run)
            session.add(cell)
            session.flush()
            cell.attempt = queries.new_attempt(cell, Result("", started=created, metrics=metrics, **facts), "", host)
