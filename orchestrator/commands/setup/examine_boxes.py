"""Examine a box with a real detached run: start it, hang up, and come back for what it found."""

import contextlib
import json
import queue
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.boxes.box import Box, Message
from orchestrator.boxes.connection import Mode, RunConnection, RunRequest
from orchestrator.boxes.shipment import sources_of
from orchestrator.commands.setup.observation import Check, Status
from orchestrator.contract.files import digest
from orchestrator.contract.plan import DOCTOR, Source, Step
from orchestrator.gating.prepare.freeze import described_job, frozen_plan, sources_for
from orchestrator.gating.prepare.placement import box_of
from orchestrator.gating.project import Project
from orchestrator.plan.planner import check_spec
from orchestrator.runner.steps import doctor
from orchestrator.schema.settings import Target
from orchestrator.source.git import CommitId
from orchestrator.source.stack.model import Stack

# A box that ends a session's processes at logout takes a moment to do it.
_TIME_TO_BE_KILLED = 1.0
_RECONNECT_FOR = 30.0
_EMPTY_COMMIT = "tree {tree}\nauthor train <train> 0 +0000\ncommitter train <train> 0 +0000\n\nNothing\n"


@dataclass(frozen=True)
class BoxUnderTest:
    """One host of one target."""

    project: Project
    name: str
    host: str
    required: bool

    @property
    def target(self) -> Target:
        return self.project.config.settings.targets[self.name]

    @property
    def label(self) -> str:
        return self.name if self.host == self.name else f"{self.name} on {self.host}"

    @property
    def box(self) -> Box:
        return box_of(self.project.config.settings, self.name, self.host)


@dataclass
class _Outcome:
    findings: list[tuple[str, Status, str]] = field(default_factory=list)
    began: bool = False
    withdrawn: bool = False
    unreachable: str | None = None
    trouble: str | None = None


def boxes_under_test(project: Project, names: list[str]) -> list[BoxUnderTest]:
    targets = {name: project.config.settings.targets[name] for name in names}
    all_required = not any(target.required for target in targets.values())
    return [
        BoxUnderTest(project, name, host, target.required or all_required)
        for name, target in targets.items()
        for host in target.host
    ]


def tree_to_send(project: Project, base: Stack | None) -> list[Source]:
    """`setup` may read the checkout, so boxes get the base. Without one, they are examined in an empty folder."""
    if base:
        return sources_for(project.mirror, base)
    repo = project.mirror.repo
    text = _EMPTY_COMMIT.format(tree=repo.text("mktree"))
    return sources_of(repo, CommitId(repo.text("hash-object", "-w", "-tcommit", "--stdin", stdin=text.encode())), [])


def check_box(under_test: BoxUnderTest, sources: list[Source], queue_wait: float) -> list[Check]:
    target = under_test.target
    queued = bool(target.wrap) or target.launcher == "slurm"
    outcome = _visit(under_test, target, sources, queue_wait if queued else None)
    if not outcome.withdrawn:
        return _checks(under_test, outcome)
    busy = f"no turn in {queue_wait:g} s, so the box was examined from outside its queue; `--wait` waits longer"
    outside = target.model_copy(update={"wrap": None, "launcher": "direct"})
    checks = _checks(under_test, _visit(under_test, outside, sources, None))
    # A Slurm job runs on another machine, so what the login node lacks proves nothing.
    if target.launcher == "slurm":
        checks = [replace(check, status="warn") if check.status == "fail" else check for check in checks]
    return [Check(under_test.label, "queue", "warn", busy, under_test.required), *checks]


def _checks(under_test: BoxUnderTest, outcome: _Outcome) -> list[Check]:
    if outcome.unreachable:
        return [
            Check(
                under_test.label, "connection", "fail", _with_fix(under_test, outcome.unreachable), under_test.required
            )
        ]
    checks = [
        Check(under_test.label, "connection", "pass", f"works in {under_test.target.workdir}", under_test.required)
    ]
    checks += [Check(under_test.label, *finding, under_test.required) for finding in outcome.findings]
    if not outcome.findings:
        cause = outcome.trouble or "the run ended with no result; run this again"
        if cause.startswith("the runner died"):
            cause = (
                f"a detached job was killed ({cause.partition(';')[0]}). If the box ends processes at logout, "
                "run `loginctl enable-linger` there and set `wrap: systemd-run --user --scope`"
            )
        checks.append(Check(under_test.label, "run", "fail", cause, under_test.required))
    return checks


def _with_fix(under_test: BoxUnderTest, cause: str) -> str:
    unanswered = cause.startswith(("ssh: ", "no answer", "kex_", "Connection "))
    return f"{cause}; check that the box is up and `ssh {under_test.host}` works" if unanswered else cause


def _visit(under_test: BoxUnderTest, target: Target, sources: list[Source], queue_wait: float | None) -> _Outcome:
    config = under_test.project.config
    gates = [
        Step(f"gate.{index}", **described_job(check_spec(config, under_test.name, gate)))
        for index, gate in enumerate(target.gates)
    ]
    # With no retries, a runner that died with its connection is reported instead of started again.
    plan = frozen_plan(
        config, under_test.name, target, "train doctor", sources, build=Step(DOCTOR), gates=gates, retries=0
    )
    outcome = _Outcome()
    with tempfile.TemporaryDirectory() as logs:
        request = RunRequest(
            box=under_test.box,
            run=doctor.run_name(digest(plan["purpose"], str(config.state), under_test.host)[:12]),
            folder=Path(logs),
            plan=plan,
            probably_held=[],
            never_sent=True,
            retries=0,
            patience=_RECONNECT_FOR,
        )
        _attend(under_test, request, Mode.LAUNCH, outcome, None)
        if not outcome.unreachable:
            time.sleep(_TIME_TO_BE_KILLED)
            _attend(under_test, request, Mode.FOLLOW, outcome, queue_wait)
    return outcome


def _attend(
    under_test: BoxUnderTest, request: RunRequest, mode: Mode, outcome: _Outcome, queue_wait: float | None
) -> None:
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    connection = RunConnection(request, under_test.project.mirror.repo, mode, inbox.put)
    if mode is Mode.FOLLOW:
        connection.signal(doctor.RECONNECTED, "only examining")
    began = time.monotonic()
    connection.start()
    try:
        while True:
            with contextlib.suppress(queue.Empty):
                if _note(inbox.get(timeout=0.25), outcome):
                    outcome.withdrawn &= not outcome.findings and not outcome.unreachable
                    return
            if queue_wait is not None and not outcome.began and time.monotonic() - began > queue_wait:
                outcome.withdrawn = True
                connection.signal("cancel", "the queue is busy")
    finally:
        connection.leave()


def _note(message: Message, outcome: _Outcome) -> bool:
    """Returns whether it was the last message."""
    kind = message["kind"]
    if kind == "crashed":
        raise message["error"]
    if kind == "progress":
        outcome.began |= message["progress"].get("phase") == doctor.EXAMINING
    elif kind == "result" and message["result"]["step"] == DOCTOR:
        outcome.findings = json.loads(message["result"]["record"] or "[]")
        outcome.trouble = message["result"]["reason"]
    elif kind == "ended":
        outcome.began = True
        outcome.trouble = message["trouble"] or outcome.trouble
    elif kind == "left":
        outcome.unreachable = message.get("trouble")
    return bool(kind == "left")
