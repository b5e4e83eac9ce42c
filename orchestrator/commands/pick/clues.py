"""Turn a compiler's diagnostic into an error that the search can recognise again, with the PRs that bear on it."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.commands.pick.suspects import Error
from orchestrator.evidence.columns import TracedError
from orchestrator.source.git import CommitId, Repo
from orchestrator.source.stack.model import Pr

_DIFFERS_BETWEEN_BUILDS = re.compile(r"/tmp/[^\s:]+|\b0x[0-9a-f]+|\b[0-9a-f]{8,}\b|\b\d[\d.]*[a-z]{0,2}\b")
_QUOTED = re.compile(r"""[`'"\u2018](\w{3,})|symbol:? (\w{3,})""")
_FILE_NAME = re.compile(r"[\w.+-]+")


class Clues:
    def __init__(self, repo: Repo, base: CommitId, prs: Sequence[Pr]) -> None:
        self._repo, self._base, self._prs = repo, base, prs
        self._mentions: dict[str, set[int]] = {}

    def error(self, diagnostic: TracedError) -> Error:
        located, message = diagnostic["located"], diagnostic["message"]
        name = _DIFFERS_BETWEEN_BUILDS.sub("", message)
        related = self._touching(set(_FILE_NAME.findall(message)))
        for words in _QUOTED.findall(message)[:3]:
            related |= self._mentioning("".join(words))
        # A name that some PR has changed is one error, in however many files it is used.
        if located and not related:
            file = PurePosixPath(diagnostic["file"] or "").name
            name, related = f"{file}: {name}", self._touching({file})
        places: dict[int | str | None, int] = {pr.number or pr.branch: place for place, pr in enumerate(self._prs)}
        return Error(name, located, places.get(diagnostic["pr"]), frozenset(related))

    def _touching(self, names: set[str]) -> set[int]:
        return {place for place, files in enumerate(self._files) if files & names}

    @cached_property
    def _forks(self) -> list[str]:
        return [self._repo.text("merge-base", self._base, pr.head, ok=(0, 1)) or self._base for pr in self._prs]

    @cached_property
    def _files(self) -> list[set[str]]:
        """Names without folders, so that a link and its file are one."""
        return [
            {PurePosixPath(path).name for path in self._repo.changed_paths(fork, pr.head)}
            for fork, pr in zip(self._forks, self._prs, strict=True)
        ]

    def _mentioning(self, word: str) -> set[int]:
        if word not in self._mentions:
            self._mentions[word] = {
                place
                for place, (fork, pr) in enumerate(zip(self._forks, self._prs, strict=True))
                if self._repo.text("diff-tree", "-r", "--name-only", f"-G{word}", fork, pr.head)
            }
        return self._mentions[word]
