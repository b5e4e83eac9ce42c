"""What is the box's trouble gives no answer, and blames nobody."""

import socket

import pytest

from orchestrator.runner.box import processes
from orchestrator.runner.failure_cause import judge_by_tail
from tests.rigs.boxes import Bench, plain_targets, stand_in_gpu, starts
from tests.rigs.lab import wait_for


@pytest.mark.parametrize(
    ("code", "said", "sign", "retried", "reused"),
    [
        (1, "c++: fatal error: Killed signal terminated program cc1plus", "killed", True, False),
        (101, "process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)", "killed", True, False),
        (1, "k.cu:1:1: fatal error: error writing to /tmp/k.s: No space left on device", "full", True, False),
        (2, "./build.sh: line 3: hipcc: command not found", "tool is missing", False, False),
        (101, "error: failed to download from the registry", "download", True, False),
        (1, "CUDA error: uncorrectable ECC error encountered", "hardware fault", True, False),
        (1, "RuntimeError: no CUDA-capable device is detected", "driver", True, False),
        (1, "git: command not found\nk.cu:9:5: error: use of undeclared identifier", None, False, False),
        (1, "k.cu:1:10: fatal error: zlib.h: No such file or directory", None, False, False),
        (1, "k.cu:9:5: error: expected ';' before 'return'", None, False, True),
        (139, "Segmentation fault", None, False, True),
        (1, "test_killed_request ... FAILED", None, False, True),
        (1, "FAILED test_hub.py: model gpt not found", None, False, False),
    ],
)
def test_a_failures_output_gives_a_sign_and_never_the_verdict(code, said, sign, retried, reused):
    ended = judge_by_tail("the job", code, said)
    assert (ended.outcome, ended.retry, ended.lasting) == ("failed", retried, reused)
    assert sign in ended.sign if sign else ended.sign is None


def test_a_signal_from_outside_is_the_boxs_trouble():
    assert judge_by_tail("the build", 137, "").outcome == "trouble"


def test_a_disk_that_was_full_for_a_moment_explains_a_failure_that_does_not_say_so(tmp_path, monkeypatch):
    bench, full = Bench(tmp_path), tmp_path / "full"
    bench.commit({"k.cu": ""})

    class Usage:
        def __init__(self, _):
            self.free = 0 if full.exists() else 10**9
            full.unlink(missing_ok=True)

    monkeypatch.setattr("shutil.disk_usage", Usage)
    result = bench.build(run=f"touch {full}; while [ -e {full} ]; do sleep 0.01; done; exit 1")
    assert (result.outcome, result.reason.partition(";")[0]) == ("trouble", "the disk is full")


def test_trouble_before_and_during_a_build_is_named_and_retried_but_a_verdict_is_not(lab):
    def build(then):
        return {"run": f'echo $$ >>"$LAB/$TRAIN_TARGET"; {then}'}

    cases = {
        "oom": ({"build": build("kill -9 $$")}, "killed by SIGKILL", 2),
        "full": ({"build": build("echo No space left on device; exit 1")}, "the disk is full", 4),
        "tool": ({"needs": {"tools": "no-such-cargo", "disk": "1MB"}}, "`no-such-cargo` is not on the PATH", 0),
        "model": ({"needs": {"files": "~/no-such-model", "disk": "1MB"}}, "~/no-such-model is missing", 0),
        "space": ({"needs": {"disk": "9000TB"}}, "free some space", 0),
        "setup": ({"setup": ". ./no-such-file"}, "`setup` failed", 0),
        "exits": ({"setup": "exit 0"}, "`setup` ends its shell", 0),
    }
    targets = {name: {"build": build("true")} | keys for name, (keys, _, _) in cases.items()}
    broken = {"build": build("echo 'k.cu:1:1: error: no'; exit 1"), "required": False}
    flaky = {"build": build('[ "$(wc -l <"$LAB/flaky")" = 2 ] || kill -9 $$')}
    plain_targets(lab, **targets, broken=broken, flaky=flaky)
    lab.config["retries"] = 1

    ran = lab.gate("main+197", expect=3)

    for name, (_, reason, builds) in cases.items():
        built = ran.target(name)["build"]
        assert (name, built["status"], built["diagnostics"], len(starts(lab, name))) == (name, "incomplete", [], builds)
        assert reason in built["reason"]
    assert (ran.target("broken")["status"], len(starts(lab, "broken"))) == ("fail", 2)
    assert (ran.target("flaky")["status"], len(starts(lab, "flaky"))) == ("pass", 2)
    assert "INCOMPLETE" in lab.train("report", expect=3).out


def test_a_gate_needs_the_right_gpu_to_itself(lab):
    def on_gpu(name, apps="", **keys):
        return stand_in_gpu(lab.folder / f"gpu-{name}", apps) | {"run": f'echo $$ >>"$LAB/{name}"'} | keys

    colleague = "GPU-1, 1, /usr/bin/jupyter\n"
    plain_targets(
        lab,
        frees=on_gpu("frees", colleague),
        busy=on_gpu("busy", colleague, gpu={"wait": "0.1s"}),
        shared=on_gpu("shared", colleague, gpu={"allow": "jupyter"}),
        other=on_gpu("other", arch="sm_90"),
        hot=on_gpu("hot", run='echo 5000000 >"$LAB/gpu-hot/slowdown"'),
        held=on_gpu("held", gpu={"wait": "0.1s"}, needs={"disk": "1MB", "memory": "900TB"}),
        floor=on_gpu("floor", run="sleep 600", needs={"disk": "1MB", "memory_floor": "900TB"}),
    )
    controller = lab.spawn("gate", "main", "--json")
    wait_for(lambda: any("in use by" in path.read_text() for path in lab.folder.glob("boxes/frees/runs/*/journal*")))
    assert starts(lab, "frees") == []
    (lab.folder / "gpu-frees/apps").write_text("")
    ran = lab.finish(controller, 3)

    assert [target["name"] for target in ran.json["targets"] if target["status"] == "pass"] == [
        "frees",
        "shared",
        "hot",
    ]
    assert "jupyter (pid 1), still after" in ran.target("busy")["reason"]
    assert "NVIDIA GB10 (sm_121), not sm_90" in ran.target("other")["reason"]
    assert "of memory is available" in ran.target("held")["reason"]
    assert "memory_floor" in ran.target("floor")["reason"]
    assert starts(lab, "busy") == starts(lab, "other") == starts(lab, "held") == []
    hardware = ran.target("frees")["hardware"]
    assert (hardware["name"], hardware["driver"], hardware["memory_used_mib"]) == ("NVIDIA GB10", "580.95", None)
    throttled = [
        path for path in lab.folder.glob("boxes/*/runs/*/results/*") if '"throttled": true' in path.read_text()
    ]
    assert [path.parts[-5] for path in throttled] == ["hot"]
    assert lab.strays() == []


SERVER = """
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"choices": [{"message": {"content": "Hello."}}]}')
    do_POST = do_GET
if not os.path.exists("on-the-cpu") and not os.path.exists(os.environ["LAB"] + "/no-driver"):
    open(os.environ["LAB"] + "/gpu/apps", "w").write(f"GPU-1, {os.getpid()}, stand-in\\n")
http.server.HTTPServer(("127.0.0.1", int(os.environ["TRAIN_PORT"])), Handler).serve_forever()
"""


def test_a_server_that_answers_from_the_cpu_does_not_pass_and_the_control_says_whose_fault_it_is(lab):
    (lab.folder / "server.py").write_text(SERVER)
    plain_targets(lab, box=stand_in_gpu(lab.folder / "gpu") | {"run": ': >"$LAB/gpu/apps"', "profile": "quiet"})
    lab.config["profiles"] = {"quiet": {"model": "m", "serve": 'python3 "$LAB/server.py"'}}
    lab.pull_request(1, {"on-the-cpu": "yes"})

    ran = lab.gate("main+1", expect=1)
    assert ran.json["blame"] == "stack" and "the server is not on the GPU" in ran.json["reason"]

    (lab.folder / "no-driver").touch()
    assert lab.gate("main+1", "--rerun", expect=3).json["blame"] == "box"

    lab.config["targets"]["box"]["gpu"] = {"probe": False}
    lab.gate("main+1", "--rerun", expect=0)


def test_a_server_that_cannot_start_on_this_box_blames_nobody_and_leaves_nothing(lab):
    serves = {
        "decoy": 'echo $TRAIN_PORT >>"$LAB/port"; sleep 600',
        "driver": "echo 'Error: no CUDA-capable device is detected'; sleep 600",
        "forks": """setsid env -i sh -c 'trap "" TERM; echo $$ >"$0/child"; exec sleep 600' "$LAB" &
                    until [ -s "$LAB/child" ]; do sleep 0.01; done""",
        "never": "sleep 600",
    }
    plain_targets(lab, **{name: {"run": "true", "profile": name} for name in serves})
    lab.config["profiles"] = {name: {"model": "m", "serve": serve} for name, serve in serves.items()}
    lab.config["profiles"]["never"] |= {"timeouts": {"ready": "0.2s"}, "stop": 'touch "$LAB/stopped"'}
    controller = lab.spawn("gate", "main", "--json")
    with socket.create_server(("127.0.0.1", wait_for(lambda: starts(lab, "port"))[0])) as decoy:
        ran = lab.finish(controller, 3)
        decoy.settimeout(5)
        assert decoy.accept()[0].recv(100) == b""

    reasons = {"decoy": "took port", "driver": "driver is not usable", "forks": "foreground", "never": "not ready"}
    for name, reason in reasons.items():
        assert ran.target(name)["status"] == "incomplete"
        assert reason in ran.target(name)["reason"]
    assert (lab.folder / "stopped").exists()
    assert lab.strays() == []
    assert processes.read(starts(lab, "child")[0]) is None
