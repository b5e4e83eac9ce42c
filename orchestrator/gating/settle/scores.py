"""A job has given its scores. Choose the control that they are held against; docs/verdicts.md has the table."""

from dataclasses import replace

from orchestrator.contract import limits
from orchestrator.evidence import queries
from orchestrator.evidence.columns import Ruling
from orchestrator.evidence.models import Attempt
from orchestrator.gating.prepare.earlier import State
from orchestrator.gating.prepare.references import withheld
from orchestrator.gating.prepare.support import supports
from orchestrator.gating.settle import alternating, blame
from orchestrator.gating.settle.failures import may_be_chance
from orchestrator.gating.settle.inquiry import AskAgain, Inquiry, Unanswered
from orchestrator.kinds import kind_of
from orchestrator.source.stack.model import Stack
from orchestrator.verdict import speeds
from orchestrator.verdict.cells import missing_metrics, never_given
from orchestrator.verdict.start_errors import unexplained

_MOST_FILES_SEARCHED = 1000
_DAILY_DRIFT_IN_LIMITS = 3


class NoControl(Exception):
    """A stack that was to be the control gives no valid result."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def rule_on_scores(inquiry: Inquiry) -> Ruling:
    if against := inquiry.gate.against:
        return _as_asked(inquiry, against)
    if inquiry.gate.stack.is_bare:
        return _of_a_bare_base(inquiry)
    base = inquiry.base
    if not inquiry.suspect and not inquiry.sees_only(base) and not inquiry.valid_results(base):
        if not _needs_a_control(inquiry):
            return Ruling()
        if inquiry.takes_hours and (ruling := _without_measuring_the_base(inquiry)) is not None:
            return ruling
    try:
        return _held_against(inquiry, base, "the base")
    except NoControl as broken:
        return _with_a_broken_base(inquiry, broken.attempt)


def _held_against(inquiry: Inquiry, stack: Stack, how: str) -> Ruling:
    if inquiry.sees_only(stack):
        inquiry.hold_against(inquiry.ours, stack.spec, f"{how}: this step reads nothing that differs")
        return _shortfall(inquiry, stack, inquiry.ours) if inquiry.falls(inquiry.ours) else Ruling()
    stored = inquiry.valid_results(stack)
    holding = [attempt for attempt in stored if not inquiry.falls(attempt)]
    if stored:
        inquiry.hold_against(stored[0], stack.spec, how)
        if len(holding) == len(stored) and not alternating.is_in_doubt(inquiry, stored):
            return Ruling()
        is_plain = not holding and not unexplained(inquiry.ours, stored[0])
        if inquiry.takes_hours and is_plain and not inquiry.ours.box_was_touched_since(stored[0]):
            return _shortfall(inquiry, stack, stored[0])
    # The box may have changed in a way that no `identify` shows, so the base runs again before anyone is blamed.
    control = inquiry.result_of(stack, fresh=bool(stored))
    if stored and control.result.stopped == "outlasted":
        return _shortfall(inquiry, stack, stored[0])
    # Giving the control up would leave the stack to its absolute limits.
    is_cheap = control.job is None or not inquiry.takes_hours
    if (
        control.outcome == "failed"
        and is_cheap
        and may_be_chance(control)
        and not inquiry.passed_before(stack, control)
    ):
        inquiry.try_once_more(stack, control)
    if control.job is None or not control.whole:
        raise NoControl(control)
    if not control.is_reference_for(inquiry.cell.expect):
        if inquiry.falls(None):
            return _shortfall(inquiry, stack, control)
        raise NoControl(control)
    holds = inquiry.hold_against(control, stack.spec, how)
    only_speeds_matter = not inquiry.falls(None) and not inquiry.falls_apart_from(_speeds(inquiry), control)
    if only_speeds_matter and alternating.is_in_doubt(inquiry, [control]):
        alternating.settle_speeds(inquiry, stack)
        is_slower = any(ratio["answer"] == "slower" for ratio in inquiry.facts["speeds"])
        return blame.on_what_was_added(inquiry, stack) if is_slower else Ruling()
    if holds:
        return Ruling()
    if ((holding and inquiry.was_reused) or unexplained(inquiry.ours, control)) and inquiry.times_asked == 1:
        raise AskAgain(afresh=True)
    return _shortfall(inquiry, stack, control)


def _shortfall(inquiry: Inquiry, stack: Stack, control: Attempt) -> Ruling:
    """The result breaks a limit. It is the stack's fault only where the control does better."""
    cell, ours = inquiry.cell, inquiry.ours
    comparison = ours.compared_with(inquiry.reference, cell.expect, cell.keeps_tests)
    own = ours.whole and _outside_limits(ours, cell.expect) - _outside_limits(control, cell.expect)
    if not (own or comparison.regressions or comparison.lopsided or unexplained(ours, control)):
        return _shared_shortfall(inquiry, stack, control)
    if _needs_a_second_try(inquiry, control):
        raise AskAgain(afresh=True, most=speeds.MOST_STARTS + 2)
    return blame.on_what_was_added(inquiry, stack)


def _needs_a_second_try(inquiry: Inquiry, control: Attempt) -> bool:
    """Whether the box may have been worse during the stack's run than during its control's."""
    ours = inquiry.ours
    if inquiry.was_settled:
        return False
    if not inquiry.falls_apart_from(_speeds(inquiry), control):
        # Anything else that ran on the box for a while would slow one start down.
        return [each for each in inquiry.valid_results(inquiry.gate.stack) if _is_slow(inquiry, each, control)] == [
            ours
        ]
    noisy = kind_of(inquiry.cell.rules).noisy_metrics
    if noisy and not inquiry.falls_apart_from(noisy, control):
        return inquiry.times_asked == 1
    has_changed = control.order > ours.order and control.box_was_touched_since(ours)
    return inquiry.times_asked == 1 and (has_changed or (inquiry.was_reused and not inquiry.takes_hours))


def _speeds(inquiry: Inquiry) -> list[str]:
    return [name for name, own in inquiry.cell.expect.items() if own.get("same_host")]


def _is_slow(inquiry: Inquiry, attempt: Attempt, control: Attempt) -> bool:
    return attempt.compared_with(control, {name: inquiry.cell.expect[name] for name in _speeds(inquiry)}).fails


def _shared_shortfall(inquiry: Inquiry, stack: Stack, control: Attempt) -> Ruling:
    cell = inquiry.cell
    shared = _outside_limits(control, cell.expect)
    for before in inquiry.attempts_on(stack):
        if before.whole and before.order < control.order and not shared & _outside_limits(before, cell.expect):
            return blame.on_the_box(inquiry, stack.spec, before, control)
    _refuse_unknown_metrics(inquiry)
    if stack.tree != inquiry.base.tree:
        return Ruling(because=f"{stack.spec} is outside that limit too, so no PR is named")
    return blame.on_the_base(inquiry, "is outside that limit too")


def _as_asked(inquiry: Inquiry, against: Stack) -> Ruling:
    session, stack = inquiry.results.session, inquiry.gate.stack
    stored = [attempt for attempt in inquiry.valid_results(against) if attempt is not inquiry.ours]
    if not (stored or inquiry.suspect or _needs_a_control(inquiry)):
        return Ruling()
    imported = queries.linked_import(session, inquiry.results.planner.source_key(inquiry.spec, against.tree))
    if imported and not stored and not inquiry.gate.options.rerun and imported.is_reference_for(inquiry.cell.expect):
        holds = inquiry.hold_against(imported, against.spec, "as asked")
        return Ruling() if holds else Ruling(because="an import blames no PR")
    try:
        if inquiry.gate.options.rerun and not inquiry.sees_only(against):
            inquiry.result_of(against, fresh=True)
        ruling = _held_against(inquiry, against, "as asked")
    except NoControl as broken:
        if inquiry.falls(None):
            return Ruling(because=f"{against.spec} {blame.how_it_fails(broken.attempt)}, so no PR is named")
        fix = f"settle it with `train gate {stack.spec} --against STACK`, naming a stack that works"
        raise Unanswered(
            f"nothing to judge against: {against.spec} {blame.how_it_fails(broken.attempt)}; {fix}"
        ) from None
    is_a_part = against.base == stack.base and {pr.head for pr in against.merged} < {pr.head for pr in stack.merged}
    if ruling.get("blame") in ("stack", "base") and not is_a_part and not stack.is_bare:
        return Ruling(because=f"{against.spec} is not a part of this stack, so no PR is named")
    return ruling


def _without_measuring_the_base(inquiry: Inquiry) -> Ruling | None:
    """A pass that saves the base's hours, if one can be had."""
    because = f"{inquiry.base.spec} has no result, and one takes hours"
    inquiry.facts = withheld(inquiry.results, inquiry.spec, inquiry.ours)
    ours, stored = inquiry.ours, supports(inquiry.results, inquiry.earlier, inquiry.spec, inquiry.base)
    comparable = [each for each in stored if each.attempt is not ours and inquiry.can_compare(each.attempt)]
    usable = [each for each in comparable if not ours.box_changes_since(each.attempt)]
    # A draw that stopped early speaks only of the result that it was held against.
    usable = [each for each in usable if each.attempt.id == ours.stopped_against] or usable
    if usable:
        support = next((each for each in usable if inquiry.falls(each.attempt)), usable[0])
        holds = inquiry.hold_against(support.attempt, support.spec, support.how, only_supports=True)
    else:
        holds = _holds_against_an_import(inquiry)
    return Ruling(because=because) if holds and _is_covered(inquiry) else None


def _with_a_broken_base(inquiry: Inquiry, failure: Attempt) -> Ruling:
    base = inquiry.base
    broken = f"{base.spec} {blame.how_it_fails(failure)}"
    before = inquiry.passed_before(base, failure) if failure.outcome == "failed" else None
    if before and not failure.box_changes_since(before):
        cause = failure.result.sign or "the same content passed before, so check the box"
        raise Unanswered(f"its control gave no answer: {broken}: {cause}", "box")
    if inquiry.ours.compared_with(failure, inquiry.cell.expect, inquiry.cell.keeps_tests).regressions:
        inquiry.hold_against(failure, base.spec, "the base")
        return blame.on_what_was_added(inquiry, base)
    inquiry.reference, inquiry.facts = None, withheld(inquiry.results, inquiry.spec, inquiry.ours)
    for state in inquiry.earlier.passes(inquiry.spec):
        if inquiry.sees_only(state.stack) or _is_not_worth_hours(inquiry, state):
            continue
        try:
            return _held_against(inquiry, state.stack, state.how) or Ruling(because=broken)
        except NoControl:
            inquiry.reference, inquiry.facts = None, {}
    if failure.result.sign:
        raise Unanswered(f"its control gave no answer: {broken}: {failure.result.sign}", "box")
    if _holds_against_an_import(inquiry):
        return Ruling(because=broken)
    _refuse_unknown_metrics(inquiry)
    return blame.on_the_base(inquiry, blame.how_it_fails(failure))


def _of_a_bare_base(inquiry: Inquiry) -> Ruling:
    ours, base = inquiry.ours, inquiry.base
    good = inquiry.earlier.last_good_state(inquiry.spec, inquiry.cell)
    if good and good.attempt is ours:
        _hold_as_before(inquiry, good)
    elif good and inquiry.sees_only(good.stack):
        if good.attempt.series == ours.series and not _keeps_up_with(inquiry, good):
            return blame.on_the_box(inquiry, "the same content", good.attempt, ours)
        if inquiry.reference and (unexplained(ours, inquiry.reference) or _has_only_drifted(inquiry, good)):
            inquiry.hold_against(ours, good.stack.spec, "the same content")
    elif good and (_needs_a_control(inquiry) or inquiry.suspect or inquiry.is_valid(good.attempt)):
        ruling = _against_a_good_state(inquiry, good)
        if ruling is not None:
            return ruling
    if not inquiry.reference:
        inquiry.facts = withheld(inquiry.results, inquiry.spec, ours)
        _holds_against_an_import(inquiry)
    if not inquiry.falls(inquiry.reference):
        return Ruling() if inquiry.reference else Ruling(because="no earlier state of the base has a like result")
    if inquiry.falls(None):
        return _shared_shortfall(inquiry, base, ours)
    return blame.on_what_was_added(inquiry, replace(base, spec=inquiry.facts["spec"]))


def _against_a_good_state(inquiry: Inquiry, good: State) -> Ruling | None:
    """None if that state gives no result today, and its old one must do."""
    like_for_like = good.attempt.series == inquiry.ours.series
    keeps_up = not like_for_like or _keeps_up_with(inquiry, good)
    try:
        ruling = _held_against(inquiry, good.stack, good.how)
    except NoControl:
        inquiry.facts["only_supports"] = True
        return None
    today = inquiry.reference
    if ruling or keeps_up or not today:
        return ruling
    _keeps_up_with(inquiry, good)
    return blame.on_the_box(inquiry, good.stack.spec, good.attempt, today)


def _keeps_up_with(inquiry: Inquiry, good: State) -> bool:
    """With the result that it had then, whatever the box has become."""
    inquiry.hold_against(good.attempt, good.cell.spec, good.how)
    if _has_only_drifted(inquiry, good) or (inquiry.ours.result.throttled and not inquiry.falls(good.attempt)):
        return True
    comparison = inquiry.ours.compared_with(good.attempt, inquiry.cell.expect, inquiry.cell.keeps_tests)
    return not (comparison.regressions or comparison.lopsided)


def _has_only_drifted(inquiry: Inquiry, good: State) -> bool:
    """From one day to another, a box moves a speed by more than the `speed` job's fine limits."""
    ours, expect = inquiry.ours, inquiry.cell.expect
    if not kind_of(inquiry.cell.rules).measures_speed or ours.box_changes_since(good.attempt):
        return False
    coarse = speeds.scaled(expect, _DAILY_DRIFT_IN_LIMITS)
    return inquiry.falls(good.attempt) and not ours.compared_with(good.attempt, coarse).regressions


def _hold_as_before(inquiry: Inquiry, good: State) -> None:
    """A result proves nothing against itself, so it keeps the reference that it passed against."""
    cell, gate = good.cell, good.cell.gate
    if cell.acceptance:
        inquiry.hold_against(good.attempt, cell.spec, f"accepted by {cell.acceptance.who}: {cell.acceptance.why}")
    elif cell.reference and (cell.reference is not good.attempt or (gate and gate.stack.is_bare)):
        facts = cell.reference_facts
        inquiry.hold_against(cell.reference, facts.get("spec", cell.reference.spec), facts.get("how", good.how))
        inquiry.facts["speeds"] = facts.get("speeds", [])


def _holds_against_an_import(inquiry: Inquiry) -> bool:
    """By its absolute limits alone, if there is none."""
    session = inquiry.results.session
    found = queries.linked_import(session, str(inquiry.cell.base_key)) or queries.newest_import(
        session, inquiry.cell.series
    )
    if found and found.is_reference_for(inquiry.cell.expect):
        return inquiry.hold_against(found, found.spec, "imported", only_supports=True)
    return not inquiry.falls(None)


def _needs_a_control(inquiry: Inquiry) -> bool:
    if inquiry.ours.result.start_errors:
        return True
    return bool(limits.relative_metrics(inquiry.cell.expect) or inquiry.ours.samples or _counts_tests(inquiry))


def _counts_tests(inquiry: Inquiry) -> bool:
    """Whether the base may have tests to hold the stack to, even if the stack has written none."""
    cell, results = inquiry.cell, inquiry.results
    if not cell.keeps_tests:
        return False
    if queries.has_run_tests(results.session, cell.series) or "junit" in cell.conditions.get("job.run", ""):
        return True
    changed = results.planner.repo.changed_paths(inquiry.base.tree, cell.tree)[:_MOST_FILES_SEARCHED]
    return bool(
        changed and results.planner.repo.text("grep", "-liI", "junit", inquiry.base.tree, "--", *changed, ok=(0, 1))
    )


def _is_covered(inquiry: Inquiry) -> bool:
    """Whether each relative limit has a reference, or an absolute limit behind it."""
    if unexplained(inquiry.ours, inquiry.reference):
        return False
    expect = inquiry.cell.expect
    compared = inquiry.ours.compared_with(inquiry.reference, expect).before
    if _counts_tests(inquiry) and not inquiry.reference:
        return False
    return all(name in compared or limits.is_bounded(expect[name]) for name in expect)


def _is_not_worth_hours(inquiry: Inquiry, state: State) -> bool:
    if not inquiry.takes_hours or inquiry.suspect or inquiry.valid_results(state.stack):
        return False
    if unexplained(inquiry.ours, state.attempt):
        return False
    return not _counts_tests(inquiry) and all(map(limits.is_bounded, inquiry.cell.expect.values()))


def _outside_limits(attempt: Attempt, expect: limits.Expect) -> set[str]:
    return {name for name in expect if limits.breaches(attempt.result.metrics, {name: expect[name]})}


def _refuse_unknown_metrics(inquiry: Inquiry) -> None:
    if missing := missing_metrics(inquiry.ours, inquiry.cell.expect):
        raise Unanswered(never_given(inquiry.ours, missing))
