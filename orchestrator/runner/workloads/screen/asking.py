"""Sends a screen's requests, and keeps each reply as a sample."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TextIO

from orchestrator.contract.files import digest
from orchestrator.contract.formats.replies import Reply
from orchestrator.contract.paired import Sample, Samples
from orchestrator.contract.screening import LONGEST_TEXT
from orchestrator.runner.serving.chat import ChatError, Completion, MalformedCall, Refused
from orchestrator.runner.serving.endpoint import Endpoint
from orchestrator.runner.workloads.client import show_progress
from orchestrator.runner.workloads.screen import marking
from orchestrator.runner.workloads.screen.marking import Mark, Probe

_GREEDY = {"temperature": 0, "presence_penalty": 0, "frequency_penalty": 0}
_LOGPROBS = {"logprobs": True, "top_logprobs": 3}
_LONGEST_ASKED = 120


@dataclass
class Answer:
    probe: Probe
    mark: Mark
    reply: Reply = field(default_factory=lambda: Reply("", "", []))
    finish_reason: str = ""
    cut: bool = False
    usage: dict[str, Any] = field(default_factory=dict)
    logprobs: list[str] = field(default_factory=list)
    unrepeated: bool = False

    def add(self, mark: Mark) -> None:
        self.mark = marking.worst(self.mark, mark)

    def tokens(self, which: str) -> int:
        """`prompt` or `completion`; 0 if the server does not say."""
        count = self.usage.get(f"{which}_tokens")
        return count if isinstance(count, int) else 0

    @property
    def words(self) -> str:
        """All that it wrote."""
        return self.reply.reasoning + self.reply.text

    @property
    def gist(self) -> tuple[str, list[tuple[str, object]]]:
        """What a user is given, whatever the reasoning and the spacing."""
        reply = marking.without_thoughts(self.reply)
        return reply.text.strip(), [(call.name, marking.parsed(call.arguments)) for call in reply.calls]


class Asker:
    def __init__(self, server: Endpoint, total: int, journal: TextIO) -> None:
        self._server, self._total, self._journal = server, total, journal
        self._answers: list[Answer] = []
        self._by_text_alone: set[str] = set()
        self._takes_logprobs: dict[bool, bool] = {}
        """By whether tools are offered."""

    @property
    def has_logprobs(self) -> bool:
        return any(answer.logprobs for answer in self._answers)

    def ask(self, probe: Probe, max_tokens: int, logprobs: bool = True, **options: object) -> Answer:
        return self.keep(self.send(probe, max_tokens, logprobs, **options))

    def keep(self, answer: Answer, by_text_alone: bool = False) -> Answer:
        self._answers.append(answer)
        if by_text_alone:
            self._by_text_alone.add(answer.probe.name)
        entry = {"request": answer.probe.name, **answer.reply._asdict(), "finish_reason": answer.finish_reason}
        print(json.dumps(entry | {"usage": answer.usage}), file=self._journal, flush=True)
        show_progress(answer.probe.family, len(self._answers), self._total)
        return answer

    def send(self, probe: Probe, max_tokens: int, logprobs: bool, **options: object) -> Answer:
        body: dict[str, object] = {"messages": probe.messages, "max_tokens": max_tokens, **_GREEDY, **options}
        if probe.tools:
            body |= {"tools": probe.tools, "tool_choice": "auto"}
        try:
            completion = self._with_logprobs(body) if logprobs else self._server.ask(body)
        except Refused as error:
            return Answer(probe, marking.plain(f"is refused: {error}"), finish_reason="refused")
        except MalformedCall:
            return Answer(probe, marking.weak("is a call that the server cannot parse"), finish_reason="malformed")
        except ChatError as error:
            raise ChatError(f"request {probe.name}: {error}") from error
        reply, finish_reason = completion.reply, completion.finish_reason
        answer = Answer(probe, marking.SOUND, reply, finish_reason, usage=completion.usage)
        # Some servers say `tool_calls` of a call that they cut off.
        answer.cut = finish_reason == "length" or answer.tokens("completion") >= max_tokens
        answer.logprobs = real_logprobs(completion.choices[0]) if logprobs else []
        answer.add(marking.mark(probe, reply, answer.cut))
        return answer

    def _with_logprobs(self, body: dict[str, object]) -> Completion:
        """The first request with tools, and the first without, find out whether the server takes the question."""
        has_tools = "tools" in body
        if has_tools in self._takes_logprobs:
            return self._server.ask(body | _LOGPROBS if self._takes_logprobs[has_tools] else body)
        self._takes_logprobs[has_tools] = True
        try:
            return self._server.ask(body | _LOGPROBS)
        except ChatError as error:
            if isinstance(error, MalformedCall) or "answered HTTP" not in str(error):
                raise
        self._takes_logprobs[has_tools] = False
        return self._server.ask(body)

    def samples(self) -> Samples:
        return {answer.probe.name: self._sample(answer, place) for place, answer in enumerate(self._answers, 1)}

    def _sample(self, answer: Answer, position: int) -> Sample:
        probe, mark = answer.probe, answer.mark
        if probe.name in self._by_text_alone:
            held, text = digest(answer.gist), answer.gist[0] or answer.mark.flaw
        else:
            held, text = digest(answer.reply, answer.finish_reason), _readable(answer)
        asked = " ".join(str(probe.messages[-1]["content"]).split())
        sample = Sample(
            subset=probe.family,
            right=mark.state == "sound",
            answer=held[:16],
            position=position,
            asked=_storable(asked if len(asked) <= _LONGEST_ASKED else f"…{asked[-_LONGEST_ASKED:]}"),
            prompt=digest(probe.messages, probe.tools)[:16],
            text=_storable(text[:LONGEST_TEXT]),
            state=mark.state,
        )
        if mark.flaw:
            sample["flaw"], sample["plain"], sample["of_recall"] = mark.flaw, mark.plain, mark.of_recall
        if answer.logprobs:
            sample["logprobs"] = answer.logprobs
        if answer.unrepeated:
            sample["unrepeated"] = True
        return sample


def real_logprobs(choice: dict[str, Any]) -> list[str]:
    """A digest for each token. Under speculation, servers give none, nulls, or one constant."""
    with suppress(LookupError, TypeError, AttributeError):
        rows = [
            (token["logprob"], *(other["logprob"] for other in token.get("top_logprobs") or []))
            for token in choice["logprobs"]["content"]
        ]
        numbers = {value for row in rows for value in row if isinstance(value, int | float)}
        if len(numbers) > 1 and 2 * len(set(rows)) > len(rows):
            return [digest(row)[:8] for row in rows]
    return []


def _readable(answer: Answer) -> str:
    reply = answer.reply
    parts = [f"[reasoning: {reply.reasoning}]" if reply.reasoning else "", reply.text]
    parts += [f"[call: {call.name} {call.arguments}]" for call in reply.calls]
    return " ".join([*filter(None, parts), f"[end: {answer.finish_reason}]"])


def _storable(text: str) -> str:
    """JSON can carry half a surrogate pair, which cannot be encoded."""
    return text.encode(errors="replace").decode()
