"""Examine a box with a real detached run: start it, hang up, and come back for what it found."""

import contextlib
import queue
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import assert_never

from orchestrator.boxes.box import Box, box_of
from orchestrator.boxes.connection import Event, RunConnection, RunRequest
from orchestrator.boxes.mode import Mode
from orchestrator.boxes.shipment import sources_of
from orchestrator.commands.setup.remark import Remark
from orchestrator.contract.files import digest
from orchestrator.contract.messages import RECONNECTED
from orchestrator.contract.plan import BUILD, EXAMINING, Source, doctor_run_name
from orchestrator.contract.result import Observation, Result
from orchestrator.gating.prepare.freeze import bare_plan, bare_step, sources_for
from orchestrator.gating.project import Project
from orchestrator.plan.step_spec import check_spec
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
    observations: list[Observation] = field(default_factory=list)
    began: bool = False
    runner_died: bool = False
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


def check_box(under_test: BoxUnderTest, sources: list[Source], queue_wait: float) -> list[Remark]:
    target = under_test.target
    outcome = _visit(under_test, target, sources, queue_wait if target.launcher_traits.queues else None)
    if not outcome.withdrawn:
        return _remarks(under_test, outcome)
    busy = f"no turn in {queue_wait:g} s, so the box was examined from outside its queue; `--wait` waits longer"
    outside = target.model_copy(update={"wrap": None, "launcher": "direct"})
    remarks = _remarks(under_test, _visit(under_test, outside, sources, None))
    # The queued run would be on another machine, so what the login node lacks proves nothing.
    if target.launcher_traits.picks_the_machine:
        remarks = [replace(remark, status="warn") if remark.status == "fail" else remark for remark in remarks]
    return [Remark(under_test.label, "queue", "warn", busy, under_test.required), *remarks]


def _remarks(under_test: BoxUnderTest, outcome: _Outcome) -> list[Remark]:
    if outcome.unreachable:
        return [
            Remark(
                under_test.label, "connection", "fail", _with_fix(under_test, outcome.unreachable), under_test.required
            )
        ]
    remarks = [
        Remark(under_test.label, "connection", "pass", f"works in {under_test.target.workdir}", under_test.required)
    ]
    remarks += [
        Remark(under_test.label, seen["name"], seen["grade"], seen["detail"], under_test.required)
        for seen in outcome.observations
    ]
    if not outcome.observations:
        cause = outcome.trouble or "the run ended with no result; run this again"
        if outcome.runner_died:
            cause = (
                f"a detached job was killed ({cause.partition(';')[0]}). If the box ends processes at logout, "
                "run `loginctl enable-linger` there and set `wrap: systemd-run --user --scope`"
            )
        remarks.append(Remark(under_test.label, "run", "fail", cause, under_test.required))
    return remarks


def _with_fix(under_test: BoxUnderTest, cause: str) -> str:
    unanswered = cause.startswith(("ssh: ", "no answer", "kex_", "Connection "))
    return f"{cause}; check that the box is up and `ssh {under_test.host}` works" if unanswered else cause


def _visit(under_test: BoxUnderTest, target: Target, sources: list[Source], queue_wait: float | None) -> _Outcome:
    config = under_test.project.config
    specs = [check_spec(config, under_test.name, check) for check in target.checks]
    plan = replace(
        bare_plan(config, under_test.name, target, "train doctor", sources),
        task="doctor",
        checks=[bare_step(spec.step_name, spec) for spec in specs],
        # With no retries, a runner that died with its connection is reported instead of started again.
        retries=0,
    )
    examiner = digest(plan.purpose, str(config.state), under_test.host)[:12]
    outcome = _Outcome()
    with tempfile.TemporaryDirectory() as logs:
        request = RunRequest(
            box=under_test.box,
            run=doctor_run_name(examiner),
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
    inbox: queue.SimpleQueue[Event] = queue.SimpleQueue()
    connection = RunConnection(request, under_test.project.mirror.repo, mode, inbox.put)
    if mode is Mode.FOLLOW:
        connection.signal(RECONNECTED, "only examining")
    began = time.monotonic()
    connection.start()
    try:
        while True:
            with contextlib.suppress(queue.Empty):
                if _note(inbox.get(timeout=0.25), outcome):
                    outcome.withdrawn &= not outcome.observations and not outcome.unreachable
                    return
            if queue_wait is not None and not outcome.began and time.monotonic() - began > queue_wait:
                outcome.withdrawn = True
                connection.signal("cancel", "the queue is busy")
    finally:
        connection.leave()


def _note(event: Event, outcome: _Outcome) -> bool:
    """Returns whether it was the last event."""
    match event["kind"]:
        case "crashed":
            raise event["error"]
        case "progress":
            outcome.began |= event["progress"]["phase"] == EXAMINING
        case "result":
            result = Result.from_json(event["result"])
            if result.step == BUILD:
                outcome.observations, outcome.trouble = result.observations, result.reason
        case "ended":
            outcome.began, outcome.runner_died = True, event["end"]["runner_died"]
            outcome.trouble = event["end"]["trouble"] or outcome.trouble
        case "left":
            outcome.unreachable = event["trouble"]
        case "started" | "absent" | "lost":
            pass
        case _:
            assert_never(event)
    return event["kind"] == "left"
