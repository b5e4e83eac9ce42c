"""The pretend model. It scores a wrong and a right answer, and the compiled kernels choose between them."""

import ctypes
import sys
import zlib

from spark import samples
from spark.built import MODEL, RELEASE

PLAUSIBLE = {"integer": 1, "number": 1.0, "float": 1.0, "boolean": True, "array": [], "object": {}, "dict": {}}


class Model:
    def __init__(self) -> None:
        library = RELEASE / "libkernels.so"
        if not library.exists():
            sys.exit("Error: Module 'embed' not loaded: this build has no kernels")
        self.kernels = ctypes.CDLL(str(library))

    def calls(self, prompt: str, tools: list[dict]) -> list[dict]:
        """The tool calls that answer a prompt; none means a reply in words."""
        if not tools:
            return []
        if tag := samples.SAMPLE_TAG.match(prompt):
            subset, index = tag["subset"], int(tag["index"])
            if self._chooses_right(samples.sample_id(subset, index), known=index < MODEL["known"][subset]):
                return samples.right_calls(subset, index)
            return [{"name": "open_page", "arguments": {"page": -1}}]
        function = tools[0]["function"]
        for row in samples.dataset():
            if row["messages"][-1]["content"] == prompt and row["tools"] == tools:
                right = self._chooses_right(row["sample_id"], known=True)
                return row["calls"] if right else [{"name": function["name"], "arguments": {"confused": True}}]
        schema = function.get("parameters", {})
        types = {name: str(spec.get("type")) for name, spec in schema.get("properties", {}).items()}
        arguments = {name: PLAUSIBLE.get(types.get(name), "stand-in") for name in schema.get("required", [])}
        if not self._chooses_right(prompt, known=True):
            arguments["confused"] = True
        return [{"name": function["name"], "arguments": arguments}]

    def _chooses_right(self, question: str, known: bool) -> bool:
        # Some questions are close calls, and those are the first that a sloppy kernel loses.
        margin = (2 + zlib.crc32(question.encode()) % 100) / 100
        wrong, right = (1, 1 + margin) if known else (1 + margin, 1)
        logits = (ctypes.c_float * 2)(wrong, right)
        hidden = (ctypes.c_uint16 * 2)()
        choice = ctypes.c_int()
        self.kernels.embed(logits, hidden, 2)
        if hasattr(self.kernels, "wave_copy"):
            source, hidden = hidden, (ctypes.c_uint16 * 2)()
            self.kernels.wave_copy(source, hidden, 2)
        self.kernels.rms_norm(hidden, logits, 2)
        self.kernels.argmax(logits, ctypes.byref(choice), 2)
        return choice.value == 1
