"""Read nvidia-smi."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.runner.box.gpu.reading import Device, GpuProcess, GpuReading, ProbeError
from orchestrator.runner.box.gpu.tools import addresses_in, any_active, gist, number_of, run_tool, text_of, whole_of

_SLOWDOWNS = ("sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown")
_NVIDIA_BASICS = ("uuid", "name", "driver_version", "memory.used", "memory.total", "utilization.gpu", "temperature.gpu")
_NVIDIA_ACTIVE = tuple(f"clocks_throttle_reasons.{reason}" for reason in _SLOWDOWNS)
_NVIDIA_COUNTERS = tuple(f"clocks_event_reasons_counters.{reason}" for reason in _SLOWDOWNS)


def read_nvidia_smi(tool: str, env: Mapping[str, str]) -> list[Device]:
    rows = _nvidia_rows(tool, env)
    processes = _nvidia_processes(tool, env)
    devices = []
    for row in rows:
        capability = re.fullmatch(r"(\d+)\.(\d)", row.get("compute_cap", ""))
        counters = [count for field in _NVIDIA_COUNTERS if (count := whole_of(row.get(field))) is not None]
        gpu = GpuReading(
            name=text_of(row["name"]),
            arch=f"sm_{capability[1]}{capability[2]}" if capability else None,
            driver=text_of(row["driver_version"]),
            memory_used_mib=whole_of(row["memory.used"]),
            memory_total_mib=whole_of(row["memory.total"]),
            processes=None if processes is None else [one for uuid, one in processes if uuid == row["uuid"]],
            utilization=whole_of(row["utilization.gpu"]),
            temperature_c=number_of(row["temperature.gpu"]),
            throttled=any_active(row.get(field) for field in _NVIDIA_ACTIVE),
            throttle_us=sum(counters) if counters else None,
            addresses=addresses_in(row.get("pci.bus_id")),
        )
        devices.append(Device(gpu, row["uuid"]))
    return devices


def _nvidia_rows(tool: str, env: Mapping[str, str]) -> list[dict[str, str]]:
    optional = [_NVIDIA_COUNTERS, _NVIDIA_ACTIVE, ("compute_cap",), ("pci.bus_id",)]
    while True:
        fields = [*_NVIDIA_BASICS, *(field for group in optional for field in group)]
        try:
            output = run_tool([tool, f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"], env)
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
        raise ProbeError(f"listed no GPU: {gist(output)}")
    return rows


def _nvidia_processes(tool: str, env: Mapping[str, str]) -> list[tuple[str, GpuProcess]] | None:
    output = run_tool([tool, "--query-compute-apps=gpu_uuid,pid,process_name", "--format=csv,noheader,nounits"], env)
    processes = []
    for line in filter(str.strip, output.splitlines()):
        if row := re.fullmatch(r"(\S+), *(\d+), *(.*)", line):
            processes.append((row[1], GpuProcess(int(row[2]), row[3].strip())))
        elif not line.startswith(("No running", "WARNING")):
            return None
    return processes
