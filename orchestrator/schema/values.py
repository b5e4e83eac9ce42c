"""The kinds of value that configuration files hold."""

import math
import posixpath
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, WithJsonSchema

from orchestrator.contract.launchers import NAMED_LAUNCHERS
from orchestrator.contract.secrets import secrets_in
from orchestrator.contract.vendors import VENDORS

Item = TypeVar("Item")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def _matching(pattern: str, fix: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"`{text[:60]}` will not do. {fix}")
        return text

    return AfterValidator(check)


def _with_unit(units: dict[str, float], example: str) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        if isinstance(value, float):
            return value
        part = rf"(\d+(?:\.\d+)?) ?({'|'.join(sorted(units, key=len, reverse=True))})"
        text = str(value).strip().lower()
        if not re.fullmatch(rf"{part}(?: ?{part})?", text):
            raise ValueError(f"`{text[:60]}` is not a number with a unit. Write, for example, {example}.")
        return sum(float(number) * units[unit] for number, unit in re.findall(part, text))

    return parse


def _inside_repository(path: str) -> str:
    clean = posixpath.normpath(path)
    if clean == "." or clean.startswith(("/", "~")) or ".." in clean.split("/"):
        raise ValueError(f"`{path}` is not inside the repository. Give a path relative to its root.")
    return clean


def _allowance(value: Any) -> float | str:
    found = re.fullmatch(r"(\d+(?:\.\d*)?(?:e-?\d+)?|\.\d+) ?(%?)", str(value))
    if not found or not math.isfinite(float(found[1])):
        raise ValueError(f"`{value}` is not a limit. Write a number such as 1.0, or a share such as 15%.")
    return f"{found[1]}%" if found[2] else float(found[1])


def _without_secrets(env: dict[str, str | None]) -> dict[str, str | None]:
    for name in secrets_in({name: value or "" for name, value in env.items()}):
        raise ValueError(f"{name} would be stored with the evidence. Keep it in a file on the box, read by `setup`.")
    return env


def _literal(env: dict[str, str | None]) -> dict[str, str | None]:
    for name, value in env.items():
        if re.search(rf"\$\{{?{name}\b", value or ""):
            raise ValueError(
                f"Values here are literal, so ${name} is not expanded. Write `export {name}=...` in `setup`."
            )
    return env


def _not_a_glob(path: str) -> str:
    if "*" in path:
        raise ValueError(f"`{path}` is a pattern. Name the folder itself.")
    return path


def _pattern(text: str) -> str:
    try:
        re.compile(text.encode())
    except re.error as error:
        raise ValueError(f"Not a regular expression: {error}. Escape special characters with a backslash.") from None
    return text


def as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def lowercase(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Lowercase = BeforeValidator(lowercase)
if TYPE_CHECKING:
    VendorName = str
    LauncherName = str
else:
    VendorName = Literal[tuple(VENDORS)]
    LauncherName = Literal[tuple(NAMED_LAUNCHERS)]
Many = Annotated[list[Item], BeforeValidator(as_list)]
NAME = r"[A-Za-z0-9][\w.-]{0,63}"
Name = Annotated[str, _matching(NAME, "Use letters, digits, `.`, `_` and `-`.")]
Host = Annotated[str, _matching(r"\w[\w.@+-]*", "Give an ssh alias or `local`; ports go in your ssh configuration.")]
_ARCH_PREFIXES = "|".join(vendor.arch_prefix for vendor in VENDORS.values())
Arch = Annotated[str, Lowercase, _matching(rf"({_ARCH_PREFIXES})\d[\w:+-]*", "Write it like sm_121 or gfx1151.")]
Text = Annotated[str, _matching(r"[^\x00]*", "It holds a NUL character.")]
Scalar = Annotated[Text, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Command = Annotated[Scalar, Field(min_length=1)]
RepoPath = Annotated[Text, AfterValidator(_inside_repository)]
Folder = Annotated[RepoPath, AfterValidator(_not_a_glob)]
UrlPath = Annotated[str, _matching(r"/\S*", "Give a path, such as /health.")]
Pattern = Annotated[str, AfterValidator(_pattern)]
Variable = Annotated[str, _matching(r"[A-Za-z_][A-Za-z0-9_]*", "A variable's name holds letters, digits and `_`.")]
Env = Annotated[dict[Variable, Scalar | None], AfterValidator(_without_secrets), AfterValidator(_literal)]
Seconds = Annotated[
    float,
    BeforeValidator(_with_unit({"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 20m or 6h")),
    WithJsonSchema({"type": "string", "examples": ["90s", "20m", "6h"]}),
]
Bytes = Annotated[
    float,
    BeforeValidator(_with_unit({"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12}, "500MB or 20GB")),
    WithJsonSchema({"type": "string", "examples": ["500MB", "20GB"]}),
]
Allowance = Annotated[float | str, BeforeValidator(_allowance)]


class Limits(Section):
    equals: FiniteFloat | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    max_drop: Allowance | None = Field(None, description="Against the reference: a number, or a share such as 15%.")
    max_rise: Allowance | None = Field(None, description="Against the reference: a number, or a share such as 15%.")
    same_host: bool | None = Field(None, description="A speed: compare it only with a result from the same host.")
