"""Marks one reply sound, unclear or flawed.

Unclear is the margin between the other two: a reply has to cross all of it to count against a stack.
"""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from orchestrator.contract.formats.replies import Reply
from orchestrator.contract.paired import State

_THOUGHTS = re.compile(r"\A(?:.*</think>|\s*<think>.*)", re.DOTALL)
_BROKEN_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")
_CONTROL_TOKEN = re.compile(r"<\|\w+\|>")
_ONE_TOKEN = re.compile(r".{0,12}?(\S{1,16}?\s?|\s\S{1,16}?|\s)\1{15,}.{0,17}", re.DOTALL)
_JAPANESE = {"HIRAGANA": "CJK", "KATAKANA": "CJK"}
_LETTERS = ("Ll", "Lu", "Lo")
_SCRIPTS_OF_NOISE = 4
_LONGEST_PERIOD, _SHORTEST_LOOP = 200, 48


@dataclass(frozen=True)
class Probe:
    """A request, and what a sound reply to it holds."""

    name: str
    family: str
    messages: Sequence[Mapping[str, object]]
    tools: list[Any] = field(default_factory=list)
    needles: tuple[str, ...] = ()
    """Words that the reply must recall; in the arguments, if it `wants_call`."""
    foreign: tuple[str, ...] = ()
    """The code words of other requests."""
    wants_call: bool = False
    open_ended: bool = False
    """It is meant to run into its token limit."""
    brief: bool = False
    """Its answer is one line."""


class Mark(NamedTuple):
    state: State
    flaw: str = ""
    plain: bool = False
    of_recall: bool = False


SOUND = Mark("sound")


def plain(flaw: str) -> Mark:
    return Mark("flawed", flaw, plain=True)


def weak(flaw: str) -> Mark:
    return Mark("flawed", flaw)


def unclear(why: str) -> Mark:
    return Mark("unclear", why)


def worst(*marks: Mark) -> Mark:
    return max(marks, key=lambda mark: (mark.plain, mark.state == "flawed", mark.state == "unclear"))


def without_thoughts(reply: Reply) -> Reply:
    """A server with no parser for reasoning leaves it in the text."""
    thoughts = _THOUGHTS.match(reply.text)
    if not thoughts:
        return reply
    return Reply(reply.text[thoughts.end() :], reply.reasoning + thoughts[0], reply.calls)


def mark(probe: Probe, reply: Reply, cut: bool) -> Mark:
    """`cut` says that it ran into its token limit."""
    reply = without_thoughts(reply)
    parts = [part for part in (reply.text, reply.reasoning, *(call.arguments for call in reply.calls)) if part]
    marks = [SOUND, *(_form(probe, part) for part in parts), _calls(probe, reply, cut), _ending(probe, reply, cut)]
    # Not in arguments: a weak model does write a number with no end of zeros.
    if _ONE_TOKEN.fullmatch(reply.text) or _ONE_TOKEN.fullmatch(reply.reasoning):
        marks.append(plain("is one token, repeated"))
    if stolen := _found(probe.foreign, " ".join(parts)):
        marks.append(plain(f"holds {stolen[0]}, the code word of another request"))
    return worst(*marks, _recall(probe, reply, cut))


def _form(probe: Probe, text: str) -> Mark:
    if _is_garbage(text):
        # A weak model does break characters that it was shown and cannot write.
        shown_any = not json.dumps(probe.messages, ensure_ascii=False).isascii()
        return weak("is garbage") if shown_any else plain("is garbage")
    if _CONTROL_TOKEN.search(text):
        return weak("shows a control token")
    rounds = _rounds_at_the_end(text)
    return weak("loops") if rounds >= 4 else unclear("repeats itself") if rounds >= 2 else SOUND


def _is_garbage(text: str) -> bool:
    if len(_BROKEN_CHARACTER.findall(text)) >= max(4, len(text) / 10):
        return True
    scripts = {
        unicodedata.name(each, "").partition(" ")[0] for each in set(text) if unicodedata.category(each) in _LETTERS
    }
    return len({_JAPANESE.get(script, script) for script in scripts}) >= _SCRIPTS_OF_NOISE


def _rounds_at_the_end(text: str) -> int:
    """How often the text's last stretch comes in a row."""
    most = 1
    for period in range(1, min(_LONGEST_PERIOD, len(text) // 2) + 1):
        rounds = 1
        while text.endswith(text[-period:], 0, len(text) - rounds * period):
            rounds += 1
        if rounds * period >= _SHORTEST_LOOP:
            most = max(most, rounds)
    return most


def _calls(probe: Probe, reply: Reply, cut: bool) -> Mark:
    if cut:
        return SOUND
    if any(not isinstance(parsed(call.arguments), dict) for call in reply.calls):
        return plain("has arguments that are not a JSON object")
    offered = {tool["function"]["name"] for tool in probe.tools}
    if any(call.name not in offered for call in reply.calls):
        return weak("calls a tool that was not offered")
    return weak("calls no tool") if probe.wants_call and not reply.calls else SOUND


def parsed(arguments: str) -> object:
    """The text itself, if it is not JSON. Some servers give a call with no arguments an empty string."""
    try:
        return json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments


def _ending(probe: Probe, reply: Reply, cut: bool) -> Mark:
    answered = reply.text.strip() or reply.calls
    if not cut:
        return SOUND if answered else weak("only thinks") if reply.reasoning.strip() else plain("is empty")
    if probe.open_ended:
        return SOUND if answered or reply.reasoning.strip() else unclear("ran out of tokens")
    if probe.brief and answered and not reply.reasoning:
        return weak("does not end")
    return SOUND if probe.needles and answered and not probe.wants_call else unclear("ran out of tokens")


def _recall(probe: Probe, reply: Reply, cut: bool) -> Mark:
    values = " ".join(_as_text(parsed(call.arguments)) for call in reply.calls)
    recalled = _found(probe.needles, values if probe.wants_call else f"{reply.text} {values}")
    if len(recalled) == len(probe.needles):
        return SOUND
    if cut and (reply.reasoning or probe.wants_call or not reply.text.strip()):
        return unclear("ran out of tokens")
    missing = ", ".join(needle for needle in probe.needles if needle not in recalled)
    if recalled:
        return Mark("flawed" if probe.brief or probe.wants_call else "unclear", f"lacks {missing}", of_recall=True)
    # After a tool's result, whether to call again or to talk can be a near tie, which rounding decides.
    chose_to_talk = probe.tools and not probe.wants_call and not reply.calls
    return Mark("flawed", f"recalls none of {missing}", plain=not chose_to_talk, of_recall=True)


def _as_text(arguments: object) -> str:
    return " ".join(map(str, arguments.values())) if isinstance(arguments, dict) else str(arguments)


def _found(words: tuple[str, ...], text: str) -> list[str]:
    return [word for word in words if word.lower() in text.lower()]
