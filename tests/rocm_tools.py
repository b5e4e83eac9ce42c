"""STAND-INS for amd-smi and rocm-smi. The values are made up; the shapes follow the tools' source and users' reports.

| Release | amd-smi |
| 6.2 | A bare list. No arch and no KFD node. rocm-smi writes gfx1201 as gfx12001. |
| 6.4 | With the arch, the node, and violations that are N/A on RDNA |
| 7.0 | Under `gpu_data`. Up to here it reads no sensor of a Strix Halo. |
| newest | `apu_` sensors. The kernel's own driver has no version, and `os_kernel_version` beside it. |
"""

from dataclasses import dataclass

RELEASES = ("6.2", "6.4", "7.0", "newest")
KERNEL = "6.17.0-8-generic"


@dataclass(frozen=True)
class Gpu:
    name: str
    arch: str
    address: str
    node: int
    vram: int
    serial: int = 0
    gtt: int = 20
    edge: int = 37
    hotspot: int | None = None
    busy: int = 0
    pids: tuple[int, ...] = ()


STRIX_HALO = Gpu("AMD Radeon Graphics", "gfx1151", "0000:c5:00.0", node=1, vram=150)
R9700 = Gpu("AMD Radeon AI PRO R9700", "gfx1201", "0000:03:00.0", node=2, vram=57, serial=0xC0FFEE00C0FFEE, hotspot=40)
IGPU = Gpu("N/A", "gfx1036", "0000:7c:00.0", node=1, vram=400)


def install(box, release, tools, *gpus):
    if "amd-smi" in tools:
        answers = [_amd_smi(release, gpu) for gpu in gpus]
        box.amd_smi(
            *answers, wrap=lambda it: {"gpu_data": it} if release in ("7.0", "newest") and "bdf" not in it[0] else it
        )
    if "rocm-smi" in tools:
        processes = {f"PID{pid}": "server, 1, 4096, 0, unknown" for gpu in gpus for pid in gpu.pids}
        cards = {f"card{index}": _rocm_smi(release, gpu) for index, gpu in enumerate(gpus)}
        box.rocm_smi(cards | {"system": {"Driver version": KERNEL} | processes})


def _in(unit, value):
    return "N/A" if value is None else {"value": value, "unit": unit}


def _amd_smi(release, gpu):
    asic = {"market_name": gpu.name, "vendor_id": "0x1002", "asic_serial": f"0x{gpu.serial:016X}", "oam_id": "N/A"}
    listed, driver = {"bdf": gpu.address}, {"name": "amdgpu", "version": KERNEL}
    sizes = {
        "total_vram": 32624 if gpu.hotspot else 512,
        "used_vram": gpu.vram,
        "total_gtt": 61440,
        "used_gtt": gpu.gtt,
    }
    metric = {
        "usage": {"gfx_activity": _in("%", gpu.busy)},
        "power": {"throttle_status": "THROTTLED" if gpu.arch == "gfx1201" else "N/A"},
        "temperature": {"edge": _in("C", gpu.edge), "hotspot": _in("C", gpu.hotspot), "mem": "N/A"},
        "mem_usage": {key: _in("MB", size) for key, size in sizes.items()},
    }
    if release != "6.2":
        asic["target_graphics_version"], listed["node_id"] = gpu.arch, gpu.node
        metric["throttle"] = {f"{it}_violation_status": "N/A" for it in ("prochot", "ppt", "socket_thermal")}
    if release == "newest":
        driver |= {"version": "N/A", "os_kernel_version": KERNEL}
    if gpu.arch == "gfx1151":
        metric |= {"usage": "N/A", "temperature": dict.fromkeys(("edge", "hotspot", "mem"), "N/A")}
        if release == "newest":
            metric["usage"] = {"gfx_activity": "N/A", "apu_average_gfx_activity": _in("%", gpu.busy)}
            metric["temperature"]["apu_temperature_gfx"] = _in("C", float(gpu.edge))
    running = [{"name": "N/A", "pid": pid, "memory_usage": {"vram_mem": _in("B", 4096)}} for pid in gpu.pids]
    return {
        "list": listed,
        "static": {"asic": asic, "bus": {"bdf": gpu.address}, "driver": driver},
        "metric": metric,
        "process": {"process_list": [{"process_info": it} for it in running or ["No running processes detected"]]},
    }


def _rocm_smi(release, gpu):
    return {
        "Unique ID": hex(gpu.serial),
        "Temperature (Sensor edge) (C)": f"{gpu.edge}.0",
        **({"Temperature (Sensor junction) (C)": f"{gpu.hotspot}.0"} if gpu.hotspot else {}),
        "GPU use (%)": str(gpu.busy),
        "PCI Bus": gpu.address.upper(),
        "VRAM Total Memory (B)": str((32624 if gpu.hotspot else 512) << 20),
        "VRAM Total Used Memory (B)": str(gpu.vram << 20),
        "GTT Total Memory (B)": str(61440 << 20),
        "GTT Total Used Memory (B)": str(gpu.gtt << 20),
        "Card Series": gpu.name,
        "Card SKU": "SAMPLE",
        "Node ID": str(gpu.node),
        "GFX Version": "gfx12001" if (release, gpu.arch) == ("6.2", "gfx1201") else gpu.arch,
    }
