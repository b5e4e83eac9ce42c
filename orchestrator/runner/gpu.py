"""Read the box's GPUs through nvidia-smi, amd-smi or rocm-smi. What a tool does not report is None, never zero."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

DEADLINE_S = 30.0
ROCM_BIN = "/opt/rocm/bin"
# In a container the tools cannot see other containers' processes: an empty list beside this much memory proves nothing.
DESKTOP_MEMORY_MIB = 2048

_DESKTOP = re.compile(r"(?:^|/)(?:xorg|xwayland|gnome-shell|gnome-remote-de[\w-]*|kwin_\w+)(?: |$)", re.IGNORECASE)
_AMD_APU = re.compile(r"gfx(?:90c|103[356]|1103|115\d)")
_SLOWDOWNS = ("sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown")
_NVIDIA_BASICS = ("uuid", "name", "driver_version", "memory.used", "memory.total", "utilization.gpu", "temperature.gpu")
_NVIDIA_ACTIVE = tuple(f"clocks_throttle_reasons.{reason}" for reason in _SLOWDOWNS)
_NVIDIA_COUNTERS = tuple(f"clocks_event_reasons_counters.{reason}" for reason in _SLOWDOWNS)
_AMD_VIOLATIONS = tuple(f"{it}_violation_status" for it in ("prochot", "socket_thermal", "vr_thermal", "hbm_thermal"))

_T = TypeVar("_T")


class ProbeError(Exception):
    """The GPU tool is installed, but failed, hung or found no GPU."""


@dataclass(frozen=True)
class GpuProcess:
    pid: int
    name: str


@dataclass(frozen=True)
class Reading:
    """The GPUs that a job can see: the first one's identity, and totals or worst values over all of them."""

    name: str | None = None
    arch: str | None = None
    driver: str | None = None
    memory_used_mib: int | None = None
    memory_total_mib: int | None = None
    processes: list[GpuProcess] | None = None
    utilization: int | None = None
    temperature_c: float | None = None
    throttled: bool | None = None
    throttle_us: int | None = None
    tool: str = ""


_Device = tuple[str, Reading]  # the id that a *_VISIBLE_DEVICES variable may give in place of an index


def probe(vendor: str, env: Mapping[str, str]) -> Reading | None:
    """Read the GPUs that a job with this environment sees; None when the vendor's tools are not installed."""
    readers = {"nvidia": {"nvidia-smi": _nvidia_smi}, "amd": {"amd-smi": _amd_smi, "rocm-smi": _rocm_smi}}[vendor]
    search_path = os.pathsep.join([env.get("PATH", os.defpath), ROCM_BIN])
    failures = []
    for name, read in readers.items():
        if tool := shutil.which(name, path=search_path):
            try:
                return _combine(name, read(tool, env))
            except ProbeError as error:
                failures.append(f"{name} {error}")
    if failures:
        raise ProbeError(f"{'; '.join(failures)}. Run it on the box; check the driver and the target's env.")
    return None


def same_arch(declared: str, seen: str) -> bool:
    """Whether both name one architecture, whatever their case and feature suffixes (sm_90a, gfx90a:xnack-)."""

    def bare(arch: str) -> str:
        return re.sub(r"^(?:sm|compute)_?(\d+)[af]?$", r"sm_\1", arch.strip().lower().partition(":")[0])

    return bare(declared) == bare(seen)


def _combine(tool: str, gpus: list[Reading]) -> Reading:
    def over(merge: Callable[[list[Any]], _T], field: str) -> _T | None:
        return _if_known(merge, (getattr(gpu, field) for gpu in gpus))

    used = over(sum, "memory_used_mib")
    processes = over(lambda lists: list(dict.fromkeys(one for some in lists for one in some)), "processes")
    if processes is not None:
        processes = [process for process in processes if not _DESKTOP.search(process.name)]
    if not processes and any((gpu.memory_used_mib or 0) > DESKTOP_MEMORY_MIB for gpu in gpus):
        processes = None
    return Reading(
        name=gpus[0].name,
        arch=gpus[0].arch,
        driver=gpus[0].driver,
        memory_used_mib=used,
        memory_total_mib=over(sum, "memory_total_mib"),
        processes=processes,
        utilization=over(max, "utilization"),
        temperature_c=over(max, "temperature_c"),
        throttled=any(gpu.throttled for gpu in gpus) or over(any, "throttled"),
        throttle_us=over(sum, "throttle_us"),
        tool=tool,
    )


def _nvidia_smi(tool: str, env: Mapping[str, str]) -> list[Reading]:
    rows = _nvidia_rows(tool, env)
    processes = _nvidia_processes(tool, env)
    devices = []
    for row in rows:
        capability = re.fullmatch(r"(\d+)\.(\d)", row.get("compute_cap", ""))
        counters = [count for field in _NVIDIA_COUNTERS if (count := _whole(row.get(field))) is not None]
        gpu = Reading(
            name=_text(row["name"]),
            arch=f"sm_{capability[1]}{capability[2]}" if capability else None,
            driver=_text(row["driver_version"]),
            memory_used_mib=_whole(row["memory.used"]),
            memory_total_mib=_whole(row["memory.total"]),
            processes=None if processes is None else [one for uuid, one in processes if uuid == row["uuid"]],
            utilization=_whole(row["utilization.gpu"]),
            temperature_c=_number(row["temperature.gpu"]),
            throttled=_any_active(row.get(field) for field in _NVIDIA_ACTIVE),
            throttle_us=sum(counters) if counters else None,
        )
        devices.append((row["uuid"], gpu))
    # A MIG slice's id does not say which GPU holds it, so all of them are read.
    if not env.get("CUDA_VISIBLE_DEVICES", "").startswith("MIG-"):
        devices = _visible(devices, env, "CUDA_VISIBLE_DEVICES")
    return [gpu for _, gpu in devices]


def _nvidia_rows(tool: str, env: Mapping[str, str]) -> list[dict[str, str]]:
    optional = [_NVIDIA_COUNTERS, _NVIDIA_ACTIVE, ("compute_cap",)]
    while True:
        fields = [*_NVIDIA_BASICS, *(field for group in optional for field in group)]
        try:
            output = _run([tool, f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"], env)
            break
        except ProbeError as error:
            # An older driver refuses the whole query and names the first field that it lacks.
            known = [group for group in optional if not any(f'"{field}"' in str(error) for field in group)]
            if known == optional:
                raise
            optional = known
    cells = ([cell.strip() for cell in line.split(",")] for line in output.splitlines())
    rows = [dict(zip(fields, row, strict=True)) for row in cells if len(row) == len(fields)]
    if not rows:
        raise ProbeError(f"listed no GPU: {_gist(output)}")
    return rows


def _nvidia_processes(tool: str, env: Mapping[str, str]) -> list[tuple[str, GpuProcess]] | None:
    output = _run([tool, "--query-compute-apps=gpu_uuid,pid,process_name", "--format=csv,noheader,nounits"], env)
    processes = []
    for line in filter(str.strip, output.splitlines()):
        if row := re.fullmatch(r"(\S+), *(\d+), *(.*)", line):
            processes.append((row[1], GpuProcess(int(row[2]), row[3].strip())))
        elif not line.startswith(("No running", "WARNING")):
            return None
    return processes


def _amd_smi(tool: str, env: Mapping[str, str]) -> list[Reading]:
    def ask(*arguments: str) -> dict[Any, Any]:
        answer = _json(_run([tool, *arguments, "--json"], env))
        entries = _dig(answer, "gpu_data") or answer
        return {_whole(_dig(it, "gpu")): it for it in (entries if isinstance(entries, list) else [entries])}

    static = {index: entry for index, entry in ask("static", "--asic", "--driver").items() if _dig(entry, "asic")}
    if not static:
        raise ProbeError("listed no GPU")
    metrics, running = ask("metric"), ask("process")
    order = list(static)
    if len(order) > 1:  # amd-smi counts GPUs by PCI address, the runtime by KFD node
        listing = ask("list")
        order.sort(key=lambda index: _whole(_dig(listing, index, "node_id")) or 0)
    devices = []
    for index in order:
        asic, driver, metric = static[index]["asic"], static[index].get("driver"), metrics.get(index)
        arch = _amd_arch(_dig(asic, "target_graphics_version"))
        memory = _dig(metric, "mem_usage")
        throttled = _any_active(_dig(metric, "throttle", violation) for violation in _AMD_VIOLATIONS)
        # THROTTLED alone may be the ordinary power cap, so only its opposite settles anything.
        if throttled is None and _dig(metric, "power", "throttle_status") == "UNTHROTTLED":
            throttled = False
        gpu = Reading(
            name=_text(_dig(asic, "market_name")),
            arch=arch,
            driver=_text(_dig(driver, "version") or _dig(driver, "driver_version")),
            memory_used_mib=_if_known(sum, (_whole(_dig(memory, f"used_{pool}")) for pool in _amd_pools(arch))),
            memory_total_mib=_if_known(sum, (_whole(_dig(memory, f"total_{pool}")) for pool in _amd_pools(arch))),
            processes=_amd_processes(_dig(running, index, "process_list")),
            utilization=_whole(_dig(metric, "usage", "gfx_activity")),
            temperature_c=_hottest(_dig(metric, "temperature", sensor) for sensor in ("edge", "hotspot")),
            throttled=throttled,
        )
        devices.append((_amd_id(_dig(asic, "asic_serial")), gpu))
    return _amd_visible(devices, env)


def _amd_processes(entries: object) -> list[GpuProcess] | None:
    if not isinstance(entries, list):
        return None
    processes = []
    for entry in entries:
        about = _dig(entry, "process_info")
        if (pid := _whole(_dig(about, "pid"))) is not None:
            processes.append(GpuProcess(pid, _text(about.get("name")) or "unknown"))
        elif about != "No running processes detected":
            return None
    return processes


def _rocm_smi(tool: str, env: Mapping[str, str]) -> list[Reading]:
    flags = "--showproductname --showuniqueid --showdriverversion --showuse --showtemp --showpids --showmeminfo all"
    answer = _json(_run([tool, *flags.split(), "--json"], env))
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

    def read(card: dict[str, Any], processes: list[GpuProcess] | None) -> _Device:
        arch = _amd_arch(card.get("gfx version"))

        def mib(what: str) -> int | None:
            sizes = (_whole(card.get(f"{pool} {what} memory (b)")) for pool in _amd_pools(arch))
            return _if_known(lambda known: sum(known) >> 20, sizes)

        return _amd_id(card.get("unique id")), Reading(
            name=_text(card.get("card series")),
            arch=arch,
            driver=_text(system.get("driver version")),
            memory_used_mib=mib("total used"),
            memory_total_mib=mib("total"),
            processes=processes,
            utilization=_whole(card.get("gpu use (%)")),
            temperature_c=_hottest(card.get(f"temperature (sensor {sensor}) (c)") for sensor in ("edge", "junction")),
        )

    cards.sort(key=lambda card: _whole(card.get("node id")) or 0)
    gpus = _amd_visible([read(card, processes) for card in cards], env)
    if processes and len(gpus) < len(cards):  # the list does not say which GPU a process is on
        return _amd_visible([read(card, None) for card in cards], env)
    return gpus


def _amd_arch(reported: object) -> str | None:
    found = re.fullmatch(r"gfx[1-9][0-9a-f]{2,4}", _text(reported) or "")
    # ROCm 6.2 writes the stepping as two decimal digits: gfx9010 for gfx90a, gfx11001 for gfx1101.
    return re.sub(r"^(gfx(?:9|1\d)0)(\d\d)$", lambda old: f"{old[1]}{int(old[2]):x}", found[0]) if found else None


def _amd_pools(arch: str | None) -> tuple[str, ...]:
    """An APU's VRAM is a small carve-out: models live in GTT, which is system memory."""
    return ("vram", "gtt") if _AMD_APU.fullmatch(arch or "") else ("vram",)


def _amd_id(serial: object) -> str:
    return "GPU-" + (_text(serial) or "").removeprefix("0x").zfill(16)


def _amd_visible(devices: list[_Device], env: Mapping[str, str]) -> list[Reading]:
    # HIP counts within what ROCr lets through, and takes CUDA's variable when its own is unset or empty.
    devices = _visible(devices, env, "ROCR_VISIBLE_DEVICES")
    if variable := next(filter(env.get, ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")), None):
        devices = _visible(devices, env, variable)
    return [gpu for _, gpu in devices]


def _visible(devices: list[_Device], env: Mapping[str, str], variable: str) -> list[_Device]:
    if variable not in env:
        return devices
    chosen: list[int] = []
    for token in (token.strip().lower() for token in env[variable].split(",")):
        named = [
            index
            for index, (uuid, _) in enumerate(devices)
            if token == str(index) or (token.startswith("gpu-") and uuid.lower().startswith(token))
        ]
        if len(named) != 1:
            break  # the runtimes, too, stop at the first entry that names no GPU
        chosen += named
    if not chosen:
        raise ProbeError(f"lists {len(devices)} GPU(s), but {variable}={env[variable]!r} selects none of them")
    return [devices[index] for index in dict.fromkeys(chosen)]


def _run(command: list[str], env: Mapping[str, str]) -> str:
    try:
        process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise ProbeError(f"cannot be started: {error}") from error
    try:
        output, complaints = process.communicate(timeout=DEADLINE_S)
    except subprocess.TimeoutExpired:
        raise ProbeError(f"gave no answer in {DEADLINE_S:g} s") from None
    finally:
        if process.returncode is None:
            # A tool that is stuck in the driver outlasts SIGKILL, so this wait has a limit too.
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate(timeout=1)
    if process.returncode:
        raise ProbeError(f"exited with {process.returncode}: {_gist(output + complaints)}")
    return output


def _json(output: str) -> Any:
    """AMD's tools print warnings around their JSON."""
    start = re.search(r"^(?:\{|\[\s*[{\]])", output, re.MULTILINE)
    try:
        return json.JSONDecoder().raw_decode(output, start.start() if start else 0)[0]
    except ValueError:
        raise ProbeError(f"printed no JSON: {_gist(output)}") from None


def _gist(output: str) -> str:
    return " ".join(output[-400:].split()) or "no output"


def _dig(value: Any, *keys: object) -> Any:
    """Any section may be the text N/A in place of a mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: object) -> str | None:
    text = value.strip() if isinstance(value, str) else ""
    return None if text in ("", "N/A") or text.startswith("[") else text


def _number(value: object) -> float | None:
    """Read 41, "41.0 C" or {"value": 41, "unit": "C"}."""
    found = re.match(r"\d{1,20}(?:\.\d+)?", str(value.get("value") if isinstance(value, dict) else value))
    return float(found[0]) if found else None


def _whole(value: object) -> int | None:
    number = _number(value)
    return None if number is None else int(number)


def _hottest(values: Iterable[object]) -> float | None:
    return max((number for number in map(_number, values) if number is not None), default=None)


def _any_active(values: Iterable[object]) -> bool | None:
    states = {str(value).lower() for value in values}
    return "active" in states if states & {"active", "not active"} else None


def _if_known(merge: Callable[[list[Any]], _T], values: Iterable[object]) -> _T | None:
    known = list(values)
    return None if None in known else merge(known)
