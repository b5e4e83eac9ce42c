"""Fuzz one parser with atheris: `python -m benchmarks.fuzz TARGET [-max_total_time=60 ...]`.

`python -m benchmarks.fuzz TARGET slow` looks for repetitive input that takes more than linear time.
Needs `pip install atheris "linkify-it-py<3"`. Coverage cannot see into a regular expression, so each byte from 128
stands for one of the target's words, and 255 lets the next byte through.
"""

import contextlib
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import atheris
from markdown_it import MarkdownIt

with atheris.instrument_imports(include=["orchestrator", "ruamel"]):
    from orchestrator.contract import secrets
    from orchestrator.contract.formats import atlas_record
    from orchestrator.errors import UsageError
    from orchestrator.report import markdown
    from orchestrator.runner import failure_cause, folder, rpc
    from orchestrator.runner.serving import faults
    from orchestrator.runner.workloads import junit
    from orchestrator.schema.settings import Settings
    from orchestrator.schema.yamlfile import YamlFile
    from orchestrator.source.diagnostics import first_causes
    from orchestrator.source.findings import conditions, declarations, rulebook, source
    from orchestrator.source.reach import includes
    from orchestrator.source.stack import spec

SCRATCH = tempfile.TemporaryDirectory()
TOKEN = "ghp_" + "Z" * 36
GITHUB = MarkdownIt("gfm-like")
GITHUB.linkify.set({"fuzzy_link": False}).add("//", None)  # GitHub links neither main.rs nor //b.io
PAGE = "{0}\n\n## {0}\n\n- {0}: {1} ({0}).\n\n| a | b |\n|---|---|\n| {0}{1} | {1}, {0} |\n\n{2}\n\nend"
BLOCKS = [token.type for token in GITHUB.parse(PAGE.format("z", "z", "```\n```"))]
RULES = rulebook.Rulebook()
MACROS = SimpleNamespace(defined=lambda _: None, value=len, has_include=lambda _: True)
TARGETS: dict[str, tuple[Callable[[bytes], None], list[bytes]]] = {}


def target(words: str) -> Callable[[Callable[[bytes], None]], None]:
    return lambda check: TARGETS.update({check.__name__: (check, words.encode().split(b"\xc2\xa6"))})


def saved(name: str, data: bytes) -> Path:
    path = Path(SCRATCH.name, name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


@cache
def git_accepts(name: str) -> bool:
    return not subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"], check=False).returncode


@target("main¦+¦197¦#¦@¦9f3c2ab¦.lock¦/¦.¦-¦@{¦0¦ ¦\n¦\xa0¦\x85¦HEAD¦٣¦é")
def stack(data: bytes) -> None:
    with contextlib.suppress(UsageError):
        parsed = spec.parse(data.decode(errors="surrogateescape"), "main")
        assert spec.parse(str(parsed), "main") == parsed
        for part in (parsed.base, *parsed.parts):
            assert part.number or (not part.name.startswith("-") and git_accepts(part.name))


C_WORDS = "#¦include ¦ ¦\n¦\r¦\\¦\"¦<¦>¦/*¦*/¦//¦a¦a.h¦(¦)¦'¦1¦,¦;¦{¦}¦::¦"


@target(C_WORDS + '__has_include¦.incbin ¦include_str!(¦r¦concat!(¦env!(¦"OUT_DIR"¦path=¦.rs"]¦%:')
def include(data: bytes) -> None:
    assert includes.QUOTED + "first.h" in includes.scan(b'#include "first.h"\n' + data)


@target(C_WORDS + '#if ¦#define ¦R"¦R"(¦asm¦asm(¦enum ¦namespace ¦int ¦=¦__shfl¦__builtin_amdgcn_¦defined¦<<¦*¦/¦!¦0x')
def c_source(data: bytes) -> None:
    file = source.SourceFile(data)
    assert (len(file.code), file.code.count("\n")) == (len(file.text), file.text.count("\n"))
    for directive in file.directives:
        conditions.evaluate(directive.operand, MACROS)
    for _, statement in file.asm_statements():
        RULES.rule_for_asm(statement, SimpleNamespace(vendor="amd", arch="gfx1151"))
    for offset, _ in RULES.names_in(file.code)[:3]:
        file.declares(offset)
    declarations.declared_at_file_scope(file.code)


@target(
    "\n¦ ¦a¦:¦1¦/¦-¦(¦a.cu¦/usr/include/b.h¦:1:2: ¦(3): ¦error: ¦note: ¦warning: ¦In file included from ¦from ¦1 | ¦| ^"
    '¦^¦CMake Error at ¦ld: ¦a.o:¦undefined reference to ¦ptxas ¦ failed for ¦--> ¦>>> defined at ¦ required from ¦"'
    "¦1 error generated¦1 error detected in ¦ at line 4 of ¦\x1b[¦\x1b]¦\r¦Did you mean¦thread '¦panicked at ¦= note: "
)
def diagnostics(data: bytes) -> None:
    causes = first_causes(data.decode(errors="replace").split("\n"))
    assert 0 < len(causes) <= 5
    assert all(cause.message for cause in causes)


@target(
    "\n¦\r¦ ¦a¦1¦:¦(¦ERROR¦INFO ¦panicked¦ max KV tokens¦CUDA_ERROR_ILLEGAL_¦cuA¦ failed: status 1¦Module '¦not loaded"
    "¦\x1b[¦\x1b[0m¦Killed¦make¦env: ¦nvcc¦model ¦linker `¦cc1¦No CMAKE_¦: error: ¦://¦@¦ghp_¦glpat-"
)
def server_log(data: bytes) -> None:
    whole, by_line = faults.FaultScan(), faults.FaultScan()
    whole.serving = by_line.serving = True
    whole.feed(data + b"\nillegal memory access\n")
    for line in (*data.split(b"\n"), b"illegal memory access"):
        by_line.feed(line + b"\n")
    assert whole.counts == by_line.counts
    assert whole.counts["illegal_address"]
    clues = failure_cause.TroubleSigns()
    clues.feed(data)
    clues.judge("the build", 1, "")
    assert TOKEN.encode() not in secrets.redact(data + TOKEN.encode(), {})


@target('\n¦{¦}¦[¦]¦,¦\0¦1¦null¦"a"¦"time":¦{"phase":"a"¦{"phase":"a","time":1}\n¦{"step":"a"¦"seconds":')
def journal(data: bytes) -> None:
    """A crash leaves debris in the journal; a result is whole or torn, since it is renamed into place."""
    run, said = folder.RunFolder(saved("journal.jsonl", data).parent), []
    result = json.dumps(asdict(folder.Result("build", reason=data[:50].decode(errors="replace")))).encode()
    saved("results/001.json", result)
    saved("results/002.json", result[: len(data) % len(result)])
    run.note({"phase": "last"})
    rpc.say = said.append
    rpc._Reporter(run, set())._send_news()
    assert said[-1]["progress"]["phase"] == "last"
    assert list(run.saved()) == ["001"]


RECORD = (
    '{"benchmark_id":"b","target_model":"m","recorded_at":1,"params":{"n":1},"run_id":"r","hardware":{"gpu":"g"},'
    '"hardware_state":{"before":{"machine":{"hostname":"h"}}},"frame_status":"Completed","frame":{"status":"Completed",'
    '"metrics":{"transport_error":0},"verdict":{"kind":"Pass"},"elapsed":{"secs":1},"log":[{"level":"Warn",'
    '"text":"t"}],"table":{"rows":[[{"text":"s"},{"text":"1"},{"text":"5%"}]]}}}'
)


@target('null¦[]¦{}¦[¦]¦"¦"a"¦1¦-1¦1e999¦NaN¦true¦"\\ud800"¦"nan"¦{"":"a"}¦[1]¦[[]]¦99999999999999999999¦"HTTP 500"')
def atlas(data: bytes) -> None:
    """Each line replaces one value of a good record."""
    record = json.loads(RECORD)

    def places(value: Any) -> list[tuple[Any, Any]]:
        keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        return [place for key in keys for place in ((value, key), *places(value[key]))]

    known = places(record)
    for line in filter(None, data.split(b"\n")):
        holder, key = known[line[0] % len(known)]
        with contextlib.suppress(ValueError, RecursionError):
            holder[key] = json.loads(line[1:])
    for text in (json.dumps(record), data.decode(errors="replace")):
        try:
            parsed = atlas_record.parse(text)
        except ValueError:
            continue
        json.dumps([asdict(parsed), parsed.failed_requests, parsed.other_params({"n": "1"})], allow_nan=False)


@target(
    "<testsuite>¦</testsuite>¦<testcase>¦</testcase>¦<testcase/>¦<failure/>¦<error/>¦<skipped/>¦<a>¦</a>¦<testsuite ¦>"
    '¦"¦failures="1"¦errors="-1" ¦<testcase status="fail"/>¦<?xml version="1.0" encoding="¦"?>¦utf-16¦<!DOCTYPE a>¦&#0;'
)
def junit_xml(data: bytes) -> None:
    for content in (data, b"<testsuite>%b</testsuite>" % data):
        try:
            report = junit.read(saved("junit.xml", content))
        except ValueError:
            continue
        assert report.skipped + len(report.failed) <= report.total
        assert report.failed or b"<testcase><failure/>" not in content or re.search(rb"<[!?]", content)


@target(
    "a¦: ¦\n¦ ¦- ¦[¦]¦{¦}¦,¦&a ¦*a ¦<<: ¦? ¦!!¦!¦|¦>¦\"¦'¦\\U¦\\ud800¦FFFFFFFF¦%YAML 1.¦%TAG ¦---\n¦1¦~¦\t¦\ufeff¦%¦#"
    "¦repo: a\n¦targets: {t: {host: h, vendor: amd, arch: gfx1151, build: {run: a}, ¦}}\n¦gates: [{job: a, ¦}]¦expect: "
    "¦profiles: ¦needs: ¦env: ¦host: ¦timeout: ¦ignore: ¦retries: ¦reconnect: ¦sources: ¦min: ¦nan"
)
def yaml(data: bytes) -> None:
    with contextlib.suppress(UsageError):
        YamlFile(saved("targets.yaml", data)).parse(Settings)


@target(
    "\0¦`¦```¦|¦*¦_¦~¦[¦](¦)¦<b>¦!¦#¦@¦&¦amp;¦\\¦-¦+¦=¦1¦.¦:¦\n¦\r¦ ¦a¦b.io¦www¦http¦://¦/¦mailto:¦\x1b[0m¦\x01¦\u200b"
    f"¦\u2028¦\x85¦/home/¦{TOKEN[:9]}¦{TOKEN[9:]}"
)
def escaping(data: bytes) -> None:
    """The values before and after the first NUL are printed next to each other, as templates do."""
    one, _, other = data.decode(errors="replace").partition("\0")
    assert not secrets.holds_token(re.sub(r"\[redacted\]|[\u200b-\u200f]", "", markdown.scrub(one)))
    escape = (markdown.text, markdown.code, markdown.prose)[len(data) % 3]
    page = PAGE.format(escape(one) or "z", markdown.text(other) or "z", markdown.fence(one))
    # A word joiner ends an email address in GitHub's specification, but linkify reads it as a letter.
    tokens = GITHUB.parse(page.replace("\u2060", " "))
    assert [token.type for token in tokens] == BLOCKS
    for child in (child for token in tokens for child in token.children or []):
        if child.type != "code_inline" or escape is markdown.text:
            assert child.type == "text"
            assert not re.search(r"@\w", child.content)


def find_slow(check: Callable[[bytes], None], words: list[bytes], size: int = 16_000, seconds: int = 8) -> None:
    def cost(start: bytes, unit: bytes, size: int) -> float:
        began = time.process_time()
        check(start + unit * (size // len(unit)) + b"x")
        return time.process_time() - began

    shapes = [(start, unit) for start in words for unit in words] + [(b"", a + b) for a in words for b in words]
    random.Random(0).shuffle(shapes)
    tried, end = 0, time.process_time() + seconds
    for start, unit in itertools.takewhile(lambda _: time.process_time() < end, [(b"", w) for w in words] + shapes):
        tried += 1
        if (long := cost(start, unit, size)) > 0.01 and long > 9 * cost(start, unit, size // 4):
            print(f"{start!r} + {unit!r} repeated to {size} bytes: {long:.2f} s", flush=True)
    print(f"{tried} shapes tried")


def main() -> None:
    check, words = TARGETS[sys.argv[1]]
    if sys.argv[2:] == ["slow"]:
        return find_slow(check, words)

    def run(data: bytes) -> None:
        text = re.sub(rb"(?s)\xff(.)|[\x80-\xfe]", lambda found: found[1] or words[found[0][0] % len(words)], data)
        try:
            check(text)
        except Exception:
            print(f"Input: {text!r}", file=sys.stderr)
            raise

    atheris.Setup([sys.argv[0], "-max_len=120", f"-artifact_prefix={tempfile.gettempdir()}/", *sys.argv[2:]], run)
    return atheris.Fuzz()


if __name__ == "__main__":
    main()
