"""The bundle that a box receives: the drawn rows and the source of BFCL's checker, in one zip."""

import io
import json
import zipfile
from typing import NamedTuple, TypedDict

BUNDLE_FILE = "bfcl.zip"
ROWS_FILE = "rows.json"


class Row(TypedDict):
    id: str
    subset: str
    messages: list[dict[str, str]]
    tools: list[object]  # as the server gets them
    functions: list[object]  # as the checker reads them
    accepted: list[object]  # the right calls; none for a hallucination sample


class Bundle(NamedTuple):
    rows: list[Row]
    sources: dict[str, bytes]  # by module name


def pack(bundle: Bundle) -> bytes:
    """The same bundle always gives the same bytes: fixed dates, and no compressor whose version could matter."""
    files = {ROWS_FILE: json.dumps(bundle.rows).encode(), **bundle.sources}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def unpack(packed: bytes) -> Bundle:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return Bundle(rows=json.loads(files.pop(ROWS_FILE)), sources=files)
