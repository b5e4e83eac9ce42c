import pytest

from benchmarks import chaos


@pytest.mark.heavy
def test_random_faults_change_no_verdict_and_cost_no_result(tmp_path):
    _, counts = chaos.run(tmp_path, faults=25, seed=1)
    assert {name: counts[name] for name in chaos.MUST_BE_ZERO} == dict.fromkeys(chaos.MUST_BE_ZERO, 0)
    assert counts["good stacks"] and counts["bad stacks"] and counts["finished results"]
