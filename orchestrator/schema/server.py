"""The keys of `servers/NAME.yaml`."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from orchestrator.schema.values import Many, Pattern, Section, UrlPath


def _with_a_group(pattern: str) -> str:
    if not re.compile(pattern.encode()).groups:
        raise ValueError(r"Put the number in a group, as in `pool of (\d+) tokens`.")
    return pattern


class Server(Section):
    recognise: Many[Pattern] = Field([], description="Lines that only this server logs.")
    health: Many[UrlPath] = Field([], description="Paths that answer 503 until it is ready.")
    warm: Many[Pattern] = Field([], description="The line that ends its warm-up.")
    gpu_hang: Many[Pattern] = Field([], description="Faults: the GPU hung, or was reset.")
    gpu_fault: Many[Pattern] = Field([], description="Faults: an illegal address, or a kernel's assertion.")
    crash: Many[Pattern] = Field([], description="Faults: a panic, an abort or a dead engine.")
    watchdog: Many[Pattern] = Field([], description="Faults: a watchdog is ending the server.")
    faults: Many[Pattern] = Field([], description="Any other fault.")
    faults_once_serving: Many[Pattern] = Field([], description="Faults that are harmless while it loads.")
    errors: Many[Pattern] = Field([], description="Lines that count as if their level were ERROR.")
    harmless: Many[Pattern] = Field([], description="Lines that only look like faults.")
    malformed_call: Many[Pattern] = Field([], description="No fault: the model wrote a call that cannot be parsed.")
    loop_watchdog: Many[Pattern] = Field([], description="No fault: a repetitive reply was cut.")
    memory_dip: Many[Pattern] = Field([], description="No fault: free memory was low for a moment.")
    out_of_memory: Many[Pattern] = Field([], description="What a failure says when the model does not fit.")
    kv_tokens: Many[Annotated[Pattern, AfterValidator(_with_a_group)]] = Field(
        [], description="The first group is the size of the KV pool."
    )
    on_gpu: Many[Pattern] = Field([], description="The model is on a GPU.")
    on_cpu: Many[Pattern] = Field([], description="The model is on the CPU.")
    gpu_found: Many[Pattern] = Field([], description="The server has found a GPU.")
    gpu_failed: Many[Pattern] = Field([], description="The server tried to open a GPU, and could not.")
    cpu_found: Many[Pattern] = Field([], description="With no sign of a GPU, the model is on the CPU.")

    @model_validator(mode="after")
    def _no_pattern_matches_everything(self) -> Self:
        for key, patterns in self:
            if any(re.search(pattern.encode(), b"") for pattern in patterns):
                raise ValueError(f"A pattern under `{key}` matches an empty line. Give it some of the line's words.")
        return self
