import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import UsageError
from orchestrator.source.findings import find, rulebook
from orchestrator.source.findings.conditions import evaluate
from orchestrator.source.findings.declarations import declared_at_file_scope
from orchestrator.source.findings.rulebook import Rulebook
from orchestrator.source.findings.source import SourceFile
from tests.trees import bare_repo, survey_of, write_tree

RULE = '[[rule]]\nid = "no-alias"\nvendor = "amd"\nproblem = "has no alias"\nfix = "Add one."\n'


def test_a_project_adds_rules_guards_and_exceptions(tmp_path):
    rules = tmp_path / "ours.toml"
    rules.write_text(f"\ufeffallow = ['__syncwarp']\n[guards]\nnvidia = ['GREEN']\n{RULE}names = ['cublas\\w+Batched']")
    repo = bare_repo(tmp_path)
    kernel = "__syncwarp();\n#ifdef GREEN\n__trap();\n#endif\ncublasSgemmBatched();"
    tree = write_tree(repo, {"kernels/strix-hip/a.cu": kernel})
    assert [finding.line for finding in find(survey_of(repo), tree, tree, "strix", [])] == [1, 3]
    [found] = find(survey_of(repo), tree, tree, "strix", [rules])
    assert (found.rule, found.line, found.message) == ("no-alias", 5, "`cublasSgemmBatched` has no alias. Add one.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[rule]\n", "line 1"),
        ("rules = []", "rules: unknown key"),
        ("[rule]\n", "[[rule]]"),
        ("guards = 1", "not a table"),
        (RULE, "looks for nothing"),
        (RULE + "names = 'x'", "not a list"),
        (RULE + "names = ['(']", "bad regular expression"),
        (RULE + "names = ['x*']", "empty text"),
        (RULE + "names = ['^x$']", "Leave out"),
        (RULE.replace('"amd"', '"intel"') + "names = ['x']", "'nvidia' or 'amd'"),
        ("[[rule]]\nid = 'x'", "rule 1 vendor: it is missing"),
    ],
)
def test_a_bad_rule_file_names_itself_and_the_cause(tmp_path, text, cause):
    path = tmp_path / "ours.toml"
    path.write_text(text)
    with pytest.raises(UsageError) as error:
        Rulebook([path])
    assert str(error.value).startswith(str(path))
    assert cause in str(error.value)


class KnownMacros:
    """ONE is 1 and ABSENT is undefined; nothing is known of MAYBE."""

    def defined(self, name):
        return {"ONE": True, "ABSENT": False}.get(name)

    def value(self, name):
        return self.defined(name)


CONDITIONS = st.recursive(
    st.sampled_from(["0", "2", "0x10L", "ONE", "ABSENT", "MAYBE", "defined(MAYBE)", "defined ONE", "defined(ABSENT)"]),
    lambda inner: st.one_of(
        st.builds("!{}".format, inner),
        st.builds("({})".format, inner),
        st.builds("{} {} {}".format, inner, st.sampled_from(["&&", "||", "&&", "==", "<", ">=", "+", "-", "*"]), inner),
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.lists(CONDITIONS, min_size=20, max_size=20))
def test_a_decided_condition_agrees_with_the_preprocessor_however_it_is_built(conditions):
    program = "".join(f"#if {condition}\n1\n#else\n0\n#endif\n" for condition in conditions)
    for flags in ([], ["-DMAYBE=0"], ["-DMAYBE=7"]):
        command = ["cc", "-E", "-P", "-x", "c", "-DONE=1", *flags, "-"]
        answers = subprocess.run(command, input=program, capture_output=True, text=True, check=True).stdout.split()
        for condition, answer in zip(conditions, answers, strict=True):
            ours = evaluate(condition, KnownMacros())
            assert "MAYBE" in condition if ours is None else bool(ours) == (answer == "1")


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"\"'\\\n#(){};<>=", "/*", "*/", "//", 'R"(', "if ", "enum ", "asm(", "x", "é"])))
def test_any_text_keeps_its_lines_and_can_be_read(pieces):
    source = SourceFile("".join(pieces).encode())
    assert list(map(len, source.code.split("\n"))) == list(map(len, source.text.split("\n")))
    assert all(name in source.code for name in declared_at_file_scope(source.code))
    assert all(source.code.startswith("asm", offset) for offset, _ in source.asm_statements())
    assert all(evaluate(directive.operand, KnownMacros()) is None for directive in source.directives)


def test_the_shipped_rules_pass_the_checks_that_a_projects_own_get(tmp_path):
    shipped = Path(rulebook.__file__).with_name("rules")
    copies = sorted(shutil.copytree(shipped, tmp_path / "rules").glob("*.toml"))
    assert len(rulebook.Rulebook(copies).rules) == 2 * len(rulebook.Rulebook().rules)
