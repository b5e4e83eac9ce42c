"""What train knows of each server. The lines are written here, in the shapes that the servers print."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.config.load import load
from orchestrator.contract.plan import Plan
from orchestrator.errors import UsageError
from orchestrator.plan.step_spec import check_spec
from orchestrator.runner.serving import model_server
from orchestrator.runner.serving.faults import FaultScan
from orchestrator.runner.serving.known import KNOWN
from orchestrator.runner.serving.lines import LineFinder, clue_of
from orchestrator.schema.server import Server
from orchestrator.schema.settings import Settings
from tests.rigs.boxes import PLAIN
from tests.rigs.serving import ASK, check, scripted

VLLM = "(APIServer pid=PID) ERROR 03-02 10:00:01"
SGLANG = "[2026-03-02 10:00:01 TP0]"
LLAMA = "0.01.200.300"
LOW = "2026-03-02T10:00:01.000000Z ERROR spark: OOM watchdog: GPU free memory critically low: 1900 MB"
HANG = "HW Exception by GPU node-2 (Agent handle: 0x5f00) reason :GPU Hang"
NO_ROCM = "ggml_cuda_init: failed to initialize ROCm: no ROCm-capable device is detected"
CPU_LISTED = f"{LLAMA} I   - CPU     : A processor (9000 MiB, 8000 MiB free)"
GPU_LISTED = f"{LLAMA} I   - ROCm0   : A GPU (9000 MiB, 8000 MiB free)"
OPTIONAL = f"{VLLM} [config.py:29] Failed to import Triton kernels. Error: No module named 'triton_kernels'"
KEY = "k3y-of-9!"

WHILE_SERVING = {
    f"{LOW} (threshold: 2048 MB) [1/3]": "memory_dip",
    f"{LOW} (threshold: 2048 MB) [2/3]": "memory_dip",
    f"{LOW} (threshold: 2048 MB) [3/3]": "watchdog",
    f"{VLLM} [hermes_tool_parser.py:157] Error in extracting tool call from response.": "malformed_call",
    f"{VLLM} [hermes_tool_parser.py:157] json.decoder.JSONDecodeError: Extra data": None,
    f"{VLLM} [hermes_tool_parser.py:370] Error trying to handle streaming tool call.": "malformed_call",
    f"{VLLM} [core.py:700] EngineCore encountered a fatal error.": "panic",
    f"{VLLM} [serving_chat.py:900] Error in chat completion stream generator.": None,
    f"{VLLM} [serving_chat.py:900] IndexError: list index out of range": "error",
    f"{SGLANG} Ignore import error when loading sglang.srt.models.x: _C.so: undefined symbol: _Z1f": None,
    f"{SGLANG} Tool call parsing error: Expecting value": "malformed_call",
    f"{SGLANG} Scheduler hit an exception: Traceback (most recent call last):": "panic",
    f"{SGLANG} Watchdog timeout (self.watchdog_timeout=300)": "watchdog",
    f"{LLAMA} E srv  update_slots: Compute error.": "error",
    "E srv  update_slots: Compute error.": "error",
    f"{LLAMA} I srv  update_slots: plan E is idle": None,
    f"{LLAMA} E srv    send_error: task id = 7, error: Failed to parse input at pos 12: <tool_call>": "malformed_call",
    "/src/ggml/src/ggml.c:1800: GGML_ASSERT(n > 0) failed": "panic",
    "/src/ggml/src/ggml-cuda/ggml-cuda.cu:97: ROCm error": "panic",
    "RuntimeError: CUDA error: device-side assert triggered": "illegal_address",
    "Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: code: 0x29": "illegal_address",
    "Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES: code: 0x1008": "other",
    'time=2026-03-02T10:00:01Z level=WARN source=runner.go:1 msg="truncating input prompt" limit=4096': "other",
    'time=2026-03-02T10:00:01Z level=ERROR source=a.go:1 msg="qwen tool call parsing failed"': "malformed_call",
    HANG: "gpu_hang",
    "CUDA error: the launch timed out and was terminated": "gpu_hang",
}


def scan_of(*lines, answered=False, **options):
    scan = FaultScan(**options)
    scan.serving = scan.answered = answered
    scan.feed("".join(f"{line}\n" for line in lines).encode())
    return scan


def counted(scan):
    return {kind: count for kind, count in scan.counts.items() if count}


@pytest.mark.parametrize(("line", "kind"), WHILE_SERVING.items())
def test_each_line_of_a_known_server_counts_as_what_it_is(line, kind):
    scan = scan_of(line, answered=True)
    assert counted(scan) == ({kind: 1} if kind else {})
    assert bool(scan.lines) == (kind not in (None, "memory_dip", "malformed_call"))


@pytest.mark.parametrize(
    ("lines", "tokens"),
    [
        (["INFO kv: KV cache ready: 45,000 max KV tokens"], 45000),
        (["(EngineCore pid=2) INFO 03-02 10:00:01 [kv_cache_utils.py:9] GPU KV cache size: 1,200,300 tokens"], 1200300),
        ([f"{SGLANG} max_total_num_tokens=52000, chunked_prefill_size=8192"], 52000),
        ([f"{LLAMA} I slot   load_model: id  0 | task -1 | new slot, n_ctx = 512"], 512),
        (["llama_context: n_ctx         = 2048", "slot init: id  0 | task -1 | new slot n_ctx_slot = 512"], 2048),
        (["INFO nothing of the kind"], None),
    ],
)
def test_the_kv_pool_is_read_from_each_server(lines, tokens):
    assert scan_of(*lines).kv_tokens == tokens


@pytest.mark.parametrize(
    ("lines", "shown"),
    [
        ([NO_ROCM, "load_tensors: offloaded 41/41 layers to GPU"], "no ROCm-capable device"),
        ([GPU_LISTED, CPU_LISTED, "load_tensors: offloaded 0/41 layers to GPU"], "offloaded 0/41"),
        ([CPU_LISTED], "A processor"),
        ([f"INFO [core.py:9] with config: {'x=1, ' * 200}device_config=cpu, seed=0"], "device_config=cpu"),
        ([f"{SGLANG} server_args=ServerArgs(model_path='m', device='cpu')"], "device='cpu'"),
        ([GPU_LISTED, CPU_LISTED], None),
        ([NO_ROCM, "load_tensors:      Vulkan0 model buffer size =   136.40 MiB"], None),
        (["load_tensors: CUDA0 model buffer size = 90.00 MiB", "load_tensors: offloaded 0/9 layers to GPU"], None),
        (["load_tensors: CUDA0 model buffer size =  0.00 MiB", "load_tensors: offloaded 0/9 layers to GPU"], "0/9"),
    ],
)
def test_the_surest_line_says_where_the_model_is(lines, shown):
    line = scan_of(*lines).cpu_line
    assert shown in line if shown else line is None


def test_an_error_at_the_start_is_known_by_its_words_and_may_be_repeated():
    one = "(Worker pid=9) ERROR 03-02 10:00:01 [a.py:3] /home/ana/x/fp4.so at 0x7f00: no module gemm_fp4"
    same = "(Worker pid=1234) ERROR 11-30 23:59:59 [a.py:35] /srv/bo/fp4.so at 0x55ab: no module gemm_fp4"
    scan = scan_of(one)
    assert scan.start_errors.keys() == scan_of(same).start_errors.keys()
    scan.answered = True
    scan.feed(same.encode())
    assert (list(scan.start_errors.values()), scan.lines) == ([one], [])
    scan.feed(one.replace("gemm_fp4", "gemm_fp8").encode())
    assert counted(scan) == {"error": 1}


def test_the_shipped_servers_are_what_a_user_could_write_and_are_found_by_plain_text():
    for server in KNOWN.values():
        Server.model_validate(server)
        assert all(len(clue_of(pattern)) >= 2 for patterns in server.values() for pattern in patterns)


PIECES = ["a", "b", "ab", "?", "*", "+", "{0,2}", "|", "(a|b)", "(?:ab)", "[]a]", "[^(]", r"\.", r"\x61", ".", "^", "é"]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5), st.text("ab.]é", min_size=1, max_size=6))
def test_no_line_that_matches_is_passed_over(pieces, line):
    pattern = "".join(pieces)
    try:
        matches = re.search(pattern.encode(), line.encode())
    except re.error:
        return
    assert not matches or line.encode() in list(LineFinder([pattern]).lines_in(line.encode()))


def test_a_server_that_could_not_open_the_gpu_fails_even_with_no_probe(tmp_path):
    result = check(tmp_path, scripted(tmp_path, start=[NO_ROCM]))
    assert (result.outcome, result.reason) == ("failed", f"the server ran on the CPU, not on the GPU: {NO_ROCM}")
    assert result.sign == "the GPU or its driver is not usable"


@pytest.mark.parametrize("probe", [True, False])
def test_only_a_target_with_no_probe_may_choose_the_cpu(tmp_path, probe):
    serve = scripted(tmp_path, first=["load_tensors: offloaded 0/41 layers to GPU"])
    result = check(tmp_path, serve, target={"gpu": {"probe": probe}})
    assert result.outcome == ("failed" if probe else "measured")
    assert "ran on the CPU" in (result.reason if probe else result.notes[-1])


def test_a_hang_ends_the_job_at_once_under_its_own_name(tmp_path):
    result = check(tmp_path, scripted(tmp_path, later=[HANG]), run=f"{ASK}; sleep 600")
    assert (result.outcome, result.reason, result.faults["gpu_hang"]) == ("failed", f"the GPU hung: {HANG}", 1)
    assert result.hung and not result.lasting


@pytest.mark.parametrize("ending", [{"exit": 1}, {"never_listens": True}])
def test_a_start_that_fails_is_named_by_its_last_errors(tmp_path, ending):
    start = [OPTIONAL, *["INFO loading"] * 20, "ERROR loader: bad tensor"]
    limit = "60s" if "exit" in ending else "3s"
    result = check(tmp_path, scripted(tmp_path, start=start, **ending), timeouts={"ready": limit})
    assert (result.outcome, result.reason) == ("failed", "the server logged a fault: ERROR loader: bad tensor")


def test_silence_after_an_error_is_not_waited_out(tmp_path, monkeypatch):
    monkeypatch.setattr(model_server, "_SILENCE_AFTER_AN_ERROR", 0.2)
    result = check(tmp_path, "echo ERROR a worker has died; sleep 600")
    assert (result.reason, result.lasting) == ("the server logged a fault: ERROR a worker has died", False)


@pytest.mark.parametrize("always_healthy", [False, True])
def test_sglang_is_not_asked_before_its_warm_up(tmp_path, always_healthy):
    warm = f"{SGLANG} The server is fired up and ready to roll!"
    serve = scripted(tmp_path, start=[f"{SGLANG} max_total_num_tokens=9"], warm=warm, always_healthy=always_healthy)
    assert check(tmp_path, serve).outcome == "measured"


def test_llama_server_is_not_asked_while_it_loads(tmp_path):
    serve = scripted(tmp_path, start=[f"{LLAMA} I srv    load_model: loading model 'm'"], warm="model loaded")
    assert check(tmp_path, serve).outcome == "measured"


def test_a_profile_can_require_lines(tmp_path):
    serve = scripted(tmp_path, start=["INFO DFlash: on"])
    result = check(tmp_path, serve, faults={"require": ["DFlash: on", "thinking: off"]})
    assert result.outcome == "failed"
    assert "no line that matches `thinking: off`" in result.reason


@pytest.mark.parametrize("key", [KEY, "hf_" + "a" * 34])
def test_the_key_reaches_the_server_and_the_job_and_no_file(tmp_path, key):
    (tmp_path / "key").write_text(key)
    target = {"setup": f'export DOOR="$(cat {tmp_path}/key)"', "build": {"run": 'echo "built $DOOR"'}}
    serve = scripted(tmp_path, key=key, key_for_models=True, start=[f"INFO api_key={key}"])
    run = f'{ASK}; echo "$DOOR $TRAIN_API_KEY" | tee "$TRAIN_OUT/said"; cat "$TRAIN_RUN/serving.json" >{tmp_path}/note'
    result = check(tmp_path, serve, run, target, api_key_env="DOOR", stop="true")
    assert result.outcome == "measured"
    kept = b"".join(path.read_bytes() for path in (tmp_path / "bench/box/runs").rglob("*") if path.is_file())
    assert b"built [redacted]" in kept
    assert key.encode() not in kept + (tmp_path / "note").read_bytes()


@pytest.mark.parametrize(
    ("key_for_models", "variable", "outcome", "words"),
    [
        (True, None, "trouble", "`api_key_env`"),
        (False, None, "trouble", "`api_key_env`"),
        (True, "UNSET", "trouble", "$UNSET, which is not set"),
        (False, "WRONG", "failed", "refused its API key"),
    ],
)
def test_a_missing_or_wrong_key_is_named_at_once(tmp_path, key_for_models, variable, outcome, words):
    serve = scripted(tmp_path, key=KEY, key_for_models=key_for_models)
    result = check(tmp_path, serve, target={"setup": "export WRONG=another-key"}, api_key_env=variable)
    assert result.outcome == outcome
    assert words in result.reason
    assert bool(result.sign) == (outcome == "failed")


def project(folder, server=None, **profile):
    (folder / "servers").mkdir(exist_ok=True)
    if server:
        (folder / "servers/vllm.yaml").write_text(server)
    target = PLAIN | {"gates": [{"job": "bfcl-paired", "profile": "p"}]}
    keys = {"repo": ".", "targets": {"box": target}, "profiles": {"p": {"model": "m", "serve": "true"} | profile}}
    (folder / "targets.yaml").write_text(json.dumps(keys))
    return load(folder / "targets.yaml")


def test_a_project_adds_to_a_server_and_that_is_stored_and_keyed(tmp_path):
    plain, config = project(tmp_path), project(tmp_path, "harmless: exporter is away\nkv_tokens: 'pool of (\\d+)'\n")
    stored = Settings.from_json(config.settings.to_json())
    servers = stored.profiles["p"].model_dump()["servers"]
    scan = scan_of("ERROR exporter is away", "pool of 7", f"{VLLM} EngineDeadError", answered=True, servers=servers)
    assert (counted(scan), scan.kv_tokens) == ({"panic": 1}, 7)
    before, after = (check_spec(each, "box", each.settings.targets["box"].checks[0]) for each in (plain, config))
    assert before.series == after.series
    assert before.validity != after.validity


@pytest.mark.parametrize(
    ("server", "profile", "words"),
    [
        ("harmles: x", {}, "vllm.yaml:1: harmles: Unknown key. Did you mean `harmless`?"),
        ("kv_tokens: pool", {}, "Put the number in a group"),
        ("harmless: '.*'", {}, "matches an empty line"),
        (None, {"api_key_env": "DOOR", "env": {"DOOR": KEY}}, "would be stored with the evidence"),
    ],
)
def test_mistakes_are_refused(tmp_path, server, profile, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        project(tmp_path, server, **profile)


def test_a_plan_without_the_newer_keys_loads():
    checks = [{"name": "a", "profile": {"faults": {"count": [], "allow": []}}}]
    old = {"purpose": "", "project": "", "name": "", "target": {"build": {}}, "sources": [], "build": {"name": "b"}}
    profile = Plan.from_json(old | {"gates": checks}).checks[0].profile
    assert (profile["api_key_env"], profile["servers"], profile["faults"]["require"]) == (None, {}, [])
