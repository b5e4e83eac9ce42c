"""The `ignore` patterns."""

from collections.abc import Collection, Sequence


class Ignore:
    def __init__(self, patterns: Sequence[str]) -> None:
        from pathspec import GitIgnoreSpec

        self._spec = GitIgnoreSpec.from_lines(patterns)
        self._judged: set[str] = set()
        self._ignored: set[str] = set()

    def among(self, paths: Collection[str]) -> set[str]:
        new = [path for path in paths if path not in self._judged]
        self._judged.update(new)
        # Asking pathspec about every path is several times slower than asking about those that some pattern matches.
        regexes = [pattern.regex for pattern in self._spec.patterns if pattern.include and pattern.regex]
        matched = {path for regex in regexes for path in filter(regex.search, new)}
        self._ignored.update(filter(self._spec.match_file, matched))
        return self._ignored.intersection(paths)
