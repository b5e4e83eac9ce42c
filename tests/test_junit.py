import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runner.workloads import junit
from orchestrator.runner.workloads.junit import JUnit


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("junit") / "junit.xml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return junit.read(path)

    return read


def test_what_pytest_writes(tmp_path):
    (tmp_path / "test_k.py").write_text(
        "import pytest\n"
        "def test_passes(): pass\n"
        "def test_fails(): assert 0\n"
        "def test_errs(absent_fixture): pass\n"
        "def test_skips(): pytest.skip()\n"
        "def test_known_bug(): pytest.xfail()\n"
    )
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=junit.xml"], cwd=tmp_path, env=env, check=False)
    failed = ["test_k::test_fails", "test_k::test_errs"]
    assert junit.read(tmp_path / "junit.xml") == JUnit(5, 2, failed, ["test_k::test_passes", *failed])


def test_a_ctest_test_that_could_not_start_has_failed(read):
    assert read(
        """<testsuite name="(empty)" tests="4" failures="1" disabled="1" skipped="2">
        <testcase name="gemm" classname="gemm" status="fail"><failure message=""/></testcase>
        <testcase name="off" classname="off" status="disabled"><system-out>Disabled</system-out></testcase>
        <testcase name="no_gpu" classname="no_gpu" status="notrun"><skipped message="SKIP_RETURN_CODE=77"/></testcase>
        <testcase name="rope" classname="rope" status="notrun"><skipped message="Unable to find executable"/></testcase>
        </testsuite>"""
    ) == JUnit(4, 2, ["gemm", "rope"], ["gemm", "rope"])


def test_a_suite_that_crashed_outside_any_case_has_failed(read):
    assert read('<testsuite name="kernels" errors="1"><error/></testsuite>') == JUnit(1, 0, ["kernels"], [])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks_and_crlf(read, encoding):
    text = '<testsuite>\r\n<testcase name="größe"><failure/></testcase>\r\n</testsuite>'
    assert read(text.encode(encoding)) == JUnit(1, 0, ["größe"], ["größe"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no element found"),
        ('<testsuite><testcase name="a"/><testc', "unclosed token: line 1"),
        ("<html/>", "root element is <html>"),
        ('<!DOCTYPE t [<!ENTITY a "aaaa">]><testsuite>&a;</testsuite>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="none"?><testsuite/>', "unknown encoding"),
        ('<testsuite failures="2"><testcase name="a"/></testsuite>', "no test case holds one"),
        pytest.param("<testsuite>" * 200, "nest more than 100 deep", id="deep"),
    ],
)
def test_a_report_that_cannot_be_trusted_is_refused(read, content, cause):
    with pytest.raises(ValueError, match=rf"junit\.xml is not a usable JUnit report: .*{cause}"):
        read(content)


def test_an_oversized_report_is_refused(read):
    with pytest.raises(ValueError, match="larger than 16 MB"):
        read(b"<testsuite/>".ljust(junit.MAX_BYTES + 1))


def test_a_pipe_is_refused_and_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "junit.xml")
    with pytest.raises(ValueError, match="not a regular file"):
        junit.read(tmp_path / "junit.xml")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.tuples(st.text("aé<&\"'", min_size=1), st.sampled_from(["system-out", "skipped", "failure", "error"])))
)
def test_every_case_is_counted_once(read, cases):
    root = suite = ElementTree.Element("testsuites")
    for index, (name, outcome) in enumerate(cases):
        if index % 5 == 0:
            suite = ElementTree.SubElement(suite, "testsuite")
        ElementTree.SubElement(ElementTree.SubElement(suite, "testcase", name=name), outcome)
    failed = [name for name, outcome in cases if outcome in ("failure", "error")]
    skipped = sum(outcome == "skipped" for _, outcome in cases)
    ran = [name for name, outcome in cases if outcome != "skipped"]
    assert read(ElementTree.tostring(root)) == JUnit(len(cases), skipped, failed, ran)
