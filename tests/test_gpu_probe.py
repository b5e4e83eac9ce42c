"""The probe, against stand-in tools that print what the vendors' documentation and source describe."""

import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runner.box import gpu
from orchestrator.runner.box.gpu import GpuProcess, GpuReading, ProbeError, same_arch
from tests import rocm_tools as rocm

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
    "pci.bus_id": "0000000F:01:00.0",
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

    def probe(self, vendor, arch=None, **env):
        return gpu.probe(vendor, {"PATH": str(self.folder), **env}, arch)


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
    assert box.probe("nvidia") == replace(expected, addresses=("000f:01:00",))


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


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ({}, "NVIDIA H100"),
        ({"CUDA_VISIBLE_DEVICES": "0"}, "NVIDIA H100"),
        ({"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "NVIDIA T400"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-cc"}, "NVIDIA T400"),
    ],
)
def test_a_display_card_in_the_first_slot_counts_only_when_it_is_surely_chosen(box, env, name):
    display = {**H100, "uuid": "GPU-cc33", "name": "NVIDIA T400", "compute_cap": "7.5", "utilization.gpu": "60"}
    box.nvidia_smi(display, H100)
    reading = box.probe("nvidia", "sm_90a", **env)
    assert (reading.name, reading.utilization) == (name, 3 if name == "NVIDIA H100" else 60)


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
        "AMD Radeon", "gfx1151", "6.14.14", 170, 61952, [], 7, 38, False, None, "amd-smi"
    )


def test_amd_sections_that_are_not_available(box):
    box.amd_smi(radeon("N/A", processes=["N/A"], usage="N/A", temperature="N/A", mem_usage="N/A", throttle="N/A"))
    assert box.probe("amd") == GpuReading("AMD Radeon", driver="6.14.14", tool="amd-smi")


@pytest.mark.parametrize(
    ("metric", "throttled"),
    [
        ({"power": {"throttle_status": "THROTTLED"}, "temperature": {"edge": 60, "hotspot": 98}}, False),
        ({"power": {"throttle_status": "THROTTLED"}, "temperature": {"edge": 80, "hotspot": 110}}, True),
        ({"power": {"throttle_status": "THROTTLED"}, "temperature": "N/A"}, None),
        ({"power": {"throttle_status": "UNTHROTTLED"}, "temperature": {"edge": 99}}, True),
        ({"temperature": {"edge": "N/A", "apu_temperature_gfx": {"value": 98.5, "unit": "C"}}}, True),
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
        ({}, "gfx1201", []),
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
        "AMD Instinct", "gfx90a", "6.8.5", 10, 65536, [GpuProcess(31, "spark")], 12, 44.5, False, tool="rocm-smi"
    )
    assert box.probe("amd") == expected


def test_rocm_smi_cannot_say_which_gpu_a_process_is_on(box):
    box.rocm_smi({"card0": CARD, "card1": CARD, "system": SYSTEM})
    assert box.probe("amd", HIP_VISIBLE_DEVICES="1").processes is None


def test_rocm_smi_lists_processes_that_are_on_no_gpu_and_splits_names(box):
    listed = {"PID7": "exporter, 0, 0, 0, 0", "PID8": "vllm, worker, 1, 4096, 0, unknown"}
    box.rocm_smi({"card0": CARD, "system": listed})
    assert box.probe("amd").processes == [GpuProcess(8, "vllm worker")]


TOOLS = pytest.mark.parametrize("tools", [("amd-smi", "rocm-smi"), ("rocm-smi",)])
RELEASES = pytest.mark.parametrize("release", rocm.RELEASES)


@TOOLS
@RELEASES
@pytest.mark.parametrize(("edge", "throttled"), [(88, False), (99, True)])
def test_strix_halo_in_each_release(box, release, tools, edge, throttled):
    rocm.install(box, release, tools, replace(rocm.STRIX_HALO, edge=edge, busy=97, gtt=30000, pids=(41,)))
    reading = box.probe("amd", "gfx1151")
    assert (reading.arch, reading.temperature_c, reading.throttled) == ("gfx1151", edge, throttled)
    assert (reading.memory_used_mib, reading.utilization, reading.addresses) == (30150, 97, ("0000:c5:00",))
    assert [process.pid for process in reading.processes] == [41]
    assert rocm.KERNEL in reading.driver


@TOOLS
@RELEASES
@pytest.mark.parametrize("pids", [(), (41,)])
@pytest.mark.parametrize("env", [{}, {"HIP_VISIBLE_DEVICES": "1"}, {"ROCR_VISIBLE_DEVICES": "GPU-00c0ffee00c0ffee"}])
def test_an_r9700_beside_an_igpu_that_drives_a_desktop_in_each_release(box, release, tools, env, pids):
    rocm.install(box, release, tools, replace(rocm.R9700, pids=pids), replace(rocm.IGPU, busy=45, gtt=3000, edge=96))
    reading = box.probe("amd", "gfx1201", **env)
    assert (reading.name, reading.arch, reading.addresses) == (rocm.R9700.name, "gfx1201", ("0000:03:00",))
    assert (reading.utilization, reading.memory_used_mib, reading.throttled) == (0, 57, False)
    assert tuple(process.pid for process in reading.processes) == pids


@TOOLS
@RELEASES
def test_a_variable_that_selects_the_igpu_shows_as_the_wrong_arch(box, release, tools):
    rocm.install(box, release, tools, rocm.R9700, rocm.IGPU)
    assert box.probe("amd", "gfx1201", HIP_VISIBLE_DEVICES="0").arch == "gfx1036"
    assert box.probe("amd").arch == "gfx1201"


def test_a_broken_second_tool_leaves_the_gaps_open(box):
    rocm.install(box, "7.0", ["amd-smi"], rocm.STRIX_HALO)
    box.install("rocm-smi", "exit 127")
    reading = box.probe("amd", "gfx1151")
    assert (reading.arch, reading.temperature_c, reading.throttled) == ("gfx1151", None, None)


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
