"""What compilers, linkers and build tools print. Each pattern is matched at the start of a cleaned, unindented line."""

import re

MAX_LINE = 1000

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0a-\x1f\x7f\ufeff]")
# cargo relays a C compiler's text as warnings, and rustc a linker's as a note.
_RELAY = re.compile(r" *(?:cargo::?warning=|warning: [\w-]+@\d[\w.+-]*: |= note: )")
_SUGGESTION = re.compile(r"(?:[;,] | \()?(?:[Dd]id you mean|help: .{0,60}similar name).*")

_FILE = r"(?P<file>[^\s:][^:]*)"
_LINE = r"(?P<line>\d{1,9})"
_PLACE = rf"{_FILE}:{_LINE}(?::\d+)?"
_PROGRAM = r"(?:[^\s:]*[/-])?"

# An error with its place: clang and gcc; nvcc; ptxas on a file that someone wrote; CMake.
LOCATED = (
    re.compile(rf"{_PLACE}: (?:fatal error|[Ee]rror|internal compiler error|error\[\w+\]): (?P<message>.*)"),
    re.compile(rf"{_FILE}\({_LINE}\): (?:catastrophic |internal )?[Ee]rror(?: #[\w-]+)?: (?P<message>.*)"),
    re.compile(rf"ptxas (?P<file>(?![^,]*tmpxft_)[^,]+), line {_LINE}; (?:error|fatal) *: (?P<message>.*)"),
)
CMAKE = re.compile(rf"CMake Error(?: (?:at|in) {_FILE}(?::{_LINE})?[^:]*)?:(?P<message>.*)")
GNU_LD = re.compile(
    rf"(?:{_PROGRAM}ld(?:\.\w+)?: )?(?:[^\s:]+\.(?:o|rlib|a)\)?:)?(?:{_FILE}:(?:{_LINE}:?)?(?:\([^)]*\):)? )?"
    r"(?P<message>(?:undefined reference to|multiple definition of) .*)"
)
# An error in the code, from a stage that no longer knows the source line.
UNLOCATED = re.compile(
    rf"(?:{_PROGRAM}(?:ld\.)?(?:lld|ld|gold|mold)(?:-\d+)?: error|(?:ptxas|nvlink)(?: [^;]*;)? (?:error|fatal) *"
    r"|<[\w -]+>:\d+(?::\d+)?: error|LLVM ERROR|(?:fatal )?error(?:\[E\d+\])?): (?:<unknown>:0:0: )?(?P<message>.+)"
)
# The tool could not do its work at all: bad flags, a missing library, a killed child. No source file is at fault.
DRIVER = re.compile(
    rf"{_PROGRAM}(?:(?:clang|gcc|cc|[cg]\+\+|clang\+\+|hipcc|cc1|cc1plus|ninja)(?:-\d+)?: (?:fatal )?error: "
    r"|nvcc (?:fatal|error) *: |ld(?:\.\w+)?: (?=cannot find ))(?P<message>.+)"
)
MISSING_NAME = re.compile(
    r"undeclared|is undefined|not declared|unknown type name|no member named|has no member|implicit declaration"
    r"|cannot find |undefined (?:reference|(?:hidden )?symbol)"
)
EXHAUSTED = re.compile(r"No space left on device|Disk quota exceeded|[Oo]ut of memory|Cannot allocate memory")
# Only says that something before it failed.
SUMMARY = re.compile(
    r"(?:\S+: )?(?:fatal )?error: (?:could not compile|aborting due to|failed to run custom build command|linking with"
    r"|ld returned|too many errors|subprocess-exited-with-error|command \S+ failed|cannot compile inline asm"
    r"|[\w -]{1,30} command failed)"
    r"|ptxas fatal *: Ptx assembly aborted|g?make(?:\[\d+\])?: \*\*\* (?:\[|Waiting)|ninja: build stopped|FAILED: "
    r"|process didn't exit successfully|-- Configuring incomplete"
)
FAILED_SOURCE = re.compile(r"[\w .:-]{1,60}? failed for (?P<file>.+?\.(?:cu|hip|cpp|cc|c))(?: \([^()]*\))?(?::.*)?$")
UNIT_END = re.compile(r'\d+ (?:warnings? and \d+ )?(?:catastrophic )?errors? (?:generated|detected[^"]*"(?P<file>.+)")')

INCLUDED_FROM = re.compile(rf"(?P<opening>In file included )?from {_PLACE}[:,]$")
REQUIRED_FROM = re.compile(rf"{_PLACE}: +(?:recursively )?required (?:from|by) ")
NOTE = re.compile(rf"{_PLACE}: note: (?P<message>.*)")
WARNING = re.compile(r"(?:[^:]+(?::\d+){0,2}: )?warning(?: #[\w-]+)?:")
NVCC_INSTANTIATION = re.compile(rf"(?:.* )?at line {_LINE} of (?P<file>.+)")
RUST_PLACE = re.compile(rf"--> {_PLACE}$")
LLD_PLACE = re.compile(rf">>> (?:referenced by|defined at) (?:[^\s:]+:\d+ \()?{_FILE}:{_LINE}\)?$")
NUMBERED_SOURCE = re.compile(rf"{_LINE} +\|")
CARET = re.compile(r"(?:\|[ |_~-]*\^|[ ~]*\^[ ~^]*$)")

_VENDOR = re.compile(
    r"^<|^/usr/(?:local/)?(?:include|lib|lib64)/|^/(?:usr/local|opt)/(?:cuda|rocm|nvidia|scale)|^/rustc/"
    r"|(?:^|/)include/hip/|/targets/\w+-linux/include/|/lib/(?:clang|gcc|rustlib)/|/include/c\+\+/"
    r"|/(?:site|dist)-packages/|/\.cargo/registry/"
)


def clean(line: str) -> str:
    """What a terminal would show, cut to length, and without the compiler's guess at a name.

    For a missing intrinsic that guess is a function of another type.
    """
    shown = line.rstrip("\r\n").rpartition("\r")[2][: 4 * MAX_LINE]
    text = _ESCAPES.sub("", shown)[:MAX_LINE]
    if relay := _RELAY.match(text):
        text = text[relay.end() :]
    if "you mean" in text or "similar name" in text:
        text = _SUGGESTION.sub("", text)
    return text.rstrip()


def is_vendor_file(path: str) -> bool:
    return _VENDOR.search(path) is not None
