"""The few requests that the pretend model understands, which are those of train's `screen` and `speed` jobs."""

import re

_FILLER = "I am a stand-in, and I am well."
# Each group is one of the call's arguments.
_ORDERS = [
    re.compile(r"Set the freezer to (?P<degrees>\S+) degrees for (?P<minutes>\d+) minutes\."),
    re.compile(r"Find a route from (?P<origin>Zürich) to (?P<destination>São Paulo)\."),
    re.compile(r'Print the text "(?P<text>.*)"\.'),
    re.compile(r"Book a room at (?P<hotel>Hotel \w+) for (?P<nights>\d+) nights\."),
    re.compile(r"Send a parcel to (?P<person>\w+) in (?P<city>\w+)"),
]
_TYPES = {"integer": int, "number": float}


def tokens(text: str) -> list[str]:
    """A token is a word, with the space before it."""
    return re.findall(r"\s*\S+", text)


def contents(messages: list[dict]) -> list[str]:
    return [str(message.get("content") or "") for message in messages]


def arguments(messages: list[dict], types: dict[str, str]) -> dict | None:
    """Those of the newest order that fits a tool with these parameters."""
    for order in (order for order in _ORDERS if order.groupindex.keys() == types.keys()):
        for text in reversed(contents(messages)):
            if found := order.search(text):
                return {name: _TYPES.get(types[name], str)(value) for name, value in found.groupdict().items()}
    return None


def wants_a_story(prompt: str) -> bool:
    return prompt.startswith("Write a long story")


def answer(messages: list[dict], max_tokens: int) -> str:
    first, last = contents([messages[0], messages[-1]])
    if last.startswith("Repeat this line: "):
        return last.partition(": ")[2]
    if "List the three facts" in last:
        return "\n".join(re.findall(r"Fact \d: .*", last))
    if "Count from 1" in last:
        return ", ".join(map(str, range(1, max_tokens + 2)))
    if name := re.match(r"Your name is ([^.]+)", first):
        return f"I am {name[1]}."
    return _FILLER
