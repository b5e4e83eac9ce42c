"""Join a plan with the evidence: what is known already, what each result is held against, and how long it takes."""

from dataclasses import dataclass, replace

from orchestrator.contract import limits
from orchestrator.contract.paired import Samples
from orchestrator.evidence import queries
from orchestrator.evidence.models import Attempt
from orchestrator.gating.prepare.references import ReferenceChoice
from orchestrator.gating.prepare.stored_results import Match, StoredResults
from orchestrator.gating.project import GateRequest
from orchestrator.plan.options import Options
from orchestrator.plan.step_spec import StepSpec
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.cells import judge, needs_reference
from orchestrator.verdict.fast import waits_for_a_screen

_GUESSED_SECONDS = {"build": 300.0, "served": 1800.0, "plain": 120.0}


@dataclass(frozen=True)
class PlannedStep:
    spec: StepSpec
    source_key: str
    kernel_free_key: str
    reference: ReferenceChoice
    known: dict[str, Match]
    not_reused: str | None
    seconds: float
    from_history: bool
    chance_of_failure: float
    gives_samples: bool
    """Whether the last result of its series had per-sample marks."""
    standby: bool = False
    outlast: float | None = None
    to_outdo: Samples | None = None
    held_back: bool = False
    """Under `--fast`: it goes to the box only if the screen finds a difference."""

    @property
    def likely_reused(self) -> Attempt | None:
        """The box's identity still has to match."""
        by_sources = [match.attempt for key, match in self.known.items() if key != match.attempt.result.objects_key]
        return max(by_sources, key=lambda attempt: attempt.order, default=None)

    @property
    def is_early(self) -> bool:
        """The screen and the speed come before all else, since they see what the long jobs cannot."""
        return bool(self.spec.job and (self.spec.job.screens or self.spec.job.measures_speed))

    @property
    def cannot_be_judged(self) -> bool:
        return needs_reference(self.spec.rules) and "spec" not in self.reference.facts

    def fails(self, attempt: Attempt) -> bool:
        control = None if self.reference.facts.get("only_supports") else self.reference.stored
        return judge(attempt, self.spec.expect, control, self.spec.keeps_tests).status == "fail"


def planned_step(
    results: StoredResults,
    spec: StepSpec,
    stack: Stack,
    options: Options,
    reference: ReferenceChoice,
    by_objects: bool = True,
) -> PlannedStep:
    session, planner = results.session, results.planner
    source_key = planner.source_key(spec, stack.tree)
    kernel_free_key = planner.kernel_free_key(spec, stack.tree) if by_objects else ""
    hosts = planner.config.settings.targets[spec.target].host
    base_key = planner.source_key(spec, stack.base_tree)
    known, refusals = {}, []
    for key, match in ({} if options.rerun else _newest(results, source_key, kernel_free_key, stack, hosts)).items():
        if refusal := _refusal(match, spec, options, reference, base_key):
            refusals += [refusal] if key != match.attempt.result.objects_key else []
        else:
            known[key] = match
    not_reused = "`--rerun` was given" if options.rerun else next(iter(refusals), None)
    if not not_reused and all(key == match.attempt.result.objects_key for key, match in known.items()):
        not_reused = results.what_changed(spec, stack.tree)
    usual = queries.usual_seconds(session, spec.series)
    guess = _GUESSED_SECONDS["build" if not spec.job else "served" if spec.profile else "plain"]
    return PlannedStep(
        spec,
        source_key,
        kernel_free_key,
        reference,
        known,
        not_reused,
        usual or (spec.job and spec.job.typical) or guess,
        usual is not None,
        queries.chance_of_failure(session, spec.series) if spec.job else 0,
        bool(
            spec.rules.get("draw")
            and not known
            and (last := queries.newest_whole(session, spec.series))
            and last.samples
        ),
    )


def staged(request: GateRequest, steps: list[PlannedStep]) -> list[PlannedStep]:
    """One target's checks, with those held back that a screen may spare."""

    def waits(step: PlannedStep) -> bool:
        beside = [other.spec.rules for other in steps if other.spec.profile_name == step.spec.profile_name]
        return waits_for_a_screen(request.options, request.stack, step.spec.rules, beside)

    return [replace(step, held_back=waits(step) and not step.likely_reused) for step in steps]


def soonest_failure_first(steps: list[PlannedStep]) -> list[PlannedStep]:
    return sorted(steps, key=lambda step: (not step.is_early, step.seconds / step.chance_of_failure))


def _newest(
    results: StoredResults, source_key: str, kernel_free_key: str, stack: Stack, hosts: list[str]
) -> dict[str, Match]:
    """For each key, the newest attempt that may fit. If that cannot be reused, no older one is."""
    newest: dict[str, Match] = {}
    for match in results.by_sources(source_key, stack.tree):
        if match.attempt.result.stopped == "outlasted":
            continue
        earlier = newest.get(match.key)
        if match.attempt.host in hosts and (not earlier or (earlier.fit.ruled_out and not match.fit.ruled_out)):
            newest[match.key] = match
    for match in results.by_objects(kernel_free_key, stack.tree) if kernel_free_key else ():
        if match.fit.ruled_out or match.attempt.host not in hosts:
            continue
        for key, other in list(newest.items()):
            if other.attempt.result.objects_key == match.key and other.attempt.order < match.attempt.order:
                del newest[key]
        newest[match.key] = match
    return newest


def _refusal(match: Match, spec: StepSpec, options: Options, reference: ReferenceChoice, base_key: str) -> str | None:
    """Why a stored attempt does not answer this step."""
    attempt, result = match.attempt, match.attempt.result
    if match.fit.ruled_out:
        return match.fit.ruled_out
    if match.fit.doubt and not spec.job:
        return "only a new build can show whether the changed files matter"
    if match.is_void or (attempt.outcome == "failed" and not _failure_stands(match, base_key)):
        return "its last try may have failed for something outside the tree"
    if result.stopped:
        same_reference = reference.stored and reference.stored.id == attempt.stopped_against
        answers = result.stopped == "regression" or (options.fast and spec.job and spec.job.takes(result.stopped))
        return None if same_reference and answers else "its last try stopped early"
    if result.throttled and limits.speed_metrics(spec.expect):
        fails = judge(attempt, spec.expect, reference.stored).status == "fail"
        return None if fails else "the GPU was throttled during its last try"
    return None


def _failure_stands(match: Match, base_key: str) -> bool:
    """A build's failure shows by its error that it will last. A job's may be chance, and blames no one anew."""
    if not match.attempt.result.lasting:
        return False
    blamed = [(cell, (cell.ruling or {}).get("blame")) for cell in match.cells]
    is_the_bases_own = any(cell.source_key == base_key and blame in ("stack", "base") for cell, blame in blamed)
    on_this_base = any(cell.base_key == base_key and blame == "stack" for cell, blame in blamed)
    return match.attempt.job is None or is_the_bases_own or on_this_base
