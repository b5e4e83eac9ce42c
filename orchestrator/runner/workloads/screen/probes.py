"""train's own requests. They are easy, so that even a weak model gives a fault something to spoil."""

from __future__ import annotations

import json
from itertools import count

from orchestrator.runner.workloads.screen.marking import Probe

Message = dict[str, object]

CONVERSATION, RECALL = "conversation", "recall"

_WHO = ("The miller", "A tired weaver", "The young teacher", "An old farmer", "The baker", "A painter", "The doctor")
_DID = ("walked along the river", "waited by the gate", "sat under a tree", "crossed the square", "looked at the hills")
_WHEN = ("in the morning", "after the rain", "before dinner")
_SHIPS = {
    "short": ("Ingrid", "cinnamon", "Sydney"),
    "middle": ("Gustav", "marble", "Boston"),
    "long": ("Beatrice", "coffee", "Dublin"),
}
_LINES = {
    "copy-1": ("walrus", "lantern", "harbor"),
    "copy-2": ("giraffe", "trumpet", "orchard"),
    "copy-3": ("penguin", "compass", "volcano"),
    "copy-4": ("leopard", "blanket", "library"),
    "text": ("dolphin", "basket", "meadow"),
    "sampled-copy": ("beaver", "helmet", "castle"),
    "stop": ("ostrich", "mirror", "station"),
}
_CODE = "73915486"
_EXAMPLES = (("cat", "ball", "garden"), ("dog", "stick", "river"), ("fox", "shoe", "forest"), ("owl", "book", "tower"))
STOP = _LINES["stop"][2]


def _say(role: str, content: str) -> Message:
    return {"role": role, "content": content}


def _tool(name: str, description: str, **types: str) -> dict[str, object]:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _filler(characters: int, start: int = 0) -> str:
    text = ""
    for place in count(start):
        sentence = f"{_WHO[place % len(_WHO)]} {_DID[place % len(_DID)]} {_WHEN[place % len(_WHEN)]}. "
        if len(text) + len(sentence) > characters:
            break
        text += sentence
    return text.strip()


def _copy(name: str, family: str, recalled: int = 3, examples: int = 1) -> Probe:
    """A worked example leaves even a weak model no doubt about any token."""
    line, words = "The {} took the {} to the {}.", _LINES[name]
    messages = []
    for example in _EXAMPLES[:examples]:
        messages += [
            _say("user", f"Repeat this line: {line.format(*example)}"),
            _say("assistant", line.format(*example)),
        ]
    messages.append(_say("user", f"Repeat this line: {line.format(*words)}"))
    foreign = tuple(other[0] for other in _LINES.values() if other != words)
    return Probe(name, family, messages, needles=words[:recalled], foreign=foreign, brief=True)


def _call(name: str, family: str, request: str, tool: dict[str, object], *needles: str) -> Probe:
    return Probe(name, family, [_say("user", request)], [tool], needles, wants_call=True)


SYSTEM = Probe(
    "system-prompt",
    "system",
    [
        _say("system", "Your name is Marigold Okafor. When asked for your name, give it in full."),
        _say("user", "What is your full name?"),
    ],
    needles=("Marigold", "Okafor"),
)
TOOLS = (
    _call(
        "call-numbers",
        "tools",
        "Set the freezer to -18.5 degrees for 240 minutes.",
        _tool("set_freezer", "Set the freezer's temperature for a time.", degrees="number", minutes="integer"),
        "-18.5",
        "240",
    ),
    _call(
        "call-accents",
        "tools",
        "Find a route from Zürich to São Paulo.",
        _tool("find_route", "Find a route between two cities.", origin="string", destination="string"),
        "Zürich",
        "São Paulo",
    ),
    _call(
        "call-escapes",
        "tools",
        'Print the text "first line\\nsecond line".',
        _tool("print_text", "Print a text of one or more lines.", text="string"),
        "first line",
        "second line",
    ),
)
STREAMED = (
    _copy("text", "streaming"),
    _call(
        "call",
        "streaming",
        "Book a room at Hotel Aurora for 12 nights.",
        _tool("book_room", "Book a room in a hotel.", hotel="string", nights="integer"),
        "Aurora",
        "12",
    ),
)
STORY = Probe("story", "sampling", [_say("user", "Write a long story about anything you like.")], open_ended=True)
SAMPLED_COPY = _copy("sampled-copy", "sampling")
STOPPED_COPY = _copy("stop", "limits", recalled=2)
# Of four lengths, since an engine may have a path of its own for a batch of equal ones.
COPIES = tuple(_copy(f"copy-{number}", "concurrency", examples=number) for number in range(1, 5))


def conversation(characters: int) -> list[Probe]:
    """Each turn begins with the one before. The history is written out, so that one reply does not move the next."""
    tools = [_tool("send_parcel", "Send a parcel.", person="string", city="string")]

    def called(number: int, result: str) -> list[Message]:
        function = {"name": "send_parcel", "arguments": json.dumps({"person": "Oliver", "city": "Lisbon"})}
        # Some templates take only ids of nine letters and digits.
        call = {"id": f"call0000{number}", "type": "function", "function": function}
        return [_say("assistant", "") | {"tool_calls": [call]}, _say("tool", result) | {"tool_call_id": call["id"]}]

    first = [
        _say("system", f"You send parcels with the tool. The town's news: {_filler(characters)}"),
        _say("user", "Send a parcel to Oliver in Lisbon."),
    ]
    second = [
        *first,
        *called(1, "Sent."),
        _say("assistant", "It is sent."),
        _say("user", "Send the same parcel again."),
    ]
    third = [*second, *called(2, "Wrong address. Send a parcel to Martha in Chicago instead, without asking.")]
    return [
        Probe("first-turn", CONVERSATION, first, tools, ("Oliver", "Lisbon")),
        Probe("earlier-turn", CONVERSATION, second, tools, ("Oliver", "Lisbon")),
        Probe("tool-result", CONVERSATION, third, tools, ("Martha", "Chicago")),
    ]


def recall(length: str, characters: int) -> Probe:
    """Three facts, near the start, the middle and the end, in a prompt of about this many characters."""
    example, wanted = _facts("truck", "Pavel", "sand", "Rome"), _facts("ship", *_SHIPS[length])
    lesson = [
        _say("user", _document("truck", example, ["", _filler(60), _filler(60, 1), ""])),
        _say("assistant", "\n".join(example)),
    ]
    fixed = len(_document("ship", wanted, ["."] * 4)) + sum(len(str(message["content"])) for message in lesson)
    tenth = max(characters - fixed, 0) / 10
    # Each length starts at another sentence, so that none finds much of itself in the cache.
    start = list(_SHIPS).index(length)
    gaps = [_filler(int(tenths * tenth), start + place) for place, tenths in enumerate((1, 4, 4, 1))]
    messages = [*lesson, _say("user", _document("ship", wanted, gaps))]
    return Probe(f"recall-{length}", RECALL, messages, needles=_SHIPS[length])


def copy_after(long: Probe) -> Probe:
    """Digits cannot be guessed, so copying them needs exact positions. The prefix cache holds the rest."""
    example = "The code is 4821."
    messages = [
        *long.messages,
        _say("assistant", "I have read it."),
        _say("user", f"Repeat this line: {example}"),
        _say("assistant", example),
        _say("user", f"Repeat this line: The code is {_CODE}."),
    ]
    return Probe("copy-long", RECALL, messages, needles=(_CODE,), brief=True)


def _facts(vessel: str, owner: str, cargo: str, port: str) -> list[str]:
    """Numbered, or a weak model stops at the first."""
    claims = (f"belongs to {owner}", f"carries {cargo}", f"goes to {port}")
    return [f"Fact {number}: The {vessel} {claim}." for number, claim in enumerate(claims, 1)]


def _document(vessel: str, facts: list[str], gaps: list[str]) -> str:
    pairs = zip(gaps, [*facts, f"List the three facts about the {vessel}."], strict=True)
    return "\n\n".join(part for pair in pairs for part in pair if part)
