"""Marks a reply right or wrong with BFCL's own AST checker."""

import builtins
import importlib
import json
import re
from types import ModuleType, SimpleNamespace
from typing import Any

from orchestrator.contract.bfcl.archive import Row
from orchestrator.contract.bfcl.subsets import HALLUCINATION
from orchestrator.contract.files import digest
from orchestrator.contract.formats.replies import Reply, ToolCall
from orchestrator.contract.paired import Sample

ENUMS = "bfcl_eval.constants.enums"
TYPE_MAPPINGS = "bfcl_eval.constants.type_mappings"
AST_CHECKER = "bfcl_eval.eval_checker.ast_eval.ast_checker"
CHECKER_MODULES = (
    ENUMS,
    TYPE_MAPPINGS,
    AST_CHECKER,
    "bfcl_eval.eval_checker.ast_eval.type_convertor.java_type_converter",
    "bfcl_eval.eval_checker.ast_eval.type_convertor.js_type_converter",
)
# The checker reads one flag from this table of models, whose import would need 6 GB of packages.
MODEL_TABLE = "bfcl_eval.constants.model_config"
MODEL = "fc"
LANGUAGES = {"simple_java": "JAVA", "simple_javascript": "JAVASCRIPT"}

# Java and JavaScript arguments are parsed with patterns that backtrack for hours on what a looping model writes, such
# as an unclosed `[[1],[1],[1],...`. No accepted answer comes near these limits.
MAX_LITERAL_LENGTH = 2000
MAX_LITERAL_BRACKETS = 16
LONG_BLANK = re.compile(r"\s{32}")


class Modules:
    """Imports BFCL's modules from their source, apart from sys.modules and with no way to evaluate text."""

    def __init__(self, sources: dict[str, bytes]) -> None:
        self._sources = sources
        table = SimpleNamespace(MODEL_CONFIG_MAPPING={MODEL: SimpleNamespace(underscore_to_dot=True)})
        self._loaded: dict[str, object] = {MODEL_TABLE: table}

    def load(self, name: str, *_import_arguments: object) -> Any:
        if name in self._sources and name not in self._loaded:
            module = ModuleType(name)
            allowed = {key: value for key, value in vars(builtins).items() if key not in ("eval", "exec", "compile")}
            vars(module)["__builtins__"] = allowed | {"__import__": self.load}
            exec(compile(self._sources[name], name, "exec"), vars(module))
            self._loaded[name] = module
        return self._loaded.get(name) or importlib.import_module(name)


class Checker:
    def __init__(self, sources: dict[str, bytes]) -> None:
        modules = Modules(sources)
        self._check = modules.load(AST_CHECKER).ast_checker
        self._languages = modules.load(ENUMS).Language

    def mark(self, row: Row, reply: Reply) -> Sample:
        return Sample(subset=row["subset"], right=self._is_right(row, reply.calls), answer=digest(reply)[:16])

    def _is_right(self, row: Row, calls: list[ToolCall]) -> bool:
        subset = row["subset"]
        if subset in HALLUCINATION:
            return not calls
        language = self._languages[LANGUAGES.get(subset, "PYTHON")]
        try:
            arguments = [json.loads(call.arguments) for call in calls]
            if subset in LANGUAGES and any(_is_runaway(str(value)) for each in arguments for value in each.values()):
                return False
            decoded = [{call.name: each} for call, each in zip(calls, arguments, strict=True)]
            return bool(self._check(row["functions"], decoded, row["accepted"], language, subset, MODEL)["valid"])
        except Exception:  # BFCL's rule: an answer that does not decode, or that trips the checker, is wrong
            return False


def _is_runaway(literal: str) -> bool:
    return (
        len(literal) > MAX_LITERAL_LENGTH
        or literal.count("[") > MAX_LITERAL_BRACKETS
        or LONG_BLANK.search(literal) is not None
    )
