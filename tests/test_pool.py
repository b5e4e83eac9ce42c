"""A `host` list spreads a target's gates over its free boxes."""

import fcntl

from tests.rigs.lab import GOOD, wait_for
from tests.rigs.pool import pool_of


def test_gates_run_side_by_side_on_the_free_boxes_and_speed_stays_on_one_host(lab):
    servers = pool_of(lab, lab.only("strix"), "down", "busy", "one", "two")
    servers["down"].stop()
    colleague = lab.enter_context((servers["busy"].home / "lock").open("w"))
    fcntl.flock(colleague, fcntl.LOCK_EX)
    release = lab.folder / "release"
    lab.knobs(strix={"fault": "block", "at_sample": 5, "at_iteration": 1, "until": str(release)})

    controller = lab.spawn("gate", GOOD, "--json")
    wait_for(lambda: len(lab.ledger("benchmark-start")) == 2)
    assert not lab.ledger("benchmark-finish")
    release.touch()
    hosts = {gate["job"]: gate["host"] for gate in lab.finish(controller, 0).target()["gates"]}
    assert sorted(hosts.values()) == ["one", "two"]

    # Alone, the gate would go to the first free box; its reference ran on the second.
    lab.only("strix", jobs=["agentic-webserver"])
    agentic = lab.gate(f"{GOOD}+212", "--against", GOOD).gate(job="agentic-webserver")
    assert agentic["host"] == hosts["agentic-webserver"] == "two"
    assert "s_per_turn" in agentic["reference"]["delta"]
