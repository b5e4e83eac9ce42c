"""The probe, against stand-in tools that print what the vendors' documentation and source describe."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runner.box import gpu
from orchestrator.runner.box.gpu import GpuProcess, GpuReading, ProbeError, same_arch

NVIDIA_SMI = """
import sys
query, _, fields = sys.argv[1].partition("=")
if query == "--query-compute-apps":
    print(APPS, end="")
    sys.exit()
for field in fields.split(","):
    if field not in GPUS[0]:
        print(f'Field "{field}" is not a valid field to query.')
        sys.exit(2)
for gpu in GPUS:
    print(", ".join(gpu[field] for field in fields.split(",")))
"""
REASONS = ("sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "sw_power_cap")
GB10 = {
    "uuid": "GPU-aa11",
    "name": "NVIDIA GB10",
    "driver_version": "580.95.05",
    "compute_cap": "12.1",
    "memory.used": "[N/A]",
    "memory.total": "[N/A]",
    "utilization.gpu": "3",
    "temperature.gpu": "41",
    **{f"clocks_throttle_reasons.{reason}": "Not Active" for reason in REASONS},
    **{f"clocks_event_reasons_counters.{reason}": "0" for reason in REASONS},
}
H100 = {**GB10, "name": "NVIDIA H100", "compute_cap": "9.0", "memory.used": "4", "memory.total": "81559"}


class Box:
    def __init__(self, folder):
        self.folder = folder

    def install(self, name, script, interpreter="/bin/sh"):
        (self.folder / name).write_text(f"#!{interpreter}\n{script}\n")
        (self.folder / name).chmod(0o755)

    def nvidia_smi(self, *gpus, apps=""):
        self.install("nvidia-smi", f"GPUS, APPS = {gpus!r}, {apps!r}{NVIDIA_SMI}", f"{sys.executable} -IS")

    def amd_smi(self, *gpus, wrap=lambda entries: {"gpu_data": entries}):
        script = "echo 'WARNING: User is missing the following required groups: render, video.'\ncase $1 in\n"
        for command in gpus[0]:
            answer = wrap([{"gpu": index, **one[command]} for index, one in enumerate(gpus)])
            script += f"{command}) echo {shlex.quote(json.dumps(answer, indent=4))};;\n"
        self.install("amd-smi", script + "esac")

    def rocm_smi(self, answer):
        self.install("rocm-smi", f"echo {shlex.quote(json.dumps(answer))}")

    def probe(self, vendor, **env):
        return gpu.probe(vendor, {"PATH": str(self.folder), **env})


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "ROCM_BIN", str(tmp_path / "rocm"))
    return Box(tmp_path)


def radeon(arch, node=1, processes=(), number=lambda value, unit: {"value": value, "unit": unit}, **metric):
    memory = {"total_vram": 512, "used_vram": 150, "total_gtt": 61440, "used_gtt": 20}
    asic = {"market_name": "AMD Radeon", "asic_serial": f"0xAB{node}", "target_graphics_version": arch}
    return {
        "list": {"node_id": node},
        "static": {"asic": asic, "driver": {"name": "amdgpu", "version": "6.14.14"}},
        "metric": {
            "usage": {"gfx_activity": number(7, "%")},
            "temperature": {"edge": number(38, "C"), "hotspot": "N/A"},
            "mem_usage": {key: number(size, "MB") for key, size in memory.items()},
            **metric,
        },
        "process": {"process_list": [{"process_info": it} for it in processes or ["No running processes detected"]]},
    }


def test_no_tool_is_no_reading(box):
    assert box.probe("nvidia") is None
    assert box.probe("amd") is None


def test_gb10_has_unknown_memory_and_its_desktop_is_no_compute_process(box):
    desktop = "GPU-aa11, 20, /usr/libexec/gnome-remote-desktop-daemon\n"
    box.nvidia_smi(GB10, apps=desktop + "GPU-aa11, 77, /srv/a, b/spark\n")
    processes = [GpuProcess(77, "/srv/a, b/spark")]
    expected = GpuReading("NVIDIA GB10", "sm_121", "580.95.05", None, None, processes, 3, 41.0, False, 0, "nvidia-smi")
    assert box.probe("nvidia") == expected


@pytest.mark.parametrize("reason", REASONS)
def test_heat_and_the_power_brake_are_throttling_but_the_power_cap_is_not(box, reason):
    box.nvidia_smi(
        {**GB10, f"clocks_throttle_reasons.{reason}": "Active", f"clocks_event_reasons_counters.{reason}": "900"}
    )
    reading = box.probe("nvidia")
    assert (reading.throttled, reading.throttle_us) == ((False, 0) if reason == "sw_power_cap" else (True, 900))


def test_an_old_driver_gives_what_it_has(box):
    box.nvidia_smi({key: value for key, value in H100.items() if "counters" not in key and key != "compute_cap"})
    reading = box.probe("nvidia")
    assert (reading.memory_total_mib, reading.throttled, reading.arch, reading.throttle_us) == (
        81559,
        False,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("used", "apps", "processes"), [("4", "", []), ("4", "GPU-aa11, [N/A], [N/A]\n", None), ("60000", "", None)]
)
def test_no_processes_is_claimed_only_when_it_is_believable(box, used, apps, processes):
    box.nvidia_smi({**H100, "memory.used": used}, apps=apps)
    assert box.probe("nvidia").processes == processes


@pytest.mark.parametrize(
    ("visible", "used", "pids"),
    [(None, 904, [5]), ("0", 4, []), ("1", 900, [5]), ("GPU-bb", 900, [5]), ("0,-1,1", 4, []), ("MIG-1", 904, [5])],
)
def test_only_the_jobs_own_gpus_count(box, visible, used, pids):
    box.nvidia_smi(H100, {**H100, "uuid": "GPU-bb22", "memory.used": "900"}, apps="GPU-bb22, 5, python\n")
    reading = box.probe("nvidia", **({"CUDA_VISIBLE_DEVICES": visible} if visible else {}))
    assert (reading.memory_used_mib, [process.pid for process in reading.processes]) == (used, pids)


@pytest.mark.parametrize("visible", ["", "3"])
def test_a_job_that_can_see_no_gpu(box, visible):
    box.nvidia_smi(H100)
    with pytest.raises(ProbeError, match=f"CUDA_VISIBLE_DEVICES='{visible}' selects none"):
        box.probe("nvidia", CUDA_VISIBLE_DEVICES=visible)


@pytest.mark.parametrize(
    ("tool", "script", "cause"),
    [
        ("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18", "exited with 18: Driver/library version"),
        ("nvidia-smi", "echo No devices were found", "listed no GPU: No devices"),
        ("amd-smi", "echo '[]'", "listed no GPU"),
        ("rocm-smi", "echo 'Driver not initialized'", "printed no JSON: Driver not initialized"),
    ],
)
def test_a_failing_tool_is_quoted(box, tool, script, cause):
    box.install(tool, script)
    with pytest.raises(ProbeError, match=f"{tool} {cause}"):
        box.probe("nvidia" if tool == "nvidia-smi" else "amd")


def test_a_hung_tool_is_ended(box, monkeypatch):
    monkeypatch.setattr(gpu.tools, "DEADLINE_S", 1)
    box.install("nvidia-smi", f"echo $$ >{box.folder}/pid; /bin/sleep 600")
    with pytest.raises(ProbeError, match="no answer in 1 s"):
        box.probe("nvidia")
    with pytest.raises(ProcessLookupError):
        os.kill(int((box.folder / "pid").read_text()), 0)


@pytest.mark.parametrize("wrap", [lambda it: {"gpu_data": it}, lambda it: it, lambda it: it[0]])
@pytest.mark.parametrize("number", [lambda n, unit: {"value": n, "unit": unit}, "{} {}".format, lambda n, unit: n])
def test_each_shape_of_amd_smi_and_an_apus_shared_memory(box, wrap, number):
    box.amd_smi(radeon("gfx1151", number=number), wrap=wrap)
    assert box.probe("amd") == GpuReading(
        "AMD Radeon", "gfx1151", "6.14.14", 170, 61952, [], 7, 38, None, None, "amd-smi"
    )


def test_amd_sections_that_are_not_available(box):
    box.amd_smi(radeon("N/A", processes=["N/A"], usage="N/A", temperature="N/A", mem_usage="N/A", throttle="N/A"))
    assert box.probe("amd") == GpuReading("AMD Radeon", driver="6.14.14", tool="amd-smi")


@pytest.mark.parametrize(
    ("metric", "throttled"),
    [
        ({"power": {"throttle_status": "UNTHROTTLED"}}, False),
        ({"power": {"throttle_status": "THROTTLED"}}, None),
        ({"throttle": {"ppt_violation_status": "ACTIVE", "prochot_violation_status": "NOT ACTIVE"}}, False),
        ({"throttle": {"socket_thermal_violation_status": "ACTIVE"}}, True),
    ],
)
def test_amd_throttling(box, metric, throttled):
    box.amd_smi(radeon("gfx1201", **metric))
    assert box.probe("amd").throttled is throttled


@pytest.mark.parametrize(
    ("env", "arch", "pids"),
    [
        ({}, "gfx1201", [9]),
        ({"HIP_VISIBLE_DEVICES": "0"}, "gfx1201", []),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "gfx1036", [9]),
        ({"ROCR_VISIBLE_DEVICES": "1", "HIP_VISIBLE_DEVICES": "0"}, "gfx1036", [9]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-0000000000000ab1"}, "gfx1201", []),
    ],
)
def test_amd_gpus_are_counted_as_the_runtime_counts_them(box, env, arch, pids):
    box.amd_smi(radeon("gfx1036", node=2, processes=[{"name": "N/A", "pid": 9}]), radeon("gfx1201", node=1))
    reading = box.probe("amd", **env)
    assert (reading.arch, [process.pid for process in reading.processes]) == (arch, pids)


CARD = {
    "Card Series": "AMD Instinct",
    "GFX Version": "gfx9010",
    "GPU use (%)": "12",
    "Temperature (Sensor edge) (C)": "40.0",
    "Temperature (Sensor junction) (C)": "44.5",
    "VRAM Total Memory (B)": str(64 << 30),
    "VRAM Total Used Memory (B)": str(10 << 20),
}
SYSTEM = {"Driver version": "6.8.5", "PID31": "spark, 1, 4096, 0, unknown"}


def test_rocm_smi_is_found_off_the_path_and_stands_in_for_a_broken_amd_smi(box):
    box.install("amd-smi", "exit 1")
    Path(gpu.ROCM_BIN).mkdir()
    Box(Path(gpu.ROCM_BIN)).rocm_smi({"card0": CARD, "system": SYSTEM})
    expected = GpuReading(
        "AMD Instinct", "gfx90a", "6.8.5", 10, 65536, [GpuProcess(31, "spark")], 12, 44.5, tool="rocm-smi"
    )
    assert box.probe("amd") == expected


def test_rocm_smi_cannot_say_which_gpu_a_process_is_on(box):
    box.rocm_smi({"card0": CARD, "card1": CARD, "system": SYSTEM})
    assert box.probe("amd", HIP_VISIBLE_DEVICES="1").processes is None


def test_any_json_gives_a_reading_or_a_probe_error(box):
    keys = st.sampled_from(["gpu_data", "gpu", "asic", "process_list", "process_info", "pid", "card0", "system"])
    leaves = st.none() | st.integers() | st.sampled_from(["N/A", "7"])
    answers = st.recursive(leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner))

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(answers)
    def check(answer):
        for tool in ("amd-smi", "rocm-smi"):
            box.install(tool, f"echo {shlex.quote(json.dumps(answer))}")
        try:
            assert box.probe("amd").arch is None
        except ProbeError as error:
            assert "amd-smi" in str(error)

    check()


@pytest.mark.parametrize(
    ("declared", "seen", "same"),
    [
        ("sm_121f", "sm_121", True),
        ("SM_90a", "sm_90", True),
        ("gfx90a:xnack-", "GFX90A", True),
        ("sm_120f", "sm_121", False),
        ("gfx90a", "gfx90", False),
        ("gfx1151", "gfx1201", False),
    ],
)
def test_same_arch(declared, seen, same):
    assert same_arch(declared, seen) is same_arch(seen, declared) is same
