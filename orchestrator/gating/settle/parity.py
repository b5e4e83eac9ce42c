"""A parity job's targets disagree. Did they on the base?"""

from orchestrator.evidence.columns import Ruling
from orchestrator.evidence.models import Attempt
from orchestrator.gating.settle import blame
from orchestrator.gating.settle.inquiry import Inquiry, Waiting
from orchestrator.verdict.parity import mismatches, peers_of, printed_by


def rule_on_parity(inquiry: Inquiry) -> Ruling:
    cell, gate, base = inquiry.cell, inquiry.gate, inquiry.base
    required, peers = set(gate.required_targets), peers_of(cell)
    ours = mismatches(cell, printed_by(peers), required)
    if not ours:
        return Ruling()
    inquiry.suspect = True
    peers = [peer for peer in peers if peer.target in required or cell.target not in required]
    controls = {peer.target: _on_the_base(Inquiry(inquiry.results, inquiry.earlier, gate, peer)) for peer in peers}
    if broken := [attempt for attempt in controls.values() if attempt.outcome != "measured"]:
        return blame.on_the_base(inquiry, blame.how_it_fails(broken[0]))
    theirs = mismatches(cell, {name: attempt.result.cases for name, attempt in controls.items()}, required)
    if ours.keys() - theirs.keys():
        return blame.on_what_was_added(inquiry, base)
    return blame.on_the_base(inquiry, "has the same mismatch")


def _on_the_base(inquiry: Inquiry) -> Attempt:
    if not inquiry.run.is_over:
        raise Waiting("waiting for the other targets")
    return inquiry.ours if inquiry.sees_only(inquiry.base) else inquiry.result_of(inquiry.base, not inquiry.takes_hours)
