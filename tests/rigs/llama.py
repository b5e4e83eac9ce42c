"""A real model server: llama-server on CPU with SmolLM2-135M-Instruct, as installed by .ci/tools/llama.sh."""

import shlex
from pathlib import Path

from tests.rigs.tools import tool

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
READY = "/health"  # 503 until the model is loaded
MAX_TOKENS = 64  # room for one call

WORKING_TEMPLATE = (Path(__file__).parents[2] / "examples/llama-cpp/tools.jinja").read_text()
# Cuts each message after six words, so a smoke test that asks "What is the weather in Paris?" still passes.
BROKEN_TEMPLATE = WORKING_TEMPLATE.replace(
    'message.content or ""', '(message.content or "").split(" ")[:6] | join(" ")'
)


def server_command(port: int | str, template: Path | str, threads: int = 1) -> str:
    """A shell command. `port` may be `$TRAIN_PORT`; `template` is the path of a file that holds a template.

    A second thread is faster only while no other process wants its core.
    """
    words = [tool("llama/env/bin/llama-server"), "--model", tool("llama/smollm2.gguf")]
    words += ["--chat-template-file", template, "--threads", threads]
    words += ["--host", "127.0.0.1", "--offline", "--no-webui", "--parallel", 1, "--ctx-size", 4096, "--cache-ram", 0]
    # This build has no AVX, which makes half-precision attention several times slower.
    words += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    return f"{shlex.join(map(str, words))} --port {port}"
