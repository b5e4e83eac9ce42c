"""A build or a job has failed. Does the base fail there too, now, on that box?"""

import re

from orchestrator.evidence.columns import Origin, Ruling
from orchestrator.evidence.models import Attempt
from orchestrator.gating.settle import blame
from orchestrator.gating.settle.inquiry import AskAgain, Inquiry, Unanswered
from orchestrator.source.stack.model import Stack

_MISSING_FILE = re.compile(r"No such file|not found|cannot open")


def rule_on_failure(inquiry: Inquiry) -> Ruling:
    base, ours = inquiry.base, inquiry.ours
    # Its control may have run before the box broke, too.
    before = inquiry.passed_before(inquiry.gate.stack, ours)
    if before and before.run and before.run.gate is inquiry.gate and before.shares_host_with(ours):
        return blame.on_the_box(inquiry, inquiry.gate.stack.spec, before, ours)
    control = _outcome_of(inquiry, base)
    if control.outcome == "measured":
        if _has_failed_alike(inquiry, base):
            return blame.on_the_base(inquiry, "has failed the same tests at other times")
        return _against_the_stack(inquiry, base, control)
    if control.job and control.result.failed_tests and set(ours.result.failed_tests) - set(control.result.failed_tests):
        return _against_the_stack(inquiry, base, control)
    if before := inquiry.passed_before(base, control):
        return blame.on_the_box(inquiry, base.spec, before, control)
    sign = ours.result.sign if control.result.sign or control.job != ours.job else None
    for state in inquiry.earlier.passes(inquiry.spec):
        if not state.is_part and (sign or inquiry.takes_hours or (inquiry.cell.is_build and ours.result.lasting)):
            break
        tried = _outcome_of(inquiry, state.stack)
        if tried.outcome == "measured":
            return _against_the_stack(inquiry, state.stack, tried)
        # Its pass may be under another key, if a setting that cannot change a result has been edited since.
        same = (state.cell.tree, state.attempt.series) == (state.stack.tree, tried.series)
        if before := inquiry.passed_before(state.stack, tried) or (state.attempt if same else None):
            return blame.on_the_box(inquiry, state.stack.spec, before, tried)
    if sign:
        return blame.on_a_sign(inquiry, sign)
    return blame.on_the_base(inquiry, f"{blame.how_it_fails(control)} there")


def _outcome_of(inquiry: Inquiry, stack: Stack) -> Attempt:
    if inquiry.sees_only(stack):
        return inquiry.ours
    builds = inquiry.builds_of(stack)
    # A stack that has never built can only spare a PR the blame. And `pick` asks only whether the box is sound.
    is_pick = inquiry.gate.origin is Origin.PICK
    if builds and all(build.outcome == "failed" and (build.result.lasting or is_pick) for build in builds):
        return builds[0]
    return inquiry.result_of(stack, fresh=True)


def _has_failed_alike(inquiry: Inquiry, base: Stack) -> bool:
    failed = set(inquiry.ours.result.failed_tests)
    earlier = [attempt.result for attempt in inquiry.attempts_on(base) if not attempt.result.sign]
    return bool(failed) and failed <= {test for result in earlier for test in result.failed_tests}


def _against_the_stack(inquiry: Inquiry, sound: Stack, control: Attempt) -> Ruling:
    # The box may have caused this failure, and recovered just before the control ran.
    ours = inquiry.ours
    was_repaired = ours.job is None and not ours.result.lasting and control.box_was_touched_since(ours)
    if (may_be_chance(ours) or was_repaired) and not inquiry.earlier_failures and not inquiry.was_settled:
        raise AskAgain(afresh=True)
    return blame.on_what_was_added(inquiry, sound)


def may_be_chance(failure: Attempt) -> bool:
    """All but a compile error, and a test that is on record as failed."""
    result = failure.result
    if result.transient:
        return True
    if failure.job:
        return not result.failed_tests
    is_a_compile_error = all(
        error["line"] and not _MISSING_FILE.search(error["message"]) for error in result.diagnostics
    )
    return not result.lasting and not is_a_compile_error


def refuse_a_lucky_pass(inquiry: Inquiry) -> None:
    """Code can fail by chance too, so a second try turns a failure into a pass only after a sign of the box."""
    for failure in inquiry.earlier_failures:
        has_changed = inquiry.ours.box_changes_since(failure) or inquiry.ours.box_was_touched_since(failure)
        if not failure.result.transient and (failure.result.hung or not has_changed):
            reason = f"{failure.result.reason}; that did not happen again at a second try, so nobody is blamed"
            raise Unanswered(f"{reason}. Gate it again", void=True)
