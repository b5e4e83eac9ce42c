"""How many real builds `train pick` needs, counted in the stand-in's ledger. Controls count too."""

import pytest

from tests.rigs.sixteen import sixteen

pytestmark = pytest.mark.heavy

HEADER = "kernels/gb10/common/kernel.cuh"


@pytest.mark.parametrize(("kind", "limit"), [("located", 3), ("unlocated", 16)])
@pytest.mark.parametrize(("bad", "fixers"), [(0, (15, 7)), (8, (7, 9)), (15, (3, 12))])
def test_one_bad_pr_among_16_on_a_broken_base(lab, kind, limit, bad, fixers):
    lab.only("strix")
    (dropped,) = lab.train("pick", sixteen(lab, kind, bad, fixers), "--json").json["dropped"]
    assert dropped["number"] == 300 + bad
    assert bool(dropped["diagnostics"][0].get("located")) == (kind == "located")
    assert len(lab.ledger("build-start")) <= limit


def test_a_header_change_is_blamed_for_the_bases_lines_and_a_second_pick_builds_nothing(lab):
    lab.only("sparky", "strix")
    lab.pull_request(220, {HEADER: (lab.engine / HEADER).read_text().replace("GRID_SIZE", "GRID_SPAN")})
    for _ in range(2):
        picked = lab.train("pick", "main+197+220+204+212+210", "--json").json
        assert [pr["number"] for pr in picked["dropped"]] == [220]
        assert len(lab.ledger("build-start", "strix")) == 3


def test_of_two_prs_that_only_fail_together_one_stays(lab):
    lab.only("strix")
    for number in (220, 221):
        lab.pull_request(number, {f"kernels/strix-hip/common/k{number}.cu": "int twice = 1;\n"})
    picked = lab.train("pick", "main+220+197+221+204", "--json").json
    assert [pr["number"] for pr in picked["dropped"]] in ([220], [221])
