"""All that train knows of each server, as data. A project adds to it with the same keys, in `servers/NAME.yaml`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from orchestrator.contract.settings import ServerSettings

_GGML_GPU = r"(?:CUDA|ROCm|Vulkan|SYCL)\d+"

KNOWN: dict[str, ServerSettings] = {
    # What the GPUs' and the languages' runtimes print, whichever server they are in.
    "any": {
        "gpu_hang": [
            r"reason ?: ?GPU Hang",
            r"the launch timed out and was terminated",
            r"CUDA_ERROR_LAUNCH_TIMEOUT",
            r"(?:hip|cuda)ErrorLaunchTime[Oo]ut",
            r"ErrorDeviceLost",
        ],
        "gpu_fault": [
            r"CUDA_ERROR_(?:ILLEGAL_\w+|MISALIGNED_ADDRESS|LAUNCH_FAILED|ASSERT)",
            r"(?:hip|cuda)Error(?:Illegal\w+|LaunchFailure)",
            r"HSA_STATUS_ERROR_(?:MEMORY_\w+|EXCEPTION|ILLEGAL_INSTRUCTION)",
            r"illegal memory access",
            r"Memory access fault by GPU",
            r"device-side assert\b",
        ],
        "crash": [r"terminate called ", r"Fatal Python error: "],
        "faults": [r"HSA_STATUS_ERROR_", r"HW Exception by GPU"],
        "errors": [r"undefined symbol", r":\d+: (?:fatal )?error: "],
        "out_of_memory": [r"out of memory", r"OUT_OF_MEMORY", r"OutOfMemory", r"HSA_STATUS_ERROR_OUT_OF_RESOURCES"],
        "gpu_failed": [r"no (?:CUDA|ROCm)-capable device is detected", r"No (?:CUDA|HIP) GPUs are available"],
    },
    "atlas": {
        "gpu_fault": [r"fatal GPU fault"],
        # It logs each low reading as an ERROR, and exits at the third in a row.
        "memory_dip": [r"OOM watchdog: .*\[[12]/3\]"],
        "watchdog": [r"OOM watchdog: "],
        "loop_watchdog": [r"loop watchdog fired"],
        "faults": [r"KV cache exhausted", r"Request TIMEOUT: "],
        "faults_once_serving": [r"Module '[^']*' not loaded"],
        "errors": [r"\bcu[A-Z]\w+ failed: status \d"],
        "out_of_memory": [r"OOM watchdog: ", r"failed: status 2\b"],
        "kv_tokens": [r"(\d[\d,_]{0,20}) max KV tokens"],
    },
    "llama-cpp": {
        "recognise": [r"srv +load_model: loading model"],
        "health": ["/health"],
        "crash": [r"GGML_ASSERT\b", r"\.(?:c|cpp|cu|cuh|h):\d+: (?:fatal|CUDA|ROCm) error\s*$"],
        "errors": [r"^(?:\d+\.\d\d\.\d{3}\.\d{3} )?E [\w ]"],
        "malformed_call": [
            r"Failed to parse input at pos",
            r"The model produced output that does not match",
            r"Invalid diff: ",
        ],
        "out_of_memory": [r"failed to allocate \S+ buffer", r"unable to allocate \S+ buffer"],
        # At its default verbosity it gives only the share of one slot.
        "kv_tokens": [r"llama_context: n_ctx += (\d+)", r"new slot,? n_ctx(?:_slot)? = (\d+)"],
        # "offloaded 41/41 layers" proves nothing: some builds say so with no device.
        "on_gpu": [_GGML_GPU + r" model buffer size = +(?!0\.00)\d"],
        "on_cpu": [r"offloaded 0/\d+ layers to GPU"],
        "gpu_found": [rf"  - {_GGML_GPU} *: ", rf"using device {_GGML_GPU}"],
        "gpu_failed": [r"ggml_cuda_init: failed to initialize"],
        "cpu_found": [r"no usable GPU found", r"  - CPU +: .*MiB free", r"CPU\w* model buffer size"],
    },
    "vllm": {
        "crash": [r"EngineCore (?:failed to start|encountered a fatal error)", r"EngineDeadError"],
        "malformed_call": [
            r"Error in extracting tool call",
            r"Error trying to handle streaming tool call",
            r"HarmonyError: ",
        ],
        # Each line of a traceback has the level and the file of its message.
        "harmless": [
            r"tool_parser\.py:\d+\]",
            # Here it is the exception on the last line that counts.
            r"serving(?:_chat)?\.py:\d+\] (?:Error in chat completion stream generator|Traceback \(| )",
        ],
        "out_of_memory": [r"No available memory for the cache blocks", r"is less than desired GPU memory utilization"],
        "kv_tokens": [r"GPU KV cache size: ([\d,]+) tokens"],
        "on_gpu": [r"device_config=cuda"],
        "on_cpu": [r"device_config=cpu"],
        "cpu_found": [r"Automatically detected platform cpu"],
    },
    "sglang": {
        "recognise": [r"server_args=ServerArgs\(", r"max_total_num_tokens=\d"],
        "health": ["/health"],
        "warm": [r"The server is fired up and ready to roll"],
        "crash": [r"(?:Scheduler|Manager|Controller|Client) hit an exception", r"Initialization failed\. warmup error"],
        "watchdog": [r"[Ww]atchdog timeout \("],
        "malformed_call": [r"Tool call parsing error", r"Error in (?:detect_and_parse|parse_streaming_increment)"],
        "harmless": [r"Ignore import error when loading"],
        "out_of_memory": [r"Not enough memory\. Please try to increase"],
        "kv_tokens": [r"max_total_num_tokens=(\d+)"],
        "on_gpu": [r"server_args=ServerArgs\(.*\bdevice='cuda'"],
        "on_cpu": [r"server_args=ServerArgs\(.*\bdevice='cpu'"],
    },
    # It is built on ggml, so llama.cpp's lines hold for it too.
    "ollama": {
        "faults": [r"truncating input prompt"],
        "malformed_call": [r"tool call parsing failed", r"error parsing tool call"],
        "on_gpu": [rf'msg="model weights" (?:buffer|device)={_GGML_GPU}'],
    },
}


def with_additions(own: Mapping[str, ServerSettings]) -> dict[str, dict[str, list[str]]]:
    """Each server's lists by key, with a project's own entries first."""
    merged: dict[str, dict[str, list[str]]] = {}
    for name, server in (*own.items(), *KNOWN.items()):
        for key, entries in cast("dict[str, list[str]]", server).items():
            merged.setdefault(name, {}).setdefault(key, []).extend(entries)
    return merged
