"""Read amd-smi and rocm-smi."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from orchestrator.runner.box.gpu.reading import Device, GpuProcess, GpuReading, ProbeError
from orchestrator.runner.box.gpu.tools import (
    addresses_in,
    any_active,
    dig,
    highest,
    if_known,
    json_in,
    run_tool,
    text_of,
    whole_of,
)

_APU = re.compile(r"gfx(?:90c|103[3567]|1103|115\d)")
_VIOLATIONS = tuple(f"{it}_violation_status" for it in ("prochot", "socket_thermal", "vr_thermal", "hbm_thermal"))
# The firmware holds an APU at 95 to 100 °C, and a card's hotspot at 110 °C.
_EDGE_LIMIT_C, _HOTSPOT_LIMIT_C = 95, 108
_ROCM_SMI_FLAGS = "--showproductname --showuniqueid --showbus --showdriverversion --showuse --showtemp --showpids"


def is_apu(arch: str | None) -> bool:
    return bool(_APU.fullmatch(arch or ""))


def read_amd_smi(tool: str, env: Mapping[str, str]) -> list[Device]:
    def ask(*arguments: str) -> dict[Any, Any]:
        answer = json_in(run_tool([tool, *arguments, "--json"], env))
        entries = dig(answer, "gpu_data") or answer
        return {whole_of(dig(it, "gpu")): it for it in (entries if isinstance(entries, list) else [entries])}

    static = {index: it for index, it in ask("static", "--asic", "--bus", "--driver").items() if dig(it, "asic")}
    if not static:
        raise ProbeError("listed no GPU")
    metrics, running = ask("metric"), ask("process")
    listing = ask("list") if len(static) > 1 else {}
    return [
        Device(
            _amd_smi_gpu(entry, metrics.get(index), dig(running, index, "process_list")),
            uuid=_uuid(dig(entry, "asic", "asic_serial")),
            node=whole_of(dig(listing, index, "node_id")),
        )
        for index, entry in static.items()
    ]


def _amd_smi_gpu(static: object, metric: object, process_list: object) -> GpuReading:
    arch = _arch(dig(static, "asic", "target_graphics_version"))
    # The driver that comes with the kernel has no version of its own.
    versions = (text_of(dig(static, "driver", key)) for key in ("version", "driver_version", "os_kernel_version"))
    edge = highest(dig(metric, "temperature", sensor) for sensor in ("edge", "apu_temperature_gfx"))
    hotspot = highest([dig(metric, "temperature", "hotspot")])
    activity = highest(dig(metric, "usage", key) for key in ("gfx_activity", "apu_average_gfx_activity"))
    # Only MI300 and later report violations. `throttle_status` is no help: an idle R9700 says THROTTLED.
    violated = any_active(dig(metric, "throttle", violation) for violation in _VIOLATIONS)

    def mib(what: str) -> int | None:
        return if_known(sum, (whole_of(dig(metric, "mem_usage", f"{what}_{pool}")) for pool in _pools(arch)))

    return GpuReading(
        name=text_of(dig(static, "asic", "market_name")),
        arch=arch,
        driver=next(filter(None, versions), None),
        memory_used_mib=mib("used"),
        memory_total_mib=mib("total"),
        processes=_amd_smi_processes(process_list),
        utilization=whole_of(activity),
        temperature_c=highest([edge, hotspot]),
        throttled=_is_at_its_limit(edge, hotspot) if violated is None else violated,
        addresses=addresses_in(dig(static, "bus", "bdf")),
    )


def _amd_smi_processes(entries: object) -> list[GpuProcess] | None:
    if not isinstance(entries, list):
        return None
    processes = []
    for entry in entries:
        about = dig(entry, "process_info")
        if (pid := whole_of(dig(about, "pid"))) is not None:
            processes.append(GpuProcess(pid, text_of(about.get("name")) or "unknown"))
        elif about != "No running processes detected":
            return None
    return processes


def read_rocm_smi(tool: str, env: Mapping[str, str]) -> list[Device]:
    answer = json_in(run_tool([tool, *_ROCM_SMI_FLAGS.split(), "--showmeminfo", "all", "--json"], env))
    sections = {
        name: {key.lower(): value for key, value in section.items()}  # the keys' case differs between releases
        for name, section in (answer.items() if isinstance(answer, dict) else ())
        if isinstance(section, dict)
    }
    cards = [card for name, card in sections.items() if name.startswith("card")]
    if not cards:
        raise ProbeError("listed no GPU")
    return [
        Device(
            _rocm_smi_gpu(card, sections.get("system", {})),
            uuid=_uuid(card.get("unique id")),
            node=whole_of(card.get("node id")),
            shares_list=True,
        )
        for card in cards
    ]


def _rocm_smi_gpu(card: dict[str, Any], system: dict[str, Any]) -> GpuReading:
    arch = _arch(card.get("gfx version"))
    edge, hotspot = (highest([card.get(f"temperature (sensor {sensor}) (c)")]) for sensor in ("edge", "junction"))

    def mib(what: str) -> int | None:
        sizes = (whole_of(card.get(f"{pool} {what} memory (b)")) for pool in _pools(arch))
        return if_known(lambda known: sum(known) >> 20, sizes)

    return GpuReading(
        name=text_of(card.get("card series")) or text_of(card.get("card sku")),
        arch=arch,
        driver=text_of(system.get("driver version")),
        memory_used_mib=mib("total used"),
        memory_total_mib=mib("total"),
        processes=_rocm_smi_processes(system),
        utilization=whole_of(card.get("gpu use (%)")),
        temperature_c=highest([edge, hotspot]),
        throttled=_is_at_its_limit(edge, hotspot),
        addresses=addresses_in(card.get("pci bus")),
    )


def _rocm_smi_processes(system: dict[str, Any]) -> list[GpuProcess]:
    processes = []
    for key, value in system.items():
        # The name's words, the number of GPUs, and the use of VRAM, SDMA and compute units.
        cells = str(value).split(", ")
        has_only_opened_the_driver = cells[-4:-2] == ["0", "0"]
        if re.fullmatch(r"pid\d+", key) and not has_only_opened_the_driver:
            processes.append(GpuProcess(int(key[3:]), " ".join(cells[:-4]) or cells[0]))
    return processes


def _is_at_its_limit(edge: float | None, hotspot: float | None) -> bool | None:
    if edge is None and hotspot is None:
        return None
    return (edge or 0) >= _EDGE_LIMIT_C or (hotspot or 0) >= _HOTSPOT_LIMIT_C


def _arch(reported: object) -> str | None:
    found = re.fullmatch(r"gfx[1-9][0-9a-f]{2,4}", text_of(reported) or "")
    # ROCm 6.2 writes the stepping as two decimal digits: gfx9010 for gfx90a, gfx11001 for gfx1101.
    return re.sub(r"^(gfx(?:9|1\d)0)(\d\d)$", lambda old: f"{old[1]}{int(old[2]):x}", found[0]) if found else None


def _pools(arch: str | None) -> tuple[str, ...]:
    """An APU's VRAM is a small carve-out: models live in GTT, which is system memory."""
    return ("vram", "gtt") if is_apu(arch) else ("vram",)


def _uuid(serial: object) -> str:
    return "GPU-" + (text_of(serial) or "").removeprefix("0x").zfill(16)
