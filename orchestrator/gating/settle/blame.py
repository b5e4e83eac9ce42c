"""Rulings that blame someone, in the words of the headline."""

from orchestrator.evidence.columns import Ruling
from orchestrator.evidence.models import Attempt
from orchestrator.figures import some
from orchestrator.gating.settle.inquiry import AskAgain, Inquiry
from orchestrator.source.stack.model import Stack
from orchestrator.verdict.start_errors import unexplained


def on_what_was_added(inquiry: Inquiry, sound: Stack) -> Ruling:
    """`sound` passes where the stack does not, so the fault came with whatever the stack adds to it."""
    stack, verb = inquiry.gate.stack, "passes"
    if inquiry.cell.is_build:
        verb = "builds"
    elif inquiry.reference and unexplained(inquiry.ours, inquiry.reference):
        verb = "does not log that"
    elif inquiry.ours.result.metrics or inquiry.ours.result.failed_tests:
        verb = "does better"
    theirs = {pr.head for pr in sound.merged}
    added = [pr.label for pr in stack.merged if pr.head not in theirs]
    if stack.is_bare:
        accept = f". If it is intended, run `train accept {inquiry.gate.id} --why TEXT`" if inquiry.ours.whole else ""
        return Ruling(blame="base", because=f"{sound.spec} {verb}, so the fault is in the base itself{accept}")
    if sound.base != stack.base:
        return Ruling(
            blame="base",
            because=f"{sound.spec} {verb}, but the base has changed since and is broken, so no PR is named",
        )
    where = added[0] if len(added) == 1 else f"this stack, among {some(added)}"
    return Ruling(blame="stack", because=f"{sound.spec} {verb} there, so the fault is in {where}")


def on_the_base(inquiry: Inquiry, what: str) -> Ruling:
    stack = inquiry.gate.stack
    if stack.is_bare:
        because = "the fault is in the base itself"
    else:
        because = f"the base, {stack.base_name}, {what}, so no PR is to blame"
    if not inquiry.cell.is_build:
        because += f". `train gate {stack.spec} --rerun` tries again"
    return Ruling(blame="base", because=because)


def on_the_box(inquiry: Inquiry, content: str, before: Attempt, now: Attempt) -> Ruling:
    """The same content passed before, and does not now."""
    changes = now.box_changes_since(before)
    if not changes and inquiry.was_reused and inquiry.times_asked == 1:
        raise AskAgain(afresh=True)
    gate = f" in gate {before.run.gate_id}" if before.run else ""
    named = (
        "; ".join(changes[:2]) if changes else now.result.sign or "something on it has changed, or the step is flaky"
    )
    because = f"{content} passed{gate} and does not now, so the box is at fault and no PR is: {named}"
    if inquiry.gate.stack.is_bare and inquiry.ours.whole:
        because += f". If that is intended, run `train accept {inquiry.gate.id} --why TEXT`"
    return Ruling(blame="box", because=because, void=not changes)


def on_a_sign(inquiry: Inquiry, sign: str) -> Ruling:
    also = "" if inquiry.gate.stack.is_bare else f"{inquiry.base.spec} fails there too, so no PR is to blame: "
    return Ruling(blame="box", because=f"{also}{sign}", void=True)


def how_it_fails(attempt: Attempt) -> str:
    if attempt.job is None:
        return "does not build"
    return "fails that job" if attempt.outcome == "failed" else "gives no whole result of that job"
