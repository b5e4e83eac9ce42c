"""Pick the candidate from the labelled PRs, and tell those that are left out."""

from sqlalchemy import update

from orchestrator.commands.cron import due
from orchestrator.commands.cron.tick_log import TickLog
from orchestrator.commands.pick.picker import Dropped, NoAnswer, Picked, Picker, build_now, read_build
from orchestrator.contract.files import digest
from orchestrator.evidence import queries
from orchestrator.evidence.already_said import AlreadySaid
from orchestrator.evidence.columns import Origin
from orchestrator.evidence.models import Gate
from orchestrator.gating.deliver.delivery import deliver
from orchestrator.gating.deliver.posting import CommitStatus, Post, covering, posting
from orchestrator.gating.project import GateRequest, Project
from orchestrator.report.templates import render_markdown
from orchestrator.source.stack.model import Stack


class Candidate:
    """Every tick picks anew. The search replays from stored gates, so an unchanged stack contacts no box."""

    def __init__(self, project: Project, tick_log: TickLog) -> None:
        self._project, self._tick_log = project, tick_log
        self._workspace, self._settings = project.workspace, project.config.settings
        self.has_built = False

    def pick(self, stack: Stack) -> Picked | None:
        """None once a box has failed to answer `cron.tries` times."""
        self.has_built = False
        try:
            return Picker(self._project, stack, [], self._answer).pick()
        except NoAnswer as error:
            if self.has_built:
                self._give_up_if_spent(error.gate_id)
                raise
            return None

    def tell_dropped(self, picked: Picked) -> None:
        dropped = {each.pr.number: each for each in picked.dropped}
        said = AlreadySaid(self._workspace.db, "dropped")
        for pr in picked.asked.prs:
            if pr.number not in dropped:
                said.set(f"said {pr.label}", None)
                said.set(f"posted {pr.label}", None)
                continue
            post, reason = self._post(picked, dropped[pr.number]), dropped[pr.number].reason
            if said.set(f"said {pr.label}", post.gist):
                self._tick_log.add("dropped", f"{pr.label} is left out: {reason}.", number=pr.number, reason=reason)
            if self._settings.cron.post and said.get(f"posted {pr.label}") != post.gist:
                with self._tick_log.noting_trouble(), posting(self._workspace, self._settings) as poster:
                    poster.send([post], self._newest_gate(), "any", left_out=True)
                    said.set(f"posted {pr.label}", post.gist)

    def _newest_gate(self) -> int:
        """Leaving a PR out is newer than every gate so far."""
        with self._workspace.db.read() as session:
            return queries.latest_gates(session, 1)[0].id

    def _answer(self, request: GateRequest) -> int:
        tries = self._settings.cron.tries
        with self._workspace.db.read() as session:
            earlier = queries.latest_gates(session, tries, Gate.identity == request.identity)
            stands = earlier and earlier[0].finished and not due.is_outdated(session, earlier[0])
        if stands and (len(earlier) == tries or self._is_answered(earlier[0].id)):
            return earlier[0].id
        self.has_built = True
        return build_now(request, self._tick_log)

    def _is_answered(self, gate_id: int) -> bool:
        try:
            read_build(self._project, gate_id)
        except NoAnswer:
            return False
        return True

    def _give_up_if_spent(self, gate_id: int) -> None:
        """The last try is delivered as the candidate's verdict, so that the silence that follows is explained."""
        cron = self._settings.cron
        with self._workspace.db.write() as session:
            same = Gate.identity == session.get_one(Gate, gate_id).identity
            if len(queries.latest_gates(session, cron.tries, same)) == cron.tries:
                delivery = {"origin": Origin.CRON_CANDIDATE, "wants_post": cron.post, "announced": None}
                session.execute(update(Gate).where(Gate.id == gate_id).values(delivery))
        self._tick_log.problems(deliver(self._workspace, gate_id, self._tick_log, self._settings))

    def _post(self, picked: Picked, dropped: Dropped) -> Post:
        pr, facts = dropped.pr, dropped.document()
        covers = covering(picked.asked.base_name, [each.number for each in picked.asked.prs])
        # Every target's, since this head may have passed in an earlier stack.
        statuses = [
            CommitStatus(
                f"train/{name}",
                "failure" if name in (facts["targets"] or picked.targets) else "error",
                f"left out of {covers}: {dropped.reason}",
            )
            for name in self._settings.targets
        ]
        body = render_markdown(self._workspace.folder, "pick-dropped.md.j2", picked.document(), pr=facts)
        return Post(pr.number, pr.head, statuses, body, gist=digest(body, covers))
