"""The example project does what its README says, with no help from train. Every score is the stand-in's."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from orchestrator.commands.demo.project import create
from orchestrator.errors import UsageError

FIXES = (197, 204)
FIFTY = ("--yes", "--param", "iterations=50", "--param", "wall_budget_s=100000")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


class Engine:
    def __init__(self, folder):
        self.folder = folder
        self.path = create(folder).parent / "engine"
        self.log = folder / "serve.log"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "ATLAS_HOME": str(folder / "atlas"),
            "TRAIN_TARGET": "box",
            "STANDIN_CONTROL": str(folder / "control.json"),
            "STANDIN_LEDGER": str(folder / "ledger"),
        }

    def run(self, *command, **env):
        return subprocess.run(command, cwd=self.path, env=self.env | env, capture_output=True, text=True)

    def start(self, *command, **streams):
        return subprocess.Popen(command, cwd=self.path, env=self.env, **streams)

    def merge(self, *prs, base="main"):
        assert self.run("git", "checkout", "--detach", base).returncode == 0
        merge = ("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "merge")
        return all(self.run(*merge, f"refs/pull/{pr}/head").returncode == 0 for pr in prs)

    def build(self, hardware="gb10", *prs, base="main", **env):
        assert self.merge(*prs, base=base)
        return self.run("./build.py", ATLAS_TARGET_HW=hardware, **env)

    def objects(self):
        return {path.name: path.read_bytes() for path in self.path.glob("target/kernels/*")}

    def control(self, **knobs):
        (self.folder / "control.json").write_text(json.dumps({"box": knobs, "another": {"never_ready": True}}))

    def ledger(self):
        return [json.loads(line) for line in (self.folder / "ledger").read_text().splitlines()]

    @contextmanager
    def serving(self, *flags):
        with self.log.open("w") as log:
            server = self.start("target/release/spark", "serve", "m", "--port", "0", *flags, stdout=log, stderr=log)
        try:
            wait_for(lambda: " running m\n" in self.log.read_text())
            self.url = "http://" + self.log.read_text().split("Server live and ready at ")[1].split()[0]
            yield server
        finally:
            server.kill()
            server.wait()

    def benchmark_command(self, name="bfcl-subset", *flags):
        return ("target/release/spark", "benchmark", "run", name, "--url", self.url, "--model", "m", *flags)

    def benchmark(self, *args):
        """The finished process, and the frame of the record that it names."""
        done = self.run(*self.benchmark_command(*args))
        path = done.stderr.partition("recorded as ")[2].strip()
        return done, json.loads(Path(path).read_text())["frame"] if path else None


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path)


@pytest.fixture
def built(engine):
    assert engine.build().returncode == 0
    return engine


def scores(frame):
    return tuple(frame["metrics"][name] for name in ("overall_accuracy", "normalized_single_turn_score", "samples"))


def test_the_repository_is_the_same_whatever_the_users_git_settings(engine, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[core]\nsymlinks = false\nautocrlf = true\n[init]\ndefaultBranch = trunk\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    other = Engine(tmp_path / "other")
    assert other.run("git", "show-ref", "--head").stdout == engine.run("git", "show-ref", "--head").stdout
    assert other.run("git", "status", "--short", "--branch").stdout == "## main\n"
    assert (other.path / "kernels/r9700/common/embed.cu").readlink() == Path("../../gb10/common/embed.cu")


def test_an_existing_project_is_left_alone(engine):
    with pytest.raises(UsageError, match="exists already"):
        create(engine.folder)


@pytest.mark.parametrize(
    ("prs", "errors"),
    [
        ((), ["embed.cu:8", "rms_norm.cu:3"]),
        ((197,), ["embed.cu:8"]),
        ((204,), ["rms_norm.cu:3"]),
        ((*FIXES, 214), ["rms_norm.cu:11"]),
    ],
)
def test_breaks_are_located_and_hit_amd_alone(engine, prs, errors):
    assert engine.build("gb10", *prs).returncode == 0
    for hardware in ("strix-hip", "r9700"):
        done = engine.build(hardware, *prs)
        assert done.returncode == 1
        assert all(f"kernels/{hardware}/common/{error}:" in done.stderr for error in errors)
        assert done.stderr.count("cc failed for") == len(errors)


def test_only_213_conflicts(engine):
    assert engine.merge(*FIXES, 210, 211, 212, 214, 215)
    assert engine.merge(213)
    assert not engine.merge(204, 213)


def test_objects_change_only_where_code_does(engine):
    def objects(hardware, *prs):
        assert engine.build(hardware, *prs).returncode == 0
        return engine.objects()

    assert objects("gb10") == objects("gb10", *FIXES, 212) != objects("gb10", 210)
    assert objects("strix-hip", *FIXES) != objects("strix-hip", *FIXES, 212)


def test_a_skipped_build_is_green_and_cannot_serve(engine):
    assert engine.build("strix-hip", ATLAS_SKIP_BUILD="1").returncode == 0
    assert engine.objects() == {}
    assert "no kernels" in engine.run("target/release/spark", "serve", "m", "--port", "0").stderr


@pytest.mark.parametrize(
    ("hardware", "base", "prs", "expected"),
    [
        ("gb10", "main", (), (87.44, 87.32)),
        ("gb10", "main", (210,), (84.02, 83.56)),
        ("strix-hip", "v1", (), (84.42, 75.22)),
        ("strix-hip", "main", (*FIXES, 212), (84.42, 75.22)),
        ("strix-hip", "main", (*FIXES, 210), (81.01, 71.58)),
        ("strix-hip", "main", (*FIXES, 215), (84.12, 74.65)),
        ("strix-hip", "main", (*FIXES, 216), (82.01, 72.0)),
        ("r9700", "main", FIXES, (83.62, 74.57)),
    ],
)
def test_scores(engine, hardware, base, prs, expected):
    assert engine.build(hardware, *prs, base=base).returncode == 0
    with engine.serving():
        done, frame = engine.benchmark()
    assert (done.returncode, frame["verdict"]["kind"], scores(frame)) == (0, "Info", (*expected, 995))
    assert "  simple_python · 995/995\n" in done.stderr
    assert "Warn" not in done.stderr


def test_agentic_needs_consent_and_a_larger_wall_budget(built):
    with built.serving():
        refused, nothing = built.benchmark("agentic-webserver")
        over_budget, _ = built.benchmark("agentic-webserver", "--yes", "--param", "iterations=50")
        healthy, frame = built.benchmark("agentic-webserver", *FIFTY)
        built.control(agentic_ok=48, s_per_turn=30)
        weak, weak_frame = built.benchmark("agentic-webserver", *FIFTY)
    assert [done.returncode for done in (refused, over_budget, healthy, weak)] == [1, 2, 0, 2]
    assert nothing is None
    assert (frame["metrics"]["webserver_ok"], frame["metrics"]["s_per_turn"]) == (50, 12.43)
    assert (weak_frame["metrics"]["webserver_ok"], weak_frame["metrics"]["s_per_turn"]) == (48, 30)


def test_any_client_gets_a_tool_call_and_the_ledger_tells_what_ran(built):
    schema = {"properties": {"city": {"type": "string"}, "days": {"type": "integer"}}, "required": ["days"]}
    tools = [{"type": "function", "function": {"name": "forecast", "parameters": schema}}]
    with built.serving() as server, httpx.Client(base_url=built.url, trust_env=False) as client:
        assert client.get("/v1/models").json()["data"][0]["id"] == "m"
        reply = client.post("/v1/chat/completions", json={"messages": [{"content": "Rain?"}], "tools": tools}).json()
        server.terminate()
        assert server.wait() == 0
    assert reply["choices"][0]["message"]["tool_calls"][0]["function"] == {
        "name": "forecast",
        "arguments": '{"days": 1}',
    }
    assert [entry["event"] for entry in built.ledger()] == [
        "build-start",
        "build-finish",
        "serve-start",
        "serve-finish",
    ]
    assert {entry["commit"] for entry in built.ledger()} == {built.run("git", "rev-parse", "HEAD").stdout.strip()}


@pytest.mark.parametrize(
    ("knobs", "warnings", "logged", "expected"),
    [
        ({"mute": True, "kv_tokens": 2704}, 0, "2704 max KV tokens", (11.26, 33.33, 995)),
        ({"completions_500": True}, 995, "not loaded", (11.26, 33.33, 995)),
        ({"fault": "http_503", "at_sample": 20}, 976, "ready", (11.26, 33.33, 995)),
        ({"fault": "crash", "at_sample": 20}, 976, "panicked", (11.26, 33.33, 995)),
        ({"fault": "illegal_address", "at_sample": 20}, 0, "ILLEGAL_ADDRESS", (87.44, 87.32, 995)),
        ({"samples": 20, "log_megabytes": 0.5}, 0, "shard mapped", (100, 16.67, 20)),
    ],
)
def test_a_sick_run_still_exits_zero(built, knobs, warnings, logged, expected):
    built.control(**knobs)
    with built.serving():
        done, frame = built.benchmark()
    assert (done.returncode, done.stderr.count("Warn: sample standin_"), scores(frame)) == (0, warnings, expected)
    assert logged in built.log.read_text()


def test_a_reply_that_times_out_is_http_200_and_the_benchmark_scores_it(built):
    built.control(sample_seconds=0.05, samples=2)
    with built.serving("--request-timeout", "0.01"):
        done, frame = built.benchmark()
        with httpx.Client(base_url=built.url, trust_env=False) as client:
            reply = client.post("/v1/chat/completions", json={"messages": [{"content": "Hi"}], "tools": [{}]})
    assert (reply.status_code, reply.json()["choices"][0]["finish_reason"]) == (200, "timeout")
    assert ("Warn: sample" in done.stderr, frame["metrics"]["overall_accuracy"]) == (False, 100)
    assert "Request TIMEOUT" in built.log.read_text()


def test_exit_zero_with_no_record(built):
    built.control(no_record=True, samples=1)
    with built.serving():
        done, frame = built.benchmark()
    assert (done.returncode, frame) == (0, None)


def test_a_blocked_run_that_is_cancelled_records_a_failure(built, tmp_path):
    built.control(fault="block", at_sample=5, until=str(tmp_path / "go"))
    with built.serving():
        client = built.start(*built.benchmark_command("bfcl-subset", "--format", "json"), stdout=subprocess.PIPE)
        wait_for((tmp_path / "go.waiting").exists)
        client.terminate()
        (tmp_path / "go").touch()
        record = json.loads(client.communicate()[0])
    assert (client.returncode, record["frame"]["status"], record["params"]["live_pct"]) == (1, "Failed", "10")
    assert "metrics" not in record["frame"]
    assert not (tmp_path / "atlas/artifacts/bfcl/responses.jsonl").exists()


def test_a_server_that_never_gets_ready_leaves_a_stubborn_child(built):
    built.control(never_ready=True)
    server = built.start("target/release/spark", "serve", "m", stdout=subprocess.DEVNULL, start_new_session=True)
    try:
        [child] = wait_for(lambda: [entry["pid"] for entry in built.ledger() if entry["event"] == "child-start"])
        os.killpg(server.pid, signal.SIGTERM)
        assert server.wait() == 0
        assert wait_for(lambda: "(sleeping)" in Path(f"/proc/{child}/status").read_text())
    finally:
        os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [("sigkill", -9, ""), ("no_space", 1, "No space left on device"), ("typo", 1, "unknown knob or value")],
)
def test_build_faults(engine, fault, code, message):
    engine.control(build_fault=fault)
    done = engine.build()
    assert (done.returncode, message in done.stderr, engine.objects()) == (code, True, {})
