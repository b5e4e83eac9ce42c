"""Throttling, a server's presence and hangs, against STAND-INS for the clock, /proc and the kernel's log."""

import threading
import time
from types import SimpleNamespace

import pytest

from orchestrator.contract.plan import Step
from orchestrator.runner.box import gpu
from orchestrator.runner.box.gpu import GpuProcess, GpuReading, kernel_log, presence, throttling
from orchestrator.runner.box.gpu.hangs import HangWatch
from orchestrator.runner.endings import Failed, Hung
from orchestrator.runner.steps import doctor, preflight
from orchestrator.runner.worker import Worker
from tests.rigs.boxes import Bench, stand_in_gpu
from tests.rigs.lab import wait_for
from tests.rigs.serving import check, scripted

HOT, COOL = GpuReading(throttled=True), GpuReading(throttled=False)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(throttling, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("seconds", "share", "throttled"),
    [(14400, 0.0005, False), (14400, 0.05, True), (48, 0.05, True), (10, 0.05, False)],
)
def test_a_counter_is_read_as_a_share_of_the_run(clock, seconds, share, throttled):
    with throttling.ThrottleWatch(GpuReading(throttled=False, throttle_us=10**9), pytest.fail) as watch:
        clock.now = seconds
    last = GpuReading(throttled=not throttled, throttle_us=10**9 + int(seconds * share * 1e6))
    assert watch.was_throttled(last) is throttled


@pytest.mark.parametrize(("hot_minutes", "last", "throttled"), [(30, COOL, True), (1, COOL, False), (0, HOT, False)])
def test_with_no_counter_heat_that_comes_and_goes_is_sampled(clock, monkeypatch, hot_minutes, last, throttled):
    monkeypatch.setattr(throttling, "_LONGEST_PAUSE_S", 0)
    readings, done = [COOL] * 100 + [HOT] * hot_minutes + [None] + [COOL] * 100, threading.Event()

    def read():
        if not readings:
            done.set()
            return COOL
        clock.now += 60
        return readings.pop()

    with throttling.ThrottleWatch(COOL, read) as watch:
        assert done.wait(30)
    clock.now += 60
    assert watch.was_throttled(last) is throttled


def seen(used=None, pids=()):
    listed = None if pids is None else [GpuProcess(pid, "server") for pid in pids]
    return GpuReading(memory_used_mib=used, processes=listed)


def stand_in_proc(folder, monkeypatch, opened=(), mapped=(), in_container=False):
    """Process 7, and a process 8 that has gone."""
    monkeypatch.setattr(presence, "PROC", folder)
    for name in ("7/fd", "self/ns"):
        (folder / name).mkdir(parents=True)
    (folder / "self/ns/pid").symlink_to("pid:[4026532999]" if in_container else "pid:[4026531836]")
    for number, path in enumerate(["/dev/null", *opened]):
        (folder / f"7/fd/{number}").symlink_to(path)
    (folder / "7/maps").write_text("".join(f"7f00-7f01 rw-s 00000000 00:05 9    {path}\n" for path in mapped))


CUDA, HIP = ["/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia-uvm"], ["/dev/kfd", "/dev/dri/renderD128"]
VULKAN = {"opened": HIP[1:], "mapped": ["/usr/lib/libvulkan.so.1.3"]}
PRESENCE = {
    "listed": ("nvidia", {}, seen(), seen(pids=[7]), True),
    "no device is open": ("amd", {}, seen(9), seen(9), False),
    "no device is open, and a colleague came": ("nvidia", {}, seen(9), seen(900, [99]), False),
    "no device is open, and there is no tool": ("amd", {"in_container": True}, None, None, False),
    "another vendor's device": ("nvidia", {"opened": HIP}, seen(9), seen(9), False),
    "it only looked for GPUs": ("nvidia", {"opened": CUDA, "mapped": CUDA[:2]}, seen(), seen(), False),
    "it only looked, in a container": ("nvidia", {"opened": CUDA, "in_container": True}, seen(9), seen(9), False),
    "a GB10 in a container": ("nvidia", {"opened": CUDA, "mapped": CUDA, "in_container": True}, seen(), seen(), True),
    "the host's pids": ("amd", {"opened": HIP, "in_container": True}, seen(9), seen(9000, [4711]), True),
    "a container's empty list": ("amd", {"opened": HIP, "in_container": True}, seen(9), seen(9), None),
    "no list": ("amd", {"opened": HIP}, seen(9, None), seen(9, None), None),
    "no tool": ("amd", {"opened": HIP}, None, None, None),
    "Vulkan, which took memory": ("amd", VULKAN, seen(9), seen(900), True),
    "Vulkan, which is not listed": ("amd", VULKAN, seen(9), seen(9), None),
    "listed, but on the iGPU or on none": ("amd", {"opened": HIP}, seen(57), seen(57, [7]), False),
    "listed, and took memory": ("amd", {"opened": HIP}, seen(57), seen(9000, [7]), True),
    "a colleague left meanwhile": ("amd", {"opened": HIP}, seen(9000), seen(900, [7]), True),
}


@pytest.mark.parametrize(("vendor", "files", "before", "now", "expected"), PRESENCE.values(), ids=PRESENCE)
def test_a_server_is_off_the_gpu_only_when_that_can_be_shown(
    tmp_path, monkeypatch, vendor, files, before, now, expected
):
    stand_in_proc(tmp_path, monkeypatch, **files)
    assert presence.is_on_gpu(vendor, {7, 8}, before, now) is expected


def test_a_process_that_cannot_be_inspected_proves_nothing(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError

    stand_in_proc(tmp_path, monkeypatch)
    monkeypatch.setattr(presence.Path, "iterdir", refuse)
    assert presence.is_on_gpu("amd", {7}, seen(9), seen(9)) is None


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (seen(), seen(pids=[4711]), True),
        (seen(9), seen(9000, None), True),
        (seen(9), seen(9), False),
        (seen(), seen(), None),
        (seen(900, [4711]), seen(900, [4711]), None),
    ],
)
def test_a_server_that_belongs_to_a_container_engine(tmp_path, monkeypatch, before, now, expected):
    stand_in_proc(tmp_path, monkeypatch)
    assert presence.is_anything_on_gpu(before, now) is expected


RESET = "amdgpu 0000:c5:00.0: amdgpu: GPU reset begin!. Source:  3"
NO_ANSWER = "amdgpu 0000:c5:00.0: amdgpu: MES failed to respond to msg=REMOVE_QUEUE"


def xid(number, pid, address="000f:01:00"):
    return f"NVRM: Xid (PCI:{address}): {number}, pid={pid}, name=server, channel 0x00000002"


@pytest.fixture
def kmsg(tmp_path, monkeypatch):
    """Returns a function that logs. The log already holds old hangs."""
    path = tmp_path / "kmsg"
    monkeypatch.setattr(kernel_log, "KMSG", str(path))

    def log(*lines):
        with path.open("a") as file:
            file.writelines(f"4,812,950818199,-;{line}\n SUBSYSTEM=pci\n DEVICE=+pci:0000:c5:00.0\n" for line in lines)

    log(RESET, xid(79, 7))
    return log


def watching(log, served=True):
    return HangWatch(log, ["0000:c5:00", "000f:01:00"], lambda pid: pid == 7, served)


@pytest.mark.parametrize(
    ("line", "served", "name"),
    [
        (RESET, False, "the GPU was reset"),
        ("amdgpu 0000:c5:00.0: MES might be in unrecoverable state, issue a GPU reset", True, "the GPU hung"),
        (xid(119, 99), True, "the GPU hung"),
        (xid(109, 7), False, "the GPU hung"),
        ("NVRM: Xid (PCI:000f:01:00): 79, GPU has fallen off the bus.", True, "the GPU fell off the bus"),
        (xid(95, "'<unknown>'"), True, "the GPU's memory failed"),
        (xid(31, 7), True, "the server faulted on the GPU"),
        (xid(31, 7), False, None),
        (xid(31, 99), True, None),
        (xid(109, 99), True, None),
        (xid(79, 7, "0000:41:00"), True, None),
        (RESET.replace("c5", "7c"), True, None),
        ("amdgpu 0000:c5:00.0: amdgpu: ring gfx_0.0.0 timeout, but soft recovered", True, None),
    ],
)
def test_only_new_lines_about_this_jobs_gpu_end_it(kmsg, line, served, name):
    with kernel_log.follow({}) as log:
        watch = watching(log, served)
        watch.check()
        kmsg(line)
        if not name:
            watch.check()
            return
        with pytest.raises(Failed) as caught:
            watch.check()
    assert (str(caught.value), caught.value.excerpt) == (f"{name}: {line}", line)
    assert isinstance(caught.value, Hung) is ("faulted" not in name)


def test_a_failure_that_a_hang_caused_takes_its_name_and_quotes_both_logs(kmsg):
    with kernel_log.follow({}) as log:
        watch = watching(log)
        kmsg(NO_ANSWER)
        early = watch.explain(Failed("a request failed", "HTTP 500"))
        kmsg(RESET)
        late = watch.explain(Failed("the server exited with 134", "Aborted"))
    assert (str(early), early.excerpt) == ("a request failed", f"HTTP 500\n{NO_ANSWER}")
    assert str(late).startswith("the GPU was reset")
    assert late.excerpt.splitlines() == [NO_ANSWER, RESET, "the server exited with 134", "Aborted"]


@pytest.mark.parametrize("may_read", [True, False])
def test_without_kmsg_the_journal_is_followed_if_it_shows_the_kernels_lines(tmp_path, monkeypatch, may_read):
    monkeypatch.setattr(kernel_log, "KMSG", str(tmp_path / "absent"))
    script = f'case "$*" in *"--lines=0 --follow") echo "{RESET}"; exec /bin/sleep 600;; *) echo old;; esac'
    (tmp_path / "journalctl").write_text(f"#!/bin/sh\n{script if may_read else ':'}\n")
    (tmp_path / "journalctl").chmod(0o755)
    with kernel_log.follow({"PATH": str(tmp_path)}) as log:
        assert (log and wait_for(log.new_lines)) == ([RESET] if may_read else None)


def test_a_hang_ends_the_workload_at_once(tmp_path, kmsg):
    bench = Bench(tmp_path)
    bench.commit({"k.cu": ""})
    hang = f"echo '4,9,9,-;{xid(119, 1)}' >>{kernel_log.KMSG}; sleep 600"
    job = {"name": "j", "kind": "command", "timeout": 60, "stall": None, "run": hang, "files": []}
    run = bench.plan(checks=[Step("j", job=job)], **stand_in_gpu(tmp_path / "gpu"))
    began = time.monotonic()
    Worker(run, None, None).work()
    *_, result = [result for result in run.saved().values() if result.step == "j"]
    assert (result.outcome, result.reason) == ("failed", f"the GPU hung: {xid(119, 1)}")
    assert result.sign and time.monotonic() - began < 50


def test_doctor_warns_of_what_it_cannot_watch(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_log, "KMSG", str(tmp_path / "absent"))
    monkeypatch.setattr(preflight, "read_gpu", lambda _: GpuReading(tool="amd-smi"))
    monkeypatch.setattr(preflight, "obstacle", lambda *_: None)
    run = SimpleNamespace(plan=SimpleNamespace(checks=[Step("j")]))
    attempt = SimpleNamespace(run=run, target={"gpu": {"probe": True}}, environment={"PATH": str(tmp_path)})
    heat, log = (detail for grade, detail in doctor._gpu(attempt) if grade == "warn")
    assert "amd-smi does not tell when it is hot" in heat and "systemd-journal" in log


@pytest.mark.parametrize(("lines", "outcome"), [([], "trouble"), (["device_config=cuda"], "measured")])
def test_where_the_box_cannot_tell_only_the_servers_log_can_show_the_gpu(tmp_path, monkeypatch, lines, outcome):
    monkeypatch.setattr(presence, "is_on_gpu", lambda *_: None)
    monkeypatch.setattr(gpu, "probe", lambda *_: GpuReading())
    result = check(tmp_path, scripted(tmp_path, start=lines), target={"gpu": {"probe": True}})
    assert (result.outcome, "`on_gpu`" in result.reason) == (outcome, not lines)
