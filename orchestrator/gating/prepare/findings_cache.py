"""Static findings, with the latest kept in the mirror. Deleting that file is always safe."""

import contextlib
from dataclasses import asdict
from pathlib import Path

from orchestrator import source
from orchestrator.config.load import Config
from orchestrator.contract.files import digest, read_json, write_json
from orchestrator.evidence.columns import StoredFinding
from orchestrator.source.reach import Survey
from orchestrator.source.stack.model import Stack

_MOST_KEPT = 64


class FindingsCache:
    def __init__(self, config: Config, survey: Survey) -> None:
        self._survey, self._file = survey, survey.repo.path / "train-cache/findings.json"
        self._rules = sorted((config.folder / "rules").glob("*.toml"))
        code = sorted(path for path in Path(source.__file__).parent.rglob("*") if path.suffix in (".py", ".toml"))
        versions = [(str(path), path.stat().st_ctime_ns) for path in (*self._rules, *code) if path.exists()]
        self._recipe = digest(versions, config.settings.ignore, [asdict(scope) for scope in survey.scopes.values()])
        self._known: dict[str, list[StoredFinding]] = read_json(self._file) or {}

    def findings(self, stack: Stack, target: str) -> list[StoredFinding]:
        key = digest(self._recipe, stack.base_tree, stack.tree, target)
        if key not in self._known:
            from orchestrator.source.findings import find

            self._known[key] = [
                StoredFinding(rule=it.rule, file=it.file, line=it.line, via=it.via, message=it.message)
                for it in find(self._survey, stack.base_tree, stack.tree, target, self._rules)
            ]
            with contextlib.suppress(OSError):  # A full or read-only disk only costs time.
                self._file.parent.mkdir(exist_ok=True)
                write_json(self._file, dict(list(self._known.items())[-_MOST_KEPT:]))
        return self._known[key]
