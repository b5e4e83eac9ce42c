"""The tools of a request, built by the functions that BFCL's own function-calling mode uses."""

import ast
import copy
from typing import Any

from orchestrator.contract.bfcl.checker import ENUMS, TYPE_MAPPINGS, Modules

HINTS = "bfcl_eval.utils"
CONVERSION = "bfcl_eval.model_handler.utils"
PROMPT_MODULES = (ENUMS, TYPE_MAPPINGS, HINTS, CONVERSION)

# The rest of these two modules imports parsers and creates folders, so only their functions are loaded.
_IMPORTS = f"""
from __future__ import annotations
import copy, json, re
from {ENUMS} import ModelStyle, ReturnFormat
from {TYPE_MAPPINGS} import GORILLA_TO_OPENAPI
"""


class ToolBuilder:
    def __init__(self, sources: dict[str, bytes]) -> None:
        modules = Modules(sources | {name: _functions_only(sources[name]) for name in (HINTS, CONVERSION)})
        self._hints = modules.load(HINTS)
        self._conversion = modules.load(CONVERSION)

    def tools(self, entry: dict[str, Any]) -> list[object]:
        [hinted] = self._hints.add_language_specific_hint_to_function_doc([copy.deepcopy(entry)])
        bfcl = self._conversion
        return list(
            bfcl.convert_to_tool(hinted["function"], bfcl.GORILLA_TO_OPENAPI, bfcl.ModelStyle.OPENAI_COMPLETIONS)
        )


def _functions_only(source: bytes) -> bytes:
    functions = [ast.unparse(node) for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    return "\n".join([_IMPORTS, *functions]).encode()
