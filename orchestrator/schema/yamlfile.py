"""Read a YAML file into a pydantic model, and report each mistake with its file, line and fix.

Scalars stay as they were typed (`NO`, `0.80`); the model decides what is a number.
"""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from orchestrator.contract.secrets import holds_token
from orchestrator.errors import UsageError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 32

_SYNTAX_FIXES = {
    "'\\t'": "YAML has no tabs: use spaces.",
    "alias": "Quote text that starts with `*`.",
    "": "Check the indentation, and quote text that holds `: `.",
}

Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    known = sorted(choices)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Choose from: {', '.join(known) or '(none is defined)'}."


class YamlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Place, int] = {(): 1}
        self._values = 0
        root = self._compose()
        if not isinstance(root, MappingNode):
            raise self.error((), "Expected `key: value` lines. `train init` writes an example.")
        self.data: dict[str, Any] = self._plain(root, ())

    def parse(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as invalid:
            # An unknown key is usually the misspelling of a missing one, so it comes first.
            problems = sorted(invalid.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise UsageError("\n".join(str(self._explain(problem, model)) for problem in problems[:10])) from None

    def error(self, place: Place, message: str) -> UsageError:
        known = next(place[:size] for size in range(len(place), -1, -1) if place[:size] in self._lines)
        name = ".".join(map(str, known))
        return UsageError(f"{self.path}:{self._lines[known]}: {name + ': ' if name else ''}{message}")

    def _compose(self) -> Node | None:
        try:
            with self.path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
            if len(raw) > MAX_BYTES:
                raise self.error((), "The file is over the limit of 1 MB. Move long commands into scripts.")
            if (found := raw.find("\N{NO-BREAK SPACE}".encode())) >= 0 and b"\0" not in raw:
                line = raw.count(b"\n", 0, found) + 1
                raise UsageError(f"{self.path}:{line}: a no-break space, as pasted from a page. Retype it as a space.")
            node: Node | None = YAML(typ="safe", pure=True).compose(raw)
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}. Check the path.") from None
        except MarkedYAMLError as error:
            fix = next(fix for sign, fix in _SYNTAX_FIXES.items() if sign in str(error.problem))
            begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            line = error.problem_mark.line + 1
            raise UsageError(f"{self.path}:{line}: not valid YAML: {error.problem}{begun}. {fix}") from None
        except YAMLError as error:
            raise self.error((), f"Not readable as text: {str(error).splitlines()[0]}. Save it as UTF-8.") from None
        except (AssertionError, ValueError, OverflowError):  # how ruamel refuses these two
            raise self.error((), "Not valid YAML. Correct its `%YAML` version or its `\\U` escape.") from None
        except RecursionError:
            raise self.error((), f"Nested deeper than {MAX_DEPTH} levels. Flatten it.") from None
        return node

    def _plain(self, node: Node, place: Place) -> Any:
        self._count(place, len(place))
        if isinstance(node, ScalarNode):
            if holds_token(node.value):
                raise self.error(place, "This holds a token or password. Keep it on the box, or in a git helper.")
            return None if node.tag == "tag:yaml.org,2002:null" else node.value
        if isinstance(node, MappingNode):
            entries = {key.value: (key, value) for key, value in self._entries(node, place, len(place))}
            self._lines.update({(*place, name): key.start_mark.line + 1 for name, (key, _) in entries.items()})
            return {name: self._plain(value, (*place, name)) for name, (_, value) in entries.items()}
        self._lines.update({(*place, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
        return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]

    def _entries(self, node: Node, place: Place, depth: int) -> Iterator[tuple[Node, Node]]:
        """A mapping's entries, those merged in with `<<` first so that later ones override them."""
        if not isinstance(node, MappingNode):
            raise self.error(place, "`<<` needs an alias of a mapping, such as `<<: *defaults`.")
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            self._count(place, depth)
            if not isinstance(key, ScalarNode):
                raise self.error(place, "A key must be plain text. Quote values that start with `{` or `[`.")
            if key.value in own:
                first, line = own[key.value][0].start_mark.line + 1, key.start_mark.line + 1
                raise UsageError(f"{self.path}:{line}: duplicate key `{key.value}`, first on line {first}. Keep one.")
            own[key.value] = key, value
        if "<<" in own:
            merged = own.pop("<<")[1]
            for source in reversed(merged.value) if isinstance(merged, SequenceNode) else [merged]:
                yield from self._entries(source, place, depth + 1)
        yield from own.values()

    def _count(self, place: Place, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self.error(place[:1], f"Over {MAX_VALUES:,} values once aliases are expanded. Use fewer aliases.")
        if depth > MAX_DEPTH:
            raise self.error(place[:1], f"Nested deeper than {MAX_DEPTH} levels, or an alias holds itself.")

    def _explain(self, problem: ErrorDetails, model: type[BaseModel]) -> UsageError:
        place = problem["loc"]
        if problem["type"] == "extra_forbidden":
            return self.error(place, f"Unknown key. {nearest(str(place[-1]), _keys_at(model, place[:-1]))}")
        if problem["type"] == "missing":
            return self.error(place[:-1], f"`{place[-1]}` is missing. Add it.")
        if problem["type"] == "value_error":
            return self.error(place, f"{problem['ctx']['error']}")
        if problem["input"] is None:
            return self.error(place, "This has no value. Give it one, or remove the line.")
        if problem["type"] == "model_type":
            first_key = _keys_at(model, place)[0]
            return self.error(place, f"Expected `key: value` lines here, such as `{first_key}: ...`.")
        if problem["type"] == "string_type":
            return self.error(place, "Expected text. For several commands, write `|` and then one on each line.")
        if problem["type"] == "dict_type":
            return self.error(place, "Expected `key: value` lines, indented under this key.")
        found = f", not `{problem['input'][:60]}`" if isinstance(problem["input"], str) else ""
        return self.error(place, f"{problem['msg'].replace('Input should be', 'Must be').split(', unable')[0]}{found}.")


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    root = model.model_json_schema()

    def resolve(schema: JsonSchemaValue) -> JsonSchemaValue:
        schema = next((option for option in schema.get("anyOf", []) if "$ref" in option or "items" in option), schema)
        return root["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    schema = root
    for step in place:
        inner = schema.get("properties", {}).get(step) or schema.get("items") or schema["additionalProperties"]
        schema = resolve(inner)
    return list(schema["properties"])
