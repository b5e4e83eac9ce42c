"""`train pick` on the example project."""

KERNEL = '#include "kernel.cuh"\nKERNEL extra(float *out) { out[0] = 1; }\n'


def test_it_keeps_the_fixes_and_says_why_each_other_pr_is_out(lab):
    lab.only("strix", "r9700")
    lab.pull_request(220, {"kernels/strix-hip/common/extra.cu": KERNEL}, start="refs/pull/214/head")

    ran = lab.train("pick", "main+213+197+214+220+204+212", "--json")

    assert ran.json["stack"]["spec"] == "main+197+204+212"
    reasons = {pr["number"]: pr["reason"] for pr in ran.json["dropped"]}
    assert reasons.keys() == {213, 214, 220}
    assert reasons[213] == "it conflicts with #204 in kernels/gb10/common/embed.cu"
    assert reasons[214].startswith("with it, strix does not build: kernels/gb10/common/rms_norm.cu:")
    assert reasons[220] == "it is stacked on #214, which is left out"
    assert ran.json["stack"]["commit"] in {line["commit"] for line in lab.ledger("build-finish")}
    assert not lab.ledger("build-start", "r9700")
    assert not lab.ledger("serve-start")


def test_nobody_is_blamed_for_a_broken_base_or_box(lab):
    lab.only("strix")
    lab.config["retries"] = 0
    lab.knobs(strix={"build_fault": "no_space"})
    ran = lab.train("pick", "main+211", "--json", expect=3)
    assert (ran.out, "No PR is blamed" in ran.err) == ("", True)

    lab.knobs()
    ran = lab.train("pick", "main+211", "--json", expect=1)
    assert (ran.json["stack"], ran.json["dropped"]) == (None, [])
