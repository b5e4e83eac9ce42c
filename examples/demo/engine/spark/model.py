"""The pretend model. It scores a wrong and a right answer, and the compiled kernels choose between them."""

import ctypes
import json
import math
import random
import sys
import zlib
from typing import NamedTuple

from spark import phrases, samples
from spark.built import MODEL, RELEASE

PLAUSIBLE = {"integer": 1, "number": 1.0, "float": 1.0, "boolean": True, "array": [], "object": {}, "dict": {}}
VOCABULARY = "a the old young fox crow miller found lost carried bread key home by near river mill and then slept"


class Token(NamedTuple):
    text: str
    logprob: float = 0.0


class Model:
    def __init__(self) -> None:
        library = RELEASE / "libkernels.so"
        if not library.exists():
            sys.exit("Error: Module 'embed' not loaded: this build has no kernels")
        self.kernels = ctypes.CDLL(str(library))

    def words(self, messages: list[dict], max_tokens: int, seed: int | None) -> list[Token]:
        """A reply in words. One with no end of its own goes one token past `max_tokens`."""
        if not phrases.wants_a_story(phrases.contents(messages)[-1]):
            return [Token(text) for text in phrases.tokens(phrases.answer(messages, max_tokens))]
        # What the model knows stands in for its weights, so a change to that changes the story too.
        chance, story = random.Random(json.dumps([MODEL["known"], seed])), []
        for _ in range(max_tokens + 1):
            candidates = chance.sample(VOCABULARY.split(), 2)
            choice, logits = self._choose(str(chance.random()), known=True)
            story.append(Token(f" {candidates[choice]}", logits[choice] - math.log(sum(map(math.exp, logits)))))
        return story

    def calls(self, messages: list[dict], tools: list[dict]) -> list[dict]:
        """The tool calls that answer a conversation; none means a reply in words."""
        if not tools:
            return []
        prompt = str(messages[-1]["content"])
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
        if understood := phrases.arguments(messages, types):
            return [{"name": function["name"], "arguments": understood}]
        arguments = {name: PLAUSIBLE.get(types.get(name), "stand-in") for name in schema.get("required", [])}
        if not self._chooses_right(prompt, known=True):
            arguments["confused"] = True
        return [{"name": function["name"], "arguments": arguments}]

    def _chooses_right(self, question: str, known: bool) -> bool:
        return self._choose(question, known)[0] == 1

    def _choose(self, question: str, known: bool) -> tuple[int, list[float]]:
        """0 for the wrong answer or 1 for the right one, and the logits of both."""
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
        return choice.value, list(logits)
