"""Read amd-smi and rocm-smi."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from orchestrator.runner.box.gpu.reading import GpuProcess, GpuReading, ProbeError
from orchestrator.runner.box.gpu.tools import (
    Device,
    any_active,
    dig,
    hottest,
    if_known,
    json_in,
    run_tool,
    text_of,
    visible,
    whole_of,
)

_AMD_APU = re.compile(r"gfx(?:90c|103[356]|1103|115\d)")
_AMD_VIOLATIONS = tuple(f"{it}_violation_status" for it in ("prochot", "socket_thermal", "vr_thermal", "hbm_thermal"))


def read_amd_smi(tool: str, env: Mapping[str, str]) -> list[GpuReading]:
    def ask(*arguments: str) -> dict[Any, Any]:
        answer = json_in(run_tool([tool, *arguments, "--json"], env))
        entries = dig(answer, "gpu_data") or answer
        return {whole_of(dig(it, "gpu")): it for it in (entries if isinstance(entries, list) else [entries])}

    static = {index: entry for index, entry in ask("static", "--asic", "--driver").items() if dig(entry, "asic")}
    if not static:
        raise ProbeError("listed no GPU")
    metrics, running = ask("metric"), ask("process")
    order = list(static)
    if len(order) > 1:  # amd-smi counts GPUs by PCI address, the runtime by KFD node
        listing = ask("list")
        order.sort(key=lambda index: whole_of(dig(listing, index, "node_id")) or 0)
    devices = []
    for index in order:
        asic, driver, metric = static[index]["asic"], static[index].get("driver"), metrics.get(index)
        arch = _amd_arch(dig(asic, "target_graphics_version"))
        memory = dig(metric, "mem_usage")
        throttled = any_active(dig(metric, "throttle", violation) for violation in _AMD_VIOLATIONS)
        # THROTTLED alone may be the ordinary power cap, so only its opposite settles anything.
        if throttled is None and dig(metric, "power", "throttle_status") == "UNTHROTTLED":
            throttled = False
        gpu = GpuReading(
            name=text_of(dig(asic, "market_name")),
            arch=arch,
            driver=text_of(dig(driver, "version") or dig(driver, "driver_version")),
            memory_used_mib=if_known(sum, (whole_of(dig(memory, f"used_{pool}")) for pool in _amd_pools(arch))),
            memory_total_mib=if_known(sum, (whole_of(dig(memory, f"total_{pool}")) for pool in _amd_pools(arch))),
            processes=_amd_processes(dig(running, index, "process_list")),
            utilization=whole_of(dig(metric, "usage", "gfx_activity")),
            temperature_c=hottest(dig(metric, "temperature", sensor) for sensor in ("edge", "hotspot")),
            throttled=throttled,
        )
        devices.append((_amd_id(dig(asic, "asic_serial")), gpu))
    return _amd_visible(devices, env)


def _amd_processes(entries: object) -> list[GpuProcess] | None:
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


def read_rocm_smi(tool: str, env: Mapping[str, str]) -> list[GpuReading]:
    flags = "--showproductname --showuniqueid --showdriverversion --showuse --showtemp --showpids --showmeminfo all"
    answer = json_in(run_tool([tool, *flags.split(), "--json"], env))
    sections = {
        name: {key.lower(): value for key, value in section.items()}  # the keys' case differs between releases
        for name, section in (answer.items() if isinstance(answer, dict) else ())
        if isinstance(section, dict)
    }
    system = sections.get("system", {})
    cards = [card for name, card in sections.items() if name.startswith("card")]
    if not cards:
        raise ProbeError("listed no GPU")
    processes = [
        GpuProcess(int(key[3:]), str(value).partition(",")[0])
        for key, value in system.items()
        if re.fullmatch(r"pid\d+", key)
    ]

    def read(card: dict[str, Any], processes: list[GpuProcess] | None) -> Device:
        arch = _amd_arch(card.get("gfx version"))

        def mib(what: str) -> int | None:
            sizes = (whole_of(card.get(f"{pool} {what} memory (b)")) for pool in _amd_pools(arch))
            return if_known(lambda known: sum(known) >> 20, sizes)

        return _amd_id(card.get("unique id")), GpuReading(
            name=text_of(card.get("card series")),
            arch=arch,
            driver=text_of(system.get("driver version")),
            memory_used_mib=mib("total used"),
            memory_total_mib=mib("total"),
            processes=processes,
            utilization=whole_of(card.get("gpu use (%)")),
            temperature_c=hottest(card.get(f"temperature (sensor {sensor}) (c)") for sensor in ("edge", "junction")),
        )

    cards.sort(key=lambda card: whole_of(card.get("node id")) or 0)
    gpus = _amd_visible([read(card, processes) for card in cards], env)
    if processes and len(gpus) < len(cards):  # the list does not say which GPU a process is on
        return _amd_visible([read(card, None) for card in cards], env)
    return gpus


def _amd_arch(reported: object) -> str | None:
    found = re.fullmatch(r"gfx[1-9][0-9a-f]{2,4}", text_of(reported) or "")
    # ROCm 6.2 writes the stepping as two decimal digits: gfx9010 for gfx90a, gfx11001 for gfx1101.
    return re.sub(r"^(gfx(?:9|1\d)0)(\d\d)$", lambda old: f"{old[1]}{int(old[2]):x}", found[0]) if found else None


def _amd_pools(arch: str | None) -> tuple[str, ...]:
    """An APU's VRAM is a small carve-out: models live in GTT, which is system memory."""
    return ("vram", "gtt") if _AMD_APU.fullmatch(arch or "") else ("vram",)


def _amd_id(serial: object) -> str:
    return "GPU-" + (text_of(serial) or "").removeprefix("0x").zfill(16)


def _amd_visible(devices: list[Device], env: Mapping[str, str]) -> list[GpuReading]:
    # HIP counts within what ROCr lets through, and takes CUDA's variable when its own is unset or empty.
    devices = visible(devices, env, "ROCR_VISIBLE_DEVICES")
    if variable := next(filter(env.get, ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")), None):
        devices = visible(devices, env, variable)
    return [gpu for _, gpu in devices]
