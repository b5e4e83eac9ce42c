"""The reference story, over three real sshd servers."""

from tests.rigs.lab import GOOD


def test_two_fixes_work_only_together(lab):
    lab.over_ssh()
    for stack in ("main", "main+197", "main+204"):
        ran = lab.gate(stack, "--build-only", expect=1)
        assert (ran.json["reason"].partition(";")[0], ran.json["blame"]) == ("strix does not build", "base")
        assert [target["build"]["status"] for target in ran.json["targets"]] == ["pass", "fail", "fail"]
    assert (
        ran.target()["build"]["diagnostics"][0].items()
        >= {
            "file": "kernels/gb10/common/rms_norm.cu",
            "line": 3,
            "via": "kernels/strix-hip/common/rms_norm.cu",
            "pr": None,
        }.items()
    )

    ran = lab.gate(GOOD)
    assert ran.json["verdict"] == "pass"
    assert ran.gate()["metrics"] == {"overall_accuracy": 84.42, "normalized_single_turn_score": 75.22, "samples": 995}
    assert ran.gate("sparky", "agentic-webserver")["score"] == "50/50, 50/50, 12.43 s/turn"
    assert lab.strays() == []
