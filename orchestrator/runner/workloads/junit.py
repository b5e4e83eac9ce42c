"""Read a JUnit XML report, as ctest, pytest and their kin write it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100


@dataclass(frozen=True)
class JUnit:
    total: int
    skipped: int
    failed: list[str]
    ran: list[str]
    """Every test that was not skipped."""


def read(path: Path) -> JUnit:
    """Count the test cases and name those that failed or erred. ValueError says why a file cannot be trusted."""
    try:
        if not path.is_file():
            raise ValueError("it is missing, or not a regular file")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB; keep the tests' output out of it")
        return _Tally().of(content)
    except (OSError, LookupError, ValueError, expat.ExpatError) as error:
        raise ValueError(f"{path.name} is not a usable JUnit report: {error}") from error


class _Tally:
    def __init__(self) -> None:
        self.total = self.skipped = self.declared_failures = 0
        self.failed: list[str] = []
        self.ran: list[str] = []
        self.open: list[tuple[str, dict[str, str]]] = []
        self.outcomes: set[str] = set()

    def of(self, content: bytes) -> JUnit:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self.start
        parser.EndElementHandler = self.end
        parser.StartDoctypeDeclHandler = self.refuse_doctype
        parser.Parse(content, True)
        if self.declared_failures and not self.failed:
            raise ValueError("its totals count failures, but no test case holds one")
        return JUnit(self.total, self.skipped, self.failed, self.ran)

    def refuse_doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which could define entities; remove it")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self.open and tag not in ("testsuite", "testsuites"):
            raise ValueError(f"its root element is <{tag[:40]}>, not <testsuite> or <testsuites>")
        if len(self.open) >= MAX_DEPTH:
            raise ValueError(f"its elements nest more than {MAX_DEPTH} deep")
        parent, about_parent = self.open[-1] if self.open else ("", {})
        if tag in ("testsuite", "testsuites"):
            self.declared_failures += sum(int(attributes.get(count) or 0) for count in ("failures", "errors"))
        elif parent == "testcase":
            self.outcomes.add("error" if tag == "skipped" and _could_not_start(about_parent, attributes) else tag)
        elif parent == "testsuite" and tag in ("failure", "error"):
            self.total += 1
            self.failed.append(_name(about_parent))
        self.open.append((tag, attributes))

    def end(self, tag: str) -> None:
        _, attributes = self.open.pop()
        if tag != "testcase":
            return
        self.total += 1
        status = attributes.get("status", "").lower()
        if self.outcomes & {"failure", "error"} or status in ("fail", "failed"):
            self.failed.append(_name(attributes))
            self.ran.append(_name(attributes))
        elif "skipped" in self.outcomes or status in ("notrun", "disabled", "skipped"):
            self.skipped += 1
        else:
            self.ran.append(_name(attributes))
        self.outcomes.clear()


def _could_not_start(case: dict[str, str], skipped: dict[str, str]) -> bool:
    """ctest writes these as skipped, though it counts them as failed itself."""
    reasons = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")
    return case.get("status") == "notrun" and skipped.get("message", "").startswith(reasons)


def _name(case: dict[str, str]) -> str:
    group, name = case.get("classname", ""), case.get("name") or "(unnamed)"
    return (name if group in ("", name) else f"{group}::{name}")[:300]
