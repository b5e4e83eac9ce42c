"""The files that a source file asks for. Errs towards too many: includes in dead `#if` branches count."""

import re
import sys

from orchestrator.source.reach.blobs import as_text

# An include is one of these marks followed by a name. For the last three, the name says what could not be read.
QUOTED = '"'  # code, looked for beside the file and then on the include path
ANGLED = "<"  # code, looked for on the include path
DATA = "="  # like QUOTED, but only embedded
COMPUTED_IN_C = "#"
COMPUTED_IN_RUST = "!"
TOO_LARGE = "+"

UNIT_SUFFIXES = (".cu", ".hip")
HOST_UNIT_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".m", ".mm", ".cppm", ".ixx", ".cl", ".metal")
DEVICE_HEADER_SUFFIXES = (".cuh", ".hiph")
HEADER_SUFFIXES = (*DEVICE_HEADER_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tpp", ".tcc")
C_SUFFIXES = (*UNIT_SUFFIXES, *HOST_UNIT_SUFFIXES, *HEADER_SUFFIXES)
# The others can hold C for a compiler that runs later, but there `# include this` may be a comment.
SCANNED_SUFFIXES = (*C_SUFFIXES, ".rs", ".py", ".pyx", ".go", ".S", ".s", ".ptx", ".in", ".j2", ".jinja", ".tmpl")

_GAP = rb"(?:[ \t\f\v]|/\*(?s:.){0,2000}?\*/)*+"
_OPERAND = rb'(?:\\?"(?P<quoted>[^"\n]+?)\\?"|<(?P<angled>[^<>\n]+)>|(?P<computed>[A-Za-z_]\w*))'
_DIRECTIVE = re.compile(rb"#" + _GAP + rb"(?P<verb>include_next|include|import|embed)\b" + _GAP + _OPERAND)
_PROBE = re.compile(rb"__has_(?P<verb>include_next|include|embed)\s*\(\s*" + _OPERAND)
_ASSEMBLER = re.compile(rb'\.(?P<verb>incbin|include)[ \t]+\\?"(?P<quoted>[^"\n]+?)\\?"')
_BEFORE_DIRECTIVE = re.compile(rb"(?:\n|\xef\xbb\xbf|\*/)[ \t\f\v]*\Z")

_RUST_HINT = re.compile(rb"include(?:_str|_bytes)?\s*!")
_RUST_PATH = re.compile(rb'path\s*=\s*"([^"\n]+\.rs)"\s*\)?\]')
_RUST_STRING = rb'(?:r#*)?"([^"\\]*)"#*'
_RUST_TOKEN = re.compile(
    rb"""//[^\n]*|/\*.*?(?:\*/|\Z)|\b[bc]?r(\#*)".*?(?:"\1|\Z)|"(?:[^"\\]++|\\.)*+"?|'(?:\\.|[^\\'])'"""
    rb"|\binclude(?P<form>_str|_bytes|)\s*!\s*[(\[{]\s*",
    re.DOTALL,
)
_RUST_LITERAL = re.compile(_RUST_STRING)
_RUST_GENERATED = re.compile(rb'(?:(?:\w*::)*concat!\s*\(\s*)?(?:\w*::)*env!\s*\(\s*"OUT_DIR"')
_RUST_BELOW_VARIABLE = re.compile(rb'concat!\s*\(\s*env!\s*\(\s*"\w+"\s*\)\s*,\s*"/([^"\\]+)"\s*,?\s*\)')


def scan(content: bytes | None) -> tuple[str, ...]:
    if content is None:
        return (TOO_LARGE,)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    found = _in_c(content.replace(b"\\\n", b"").replace(b"%:", b"#"))
    if _RUST_HINT.search(content):
        found += _in_rust(content)
    found += [QUOTED + as_text(name) for name in _RUST_PATH.findall(content)]
    return tuple(map(sys.intern, dict.fromkeys(found)))


def _in_c(content: bytes) -> list[str]:
    found = [QUOTED + as_text(match["quoted"]) for match in _ASSEMBLER.finditer(content)]
    for match in (*_DIRECTIVE.finditer(content), *_PROBE.finditer(content)):
        verb, quoted, angled, computed = match.groups()
        if computed:
            if _is_code(content, match):
                found.append(COMPUTED_IN_C + as_text(computed))
        elif angled or verb == b"include_next":
            found.append(ANGLED + as_text(angled or quoted))
        else:
            found.append(QUOTED + as_text(quoted))
    return found


def _is_code(content: bytes, match: re.Match[bytes]) -> bool:
    """False for prose such as `// we #include this`, and for the usual fallback `#define __has_include(x) 0`."""
    before = b"\n" + content[max(0, match.start() - 200) : match.start()]
    if match.re is _PROBE:
        return not before.rstrip().endswith(b"define")
    return _BEFORE_DIRECTIVE.search(before) is not None


def _in_rust(content: bytes) -> list[str]:
    """Comments and strings are skipped, because build scripts print these macros into generated code."""
    found = []
    for token in _RUST_TOKEN.finditer(content):
        if token["form"] is None or _RUST_GENERATED.match(content, token.end()):
            continue
        if literal := _RUST_LITERAL.match(content, token.end()):
            found.append((DATA if token["form"] else QUOTED) + as_text(literal[1]))
        elif below := _RUST_BELOW_VARIABLE.match(content, token.end()):
            found.append(ANGLED + as_text(below[1]))
        else:
            found.append(COMPUTED_IN_RUST + f"include{token['form'].decode()}!")
    return found
