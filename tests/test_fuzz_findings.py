"""What benchmarks/fuzz.py, and reading the parsers beside it, has found.

The long inputs took minutes or hours while a pattern backtracked; the suite's timeout catches a relapse.
"""

from types import SimpleNamespace

import pytest

from orchestrator.errors import UsageError
from orchestrator.report import markdown
from orchestrator.runner.failure_cause import judge_by_tail
from orchestrator.schema.yamlfile import YamlFile
from orchestrator.source.findings.conditions import evaluate
from orchestrator.source.findings.declarations import declared_at_file_scope
from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.findings.source import SourceFile
from orchestrator.source.reach.includes import scan
from orchestrator.source.stack import spec

pytestmark = pytest.mark.timeout(30)
TOKEN = "ghp_" + "Z" * 36


def test_a_pr_number_of_thousands_of_digits_is_refused():
    with pytest.raises(UsageError, match="not a PR number"):
        spec.parse(f"main+{'0' * 5000}1", "main")


@pytest.mark.parametrize("text", ["%YAML 1.6\n---\na: b", r'a: "\UFFFFFFFF"', r'a: "\U00110000"'])
def test_yaml_that_trips_its_library_is_a_usage_error(tmp_path, text):
    (tmp_path / "targets.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"targets\.yaml:1: .*valid YAML"):
        YamlFile(tmp_path / "targets.yaml")


@pytest.mark.parametrize("unseen", ["\x01", "\r", "\x85", "\u200b", "\u2060", "\ufeff"])
def test_a_token_split_by_an_unseen_character_is_hidden(unseen, monkeypatch):
    monkeypatch.setattr(markdown, "own_secrets", lambda: {"FORGE_TOKEN": f"correct{unseen}horse"})
    assert markdown.scrub(f"{TOKEN[:9]}{unseen}{TOKEN[9:]} correct{unseen}horse") == "[redacted] [redacted]"


def test_cutting_long_text_does_not_leave_most_of_a_token():
    assert "Z" not in markdown.text(" " * 3970 + TOKEN) + markdown.fence("\n" * 19_970 + TOKEN)


@pytest.mark.parametrize("text", ["_http://b.io", "_www.b.io"])
def test_an_address_after_an_underscore_is_no_link(text):
    assert markdown.scrub(text) == "_[address]"


@pytest.mark.parametrize("text", ["alice@face.io", "bob@1234-lab.example", "mailto:a:@b", "mailto:"])
def test_an_address_that_resembles_a_pin_or_lacks_a_dot_is_hidden(text):
    assert markdown.scrub(f"{text} wrote 197@9f3c2ab.") == "[address] wrote 197@9f3c2ab."


def test_backticks_around_a_blank_stay_text():
    assert markdown.prose("` `") == r"\` \`"


def test_an_unclosed_include_hides_no_later_one():
    assert "<b.h" in scan(b"/* #include <a */ #include <b.h>")


def test_a_deeply_nested_macro_that_names_itself_is_undecided():
    body = "(" * 30 + "A" + ")" * 30
    expansions = iter(range(50, -1, -1))
    macros = SimpleNamespace(value=lambda _: evaluate(body, macros) if next(expansions) else None)
    assert evaluate("A", macros) is None


def test_a_number_past_64_bits_is_undecided():
    assert evaluate("1 << 63 << 63", None) is None


@pytest.mark.parametrize("unit", [b"#include <", b"__has_include(<"])
def test_a_long_line_of_unclosed_includes(unit):
    assert scan(unit * 100_000 + b'\n#include "a.h"') == ('"a.h',)


@pytest.mark.parametrize("unit", [b'R"(', b'\\"'])
def test_assembly_with_many_unclosed_strings(unit):
    assert len(list(SourceFile(b"asm(/*" + unit * 200_000).asm_statements())) == 1


@pytest.mark.parametrize("unit", ["ld.", "a."])
def test_assembly_with_an_endless_instruction(unit):
    scope = SimpleNamespace(vendor="amd", arch="gfx1151")
    assert Rulebook().rule_for_asm(unit * 50_000 + " add.f32", scope)[1] == "add.f32"


def test_a_file_full_of_the_word_enum():
    source = SourceFile(b"enum " * 1000 + b"a")
    assert all(source.declares(5000) for _ in range(1500))


def test_one_statement_with_very_many_declarations():
    assert declared_at_file_scope("int a[1], " * 80_000) == {"a"}


@pytest.mark.parametrize("unit", ["nvcc", "cc1", "cargo/"])
def test_a_long_word_in_a_build_log(unit):
    assert "tool is missing" in judge_by_tail("the build", 1, unit * 150_000 + "\nnvcc: not found").sign
