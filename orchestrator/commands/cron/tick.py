"""One tick. Builds are started before workloads, and no duty waits for another tick's."""

from collections.abc import Container, Iterable, Iterator
from threading import Thread
from typing import NamedTuple

from sqlalchemy import ColumnElement, func

from orchestrator.commands.cron import due
from orchestrator.commands.cron.candidate import Candidate
from orchestrator.commands.cron.collect import Collector, alone
from orchestrator.commands.cron.tick_log import TickLog
from orchestrator.commands.cron.trust import Trust
from orchestrator.config.load import load, screening_jobs
from orchestrator.contract.files import locked
from orchestrator.errors import UsageError
from orchestrator.evidence import queries
from orchestrator.evidence.already_said import AlreadySaid
from orchestrator.evidence.columns import Origin
from orchestrator.evidence.models import Gate
from orchestrator.forge import Pull
from orchestrator.gating import lifecycle
from orchestrator.gating.deliver.posting import check_can_post
from orchestrator.gating.prepare.start import start
from orchestrator.gating.project import Project
from orchestrator.plan.options import Options
from orchestrator.source.git import CommitId, PrNumber
from orchestrator.source.stack.compose import compose_commits
from orchestrator.source.stack.model import Stack
from orchestrator.source.stack.spec import MAX_PRS, Part, Spec

_CHECKS_AT_ONCE = 6


class _TrustedPr(NamedTuple):
    number: int
    head: CommitId
    base: str
    base_commit: CommitId


class Tick:
    def __init__(self, project: Project, collector: Collector, tick_log: TickLog) -> None:
        self._project, self._collector, self._tick_log = project, collector, tick_log
        self._settings, self._cron = project.config.settings, project.config.settings.cron
        self._db, self._folder = project.workspace.db, project.workspace.state / "cron"
        self._trust = Trust(project)

    def start_what_is_due(self) -> None:
        if self._cron.post:
            self._tick_log.problems(check_can_post(self._settings))
        with self._tick_log.noting_trouble():
            self._cancel_superseded()
        with self._tick_log.noting_trouble():
            self._review_passes()
        with self._tick_log.noting_trouble(), alone(self._folder / "checks.lock") as ours:
            if ours and self._cron.check_prs:
                self._check_prs()
        with alone(self._folder / "candidate.lock") as ours:
            candidate = None
            with self._tick_log.noting_trouble():
                candidate = self._pick() if ours and self._cron.label else None
            # The stacks go first: the base's result is the candidate's reference.
            for name in self._cron.stacks:
                with self._tick_log.noting_trouble():
                    self._gate_stack(name)
            if candidate:
                self._start_if_due(candidate, Options(), Origin.CRON_CANDIDATE)
        # A tick that is still picking has yet to start the candidate, which goes first.
        if ours and self._cron.screen_prs:
            with self._tick_log.noting_trouble(), alone(self._folder / "screens.lock") as screens_are_ours:
                if screens_are_ours:
                    self._screen_prs()

    def _cancel_superseded(self) -> None:
        with self._db.read() as session:
            own = [gate for gate in queries.open_gates(session) if gate.origin.is_cron]
            superseded = [gate.id for gate in own if not gate.cancelled and due.is_superseded(self._project, gate)]
        for gate_id in superseded:
            with self._db.write() as session:
                gate = session.get_one(Gate, gate_id)
                if not gate.cancelled and lifecycle.cancel(gate):
                    gate.wants_post, gate.announced = False, "incomplete"
                    self._tick_log.add(
                        "cancelled", f"Gate {gate_id} is cancelled: a push has outdated it.", gate=gate_id
                    )

    def _review_passes(self) -> None:
        with self._db.read() as session:
            watched = queries.watched_gates(session)
        if watched:
            self._collector.review_passes(self._settings, self._trust.open_pulls)

    def _check_prs(self) -> None:
        running: list[Thread] = []
        for pr in self._trusted_prs():
            running = [thread for thread in running if thread.is_alive()]
            if len(running) == _CHECKS_AT_ONCE:
                running.pop(0).join()
            if thread := self._start_pr_if_due(pr, Options(build_only=True)):
                running.append(thread)

    def _screen_prs(self) -> None:
        """One at a time, so that a gate which comes later finds at most one ahead of it on a box."""
        options = Options(jobs=screening_jobs(self._project.config))
        seen: set[int] = set()
        while thread := self._start_next_screen(options, seen):
            thread.join()
            # It may have waited hours for a box. Changed settings are for the next tick to follow.
            if load(self._project.config.path).settings != self._settings:
                return
            self._trust = Trust(self._project)

    def _start_next_screen(self, options: Options, seen: set[int]) -> Thread | None:
        for pr in self._trusted_prs(but=seen):
            seen.add(pr.number)
            if thread := self._start_pr_if_due(pr, options):
                return thread
        return None

    def _trusted_prs(self, but: Container[int] = ()) -> Iterator[_TrustedPr]:
        pulls = [pull for pull in self._trust.open_pulls.values() if pull.number not in but]
        for base in sorted({pull.base for pull in pulls}):
            commit, heads = self._fetch_trusted(base, [pull for pull in pulls if pull.base == base])
            objection = self._trust.objection_to_base(base, commit)
            for number, head in heads.items():
                if objection:
                    self._waits(number, head, objection)
                else:
                    yield _TrustedPr(number, head, base, commit)

    def _start_pr_if_due(self, pr: _TrustedPr, options: Options) -> Thread | None:
        # A PR's build check and its screen each have a history of their own.
        same_duty = func.json_extract(Gate.options, "$.build_only") == options.build_only
        with self._tick_log.noting_trouble():
            stack = self._compose(pr.base, pr.base_commit, {pr.number: pr.head})
            same_pr = Gate.spec.endswith(f"+{pr.number}")
            return self._start_if_due(stack, options, Origin.CRON_PR_BUILD, same_pr, same_duty)
        return None

    def _gate_stack(self, name: str) -> None:
        stack = self._project.compose(name)
        try:
            allowed = [self._allows(pr.number, pr.head) for pr in stack.prs if pr.number]
        except UsageError as error:
            raise UsageError(
                f"The PRs of {name} need `train approve`, or a forge to say whose they are. {error}"
            ) from None
        if all(allowed):
            self._start_if_due(stack, Options(), Origin.CRON_STACK, Gate.spec == stack.spec)

    def _pick(self) -> Stack | None:
        candidate, labelled = Candidate(self._project, self._tick_log), self._labelled()
        while labelled:
            if not (picked := candidate.pick(labelled)):
                return None
            if candidate.has_built:
                # Its builds may have waited hours for a box.
                self._trust = Trust(self._project)
                before, labelled = labelled, self._labelled()
                if labelled != before:
                    continue
            candidate.tell_dropped(picked)
            # When nothing builds, the gate fails at once from the stored builds, and its comment says why.
            stack = (picked.kept or picked.builds[0]).stack
            return stack if stack.prs else None
        return None

    def _labelled(self) -> Stack | None:
        base, label = self._settings.base, (self._cron.label or "").casefold()
        pulls = [
            pull
            for pull in self._trust.open_pulls.values()
            if pull.base == base and label in map(str.casefold, pull.labels)
        ]
        if not pulls:
            return None
        commit, heads = self._fetch_trusted(base, pulls)
        for number in list(heads)[MAX_PRS:]:
            self._waits(number, heads.pop(number), f"a stack holds {MAX_PRS} PRs, and older ones go first")
        return self._compose(base, commit, heads) if heads else None

    def _fetch_trusted(self, base: str, pulls: Iterable[Pull]) -> tuple[CommitId, dict[int, CommitId]]:
        mirror = self._project.mirror
        numbers = [pull.number for pull in pulls if self._allows(pull.number, pull.head)]
        commit, *tips = mirror.tips([Part(name=base), *(Part(PrNumber(number)) for number in numbers)])
        if not commit:
            raise UsageError(f"The origin has no branch `{base}`. Check `repo` and `base` in targets.yaml.")
        return commit, {n: tip for n, tip in zip(numbers, tips, strict=True) if tip and self._allows(n, tip)}

    def _compose(self, base: str, commit: CommitId, heads: dict[int, CommitId]) -> Stack:
        """From these commits with no further fetch, yet not pinned, so that a later push makes the gate stale."""
        spec = Spec(Part(name=base), tuple(Part(PrNumber(number)) for number in heads))
        return compose_commits(self._project.mirror.repo, spec, commit, list(heads.values()))

    def _allows(self, number: int, head: str) -> bool:
        if objection := self._trust.objection(number, head):
            self._waits(number, head, f"{objection}. Read it, then run `train approve {number}@{head[:12]}`")
        return not objection

    def _waits(self, number: int, head: str, why: str) -> None:
        if AlreadySaid(self._db, "waiting").set(f"{number} {head}", why):
            self._tick_log.add("waiting", f"#{number} does not run: {why}.", number=number, head=head)

    def _start_if_due(
        self, stack: Stack, options: Options, origin: Origin, *place: ColumnElement[bool]
    ) -> Thread | None:
        request = self._project.ask(stack, options)
        with locked(self._folder / "due.lock"):
            with self._db.read() as session:
                earlier = queries.latest_gates(session, self._cron.tries, Gate.origin == origin, *place)
                same = queries.latest_gate(session, request.identity)
                is_due = due.is_due(earlier, request.identity, self._cron.tries) or due.is_outdated(session, earlier[0])
                if not is_due and origin is Origin.CRON_CANDIDATE and self._cron.post:
                    is_due = due.is_overwritten(session, earlier[0])
            if (same and not same.finished) or not is_due:
                return None
            started = start(request, self._cron.post, origin)
        what = "a build check of" if options.build_only else "screening" if options.jobs else "gating"
        self._tick_log.add(
            "started", f"Gate {started.gate_id}: {what} {stack.spec}.", gate=started.gate_id, spec=stack.spec
        )
        for warning in started.warnings:
            self._tick_log.notice(warning)
        return self._collector.launch(started.gate_id)
